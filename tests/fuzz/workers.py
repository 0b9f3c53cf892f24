"""Runs cases in a forked worker under caps on time and memory, so that a crash or a hang is one counted result."""

import faulthandler
import gc
import os
import pickle
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from functools import cache
from typing import NamedTuple

import dspsim
from dspsim import cli
from fuzz import guards
from fuzz.kinds import make_case
from fuzz.outcomes import LIMITS, DisagreementError

# "report" is anything on standard error: a sanitizer's, a warning, or a failed bounds check in a noexcept function.
FINDINGS = ("exception", "mismatch", "report", "memory", "hang", "crash")
CPU_SECONDS, WALL_SECONDS, MEMORY_BYTES = 10, 300, 1 << 30


class Result(NamedTuple):
    kind: str
    number: int
    outcome: str  # "ran", "refused" or one of FINDINGS
    seconds: float = 0
    cause: str = ""  # the same for findings that are probably one fault
    report: str = ""


def confine():
    os.environ.update(LIMITS)
    guards.install()
    cli._parser = cache(cli._parser)  # making it takes nearly half the time of a small command
    if not guards.SANITIZED and sys.platform == "linux":  # AddressSanitizer reserves terabytes, and has its own cap
        with open("/proc/self/statm") as sizes:
            cap = int(sizes.read().split()[0]) * resource.getpagesize() + MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def results(kind, count, seed):
    """A result for each of the first cases of that kind."""
    number = 0
    while number < count:
        for result in _one_worker(kind, range(number, count), seed):
            number += 1
            yield result


def _one_worker(kind, numbers, seed):
    """Ends early if the worker does."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", errors="replace") as errors:
        reading, writing = os.pipe()
        sys.stdout.flush()
        if not (worker := os.fork()):
            try:
                os.close(reading)
                os.chdir(folder)
                os.dup2(errors.fileno(), 2)
                _work(kind, numbers, seed, writing, errors)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(writing)
        number = numbers.start
        with open(reading, "rb") as pipe:
            while pipe.peek(1):
                yield pickle.load(pipe)
                number += 1
        if status := os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]):
            report = _taken(errors)
            outcome = "hang" if -status in (signal.SIGPROF, signal.SIGALRM) else "crash"
            place = re.search(r"SUMMARY: .*|File .*dspsim/(?!kernels/binding).*", report)
            yield Result(kind, number, outcome, 0, f"status {status}: {place and place[0]}", report[:5000])


def _work(kind, numbers, seed, pipe, errors):
    gc.freeze()  # the seeds would make each full collection slow
    confine()
    warnings.simplefilter("always", RuntimeWarning)
    warnings.showwarning = lambda *warning: os.write(2, warnings.formatwarning(*warning[:4]).encode())
    sys.unraisablehook = lambda ignored: os.write(2, f"{ignored.exc_value!r} in {ignored.object!r}\n".encode())
    if not guards.SANITIZED:
        faulthandler.enable(2)
    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, signal.SIG_DFL)
        faulthandler.register(timer, 2, chain=True)
    allowed = _peak_bytes() + MEMORY_BYTES
    for number in numbers:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        signal.alarm(WALL_SECONDS)
        start = time.process_time()
        outcome, cause, report = _attempt(kind, seed, number)
        if os.fstat(2).st_size:
            report = _taken(errors)
            outcome, cause = "report", re.sub(r"(?<= )-?\d[\w.+-]*", "N", report.partition("\n")[0])
        if swollen := _peak_bytes() > allowed:
            outcome, cause = "memory", "the worker grew past its cap"
        os.write(pipe, pickle.dumps(Result(kind, number, outcome, time.process_time() - start, cause, report[:5000])))
        if swollen:
            return


def _attempt(kind, seed, number):
    try:
        return make_case(kind, seed, number)(), "", ""
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = next((frame for frame in reversed(frames) if "dspsim/" in frame.filename), frames[-1])
        cause = f"{type(error).__name__} at {os.path.basename(place.filename)}:{place.lineno}"
        if isinstance(error, DisagreementError):
            return "mismatch", error.args[0], str(error)
        outcome = "memory" if isinstance(error, dspsim.Error | MemoryError) else "exception"
        return outcome, cause, traceback.format_exc(-4)


def _taken(errors):
    errors.seek(0)
    text = errors.read()
    errors.seek(0)
    errors.truncate()
    return text


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
