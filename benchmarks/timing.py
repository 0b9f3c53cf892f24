"""How the benchmarks measure."""

import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

# A child's peak memory counts that of the process that forked it, so a small one stands in between.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def alternating(calls: Sequence[Callable[[], object]], rounds: int = 7, seconds: float = 0.1) -> list[float]:
    """Each call's median time. They take turns, so that a change in the machine's speed meets them all."""
    for call in calls:
        call()
    return [median(times) for times in zip(*([_round(c, seconds) for c in calls] for _ in range(rounds)), strict=True)]


def _round(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def python_process(*arguments: object, status: int = 0) -> tuple[float, int]:
    """The seconds and the peak bytes of memory of a whole process, which must exit with `status`."""
    command = [sys.executable, "-S", "-c", _MEASURE, "-P", *map(str, arguments)]  # -P: not the checkout's dspsim
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(f"{arguments} exited with {done.returncode}, not {status}: {done.stderr}")
    seconds, peak = done.stdout.split()[-2:]
    return float(seconds), int(peak)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.machine()
