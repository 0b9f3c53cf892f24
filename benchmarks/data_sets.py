"""Shows that ten times the samples take ten times as long in the same memory.

    python benchmarks/data_sets.py [MODEL] [--samples N] [--jobs N]

Each size is a whole `dspsim run` process, from a stacked .npy file to a stacked .npz. The peer is a bare loop over
`execute` in this process, on one sample in memory.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dspsim
from dspsim.cli._inputs import random_inputs
from dspsim.formats.numpy_files import write_npy_header

ROOT = Path(__file__).parents[1]
# A child's peak memory counts that of the process that forked it, so a small one stands in between.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, mebibytes)
sys.exit(bool(status))
"""


def measure(model: Path, sample: list[np.ndarray], count: int, options: list[str]) -> list[float]:
    """Seconds, CPU seconds and peak MiB."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["-m", "dspsim", "run", str(model), "-o", f"{folder}/y.npz", *options]
        for position, array in enumerate(sample):
            with open(path := f"{folder}/x{position}.npy", "wb") as file:
                write_npy_header(file, array.dtype, (count, *array.shape))
                file.writelines(array.tobytes() for _ in range(count))
            arguments += ["-i", path]
        printed = subprocess.run([sys.executable, "-c", _MEASURE, *arguments], check=True, stdout=subprocess.PIPE)
        assert len(np.load(f"{folder}/y.npz")["samples"]) == count
    return [float(figure) for figure in printed.stdout.splitlines()[-1].split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", type=Path, default=ROOT / "models" / "kws_dscnn.pte")
    parser.add_argument("--samples", type=int, default=10_000, help="the smaller size")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    method = dspsim.load(args.model).load_method()
    sample = [value for value in random_inputs(method._spec, 0) if isinstance(value, np.ndarray)]
    inputs, options = random_inputs(method._spec, 0), ["--jobs", str(args.jobs)] if args.jobs else []

    method.execute(inputs)
    start = time.process_time()
    for _ in range(args.samples):
        method.execute(inputs)
    print(f"{args.model.name}: a bare loop takes {(time.process_time() - start) / args.samples * 1e6:.1f} CPU µs each")
    start_up = measure(args.model, sample, 1, options)[1]
    print(f"a process with one sample takes {start_up:.2f} CPU seconds, which the time for each leaves out")
    print(f"{'samples':>10} {'seconds':>8} {'CPU s':>8} {'CPU µs each':>12} {'peak MiB':>9}")
    for count in (args.samples, 10 * args.samples):
        seconds, cpu, mebibytes = measure(args.model, sample, count, options)
        print(f"{count:>10,} {seconds:>8.2f} {cpu:>8.2f} {(cpu - start_up) / count * 1e6:>12.1f} {mebibytes:>9.1f}")


if __name__ == "__main__":
    main()
