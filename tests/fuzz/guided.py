"""Coverage-guided fuzzing of dspsim's parsers, with atheris. Each input must be read or raise `dspsim.Error`.

    tox -e fuzz-guided -- --seconds 60 --parsers log tensor
    tox -e fuzz-guided -- --parsers log --replay build/fuzz/log/crash-1a2b

Each parser keeps its corpus, its findings and libFuzzer's log in a folder of its own, and a later round goes on from
there. The exit status is 1 if there is any finding.
"""

import argparse
import gc
import hashlib
import inspect
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz.outcomes import LIMITS, attempt
from fuzz.parsers import PARSERS
from fuzz.workers import CPU_SECONDS

_GUIDING = ("formats", "sequence", "onednn", "program", "probes.logs", "analysis.accuracy.samples")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=60, help="for each parser")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parsers", nargs="+", choices=PARSERS, default=list(PARSERS), metavar="NAME")
    parser.add_argument("--folder", type=Path, default=Path("build", "fuzz"))
    parser.add_argument("--replay", type=Path, metavar="FILE", help="give one finding to the first parser")
    args = parser.parse_args()
    if args.replay:
        data = args.replay.read_bytes()
        PARSERS[args.parsers[0]].samples()
        _confine(tempfile.mkdtemp(prefix="dspsim-fuzz-"))
        return print(attempt(PARSERS[args.parsers[0]].parse, data))
    folders = {name: _with_corpus(args.folder.resolve() / name, PARSERS[name].samples()) for name in args.parsers}
    _instrument()
    print(f"{'parser':12} {'inputs':>9} {'edges':>9} {'at first':>9}")
    return int(not all([_fuzz(name, folder, args.seconds, args.seed) for name, folder in folders.items()]))


def _with_corpus(folder, samples):
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for data in samples:
        (folder / "corpus" / hashlib.sha1(data).hexdigest()).write_bytes(data)
    return folder


def _instrument():
    """After the samples are made, which is much faster without it and imports what a parser needs."""
    prefixes = tuple(f"dspsim.{name}" for name in _GUIDING)
    for function in filter(inspect.isfunction, gc.get_objects()):
        if (function.__module__ or "").startswith(prefixes) and function.__code__.co_filename.endswith(".py"):
            atheris.instrument_func(function)


def _confine(folder):
    os.chdir(folder)
    os.environ.update(LIMITS)
    warnings.simplefilter("error", RuntimeWarning)


def _fuzz(name, folder, seconds, seed):
    """Whether nothing was found. libFuzzer ends its process, so it gets one of its own."""
    with tempfile.TemporaryDirectory() as scratch, open(folder / "log.txt", "w+", errors="replace") as log:
        sys.stdout.flush()
        if not (worker := os.fork()):
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
            _confine(scratch)
            options = {"max_total_time": seconds, "seed": seed, "timeout": 3 * CPU_SECONDS, "print_final_stats": 1}
            flags = [f"-{key}={value}" for key, value in (options | {"artifact_prefix": f"{folder}/"}).items()]
            atheris.Setup([name, *flags, str(folder / "corpus")], lambda data: attempt(PARSERS[name].parse, data))
            atheris.Fuzz()
        status = os.waitpid(worker, 0)[1]
        log.seek(0)
        text = log.read()
    inputs, edges = re.findall(r"number_of_executed_units: (\d+)", text), re.findall(r"cov: (\d+)", text)
    first = re.findall(r"INITED cov: (\d+)", text)
    print(f"{name:12}", *(f"{found[-1] if found else 0:>9}" for found in (inputs, edges, first)))
    if status:
        print("\n".join(line[:200] for line in text.splitlines() if not line.startswith(("#", "stat::")))[-3000:])
    return not status


if __name__ == "__main__":
    sys.exit(main())
