"""A short round of the fuzzer, and proof that it sees each kind of fault."""

import ctypes
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import dspsim

pytest.importorskip("resource", reason="needs POSIX: fork and limits on resources")

from fuzz import kinds, outcomes, workers

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_a_short_round_finds_nothing():
    script = Path(__file__).with_name("run.py")
    done = subprocess.run([sys.executable, script, "--count", "1500", "--seed", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = {line.split()[0]: [int(n) for n in line.split()[1:4]] for line in done.stdout.splitlines()[2:]}
    assert list(rows) == [*kinds.KINDS, "all"] and rows["all"][0] >= 1500
    assert [kind for kind, (_, ran, _) in rows.items() if not ran] == []
    assert rows["all"][2] > rows["all"][0] / 3, "the damage is too mild"


class _Ignored:
    def __del__(self):
        raise IndexError("as a bounds check in a noexcept function")


def _spin():
    while True:
        pass


def _out_of_memory():
    raise dspsim.Error(dspsim.ErrorCode.MemoryAllocationFailed, "out of memory")


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (lambda: [][0], "exception"),
        (lambda: outcomes.agree("it", [0.0], [-0.0]), "mismatch"),
        (lambda: _Ignored() and "ran", "report"),
        (lambda: warnings.warn("overflow", RuntimeWarning, stacklevel=1) or "ran", "report"),
        (lambda: ctypes.CDLL(None).write(2, b"runtime error\n", 14) and "ran", "report"),
        (lambda: outcomes.attempt(_out_of_memory), "memory"),
        (_spin, "hang"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "crash"),
    ],
)
def test_a_planted_fault_is_counted_and_the_round_goes_on(fault, outcome, monkeypatch):
    cases = [lambda: "ran", fault, lambda: "refused"]
    monkeypatch.setitem(kinds.KINDS, "planted", kinds.Kind(1, list, None))
    monkeypatch.setattr(workers, "make_case", lambda kind, seed, number: cases[number])
    monkeypatch.setattr(workers, "CPU_SECONDS", 0.2 if fault is _spin else 10)
    assert [result.outcome for result in workers.results("planted", 3, 0)] == ["ran", outcome, "refused"]
