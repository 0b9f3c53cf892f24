"""Shows that ten times the samples take ten times as long in the same memory.

    python benchmarks/data_sets.py [MODEL] [--samples N] [--jobs N]

Each size is a whole `dspsim run` process, from a stacked .npy file to a stacked .npz. The peer is a bare loop over
`execute` in this process, on one sample in memory.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from tables import print_header, print_row
from timing import alternating, python_process

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.cli.common.inputs import random_inputs
from dspsim.formats.tensors.npy import write_npy_header

ROOT = Path(__file__).parents[1]


def measure(model: Path, sample: list[np.ndarray], count: int, options: list[str]) -> tuple[float, float]:
    """Seconds and peak MiB."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["-m", "dspsim", "run", str(model), "-o", f"{folder}/y.npz", *options]
        for position, array in enumerate(sample):
            with open(path := f"{folder}/x{position}.npy", "wb") as file:
                write_npy_header(file, array.dtype, (count, *array.shape))
                file.writelines(array.tobytes() for _ in range(count))
            arguments += ["-i", path]
        seconds, peak = python_process(*arguments)
        assert len(np.load(f"{folder}/y.npz")["samples"]) == count
    return seconds, peak / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", type=Path, default=ROOT / "models" / "kws_dscnn.pte")
    parser.add_argument("--samples", type=int, default=10_000, help="the smaller size")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    method = dspsim.load(args.model).load_method()
    inputs = random_inputs(interpreter_of(method).spec, 0)
    sample = [value for value in inputs if isinstance(value, np.ndarray)]
    options = ["--jobs", str(args.jobs)] if args.jobs else []

    (bare,) = alternating([partial(method.execute, inputs)])
    start_up = measure(args.model, sample, 1, options)[0]
    print(f"{args.model.name}: a bare call takes {bare * 1e6:.1f} µs")
    print(f"a process with one sample takes {start_up:.2f} s, which the time for each sample leaves out\n")
    print_header("Samples", "Whole process, s", "Each, µs", "Peak memory, MiB")
    for count in (args.samples, 10 * args.samples):
        seconds, mebibytes = measure(args.model, sample, count, options)
        print_row(f"{count:,}", f"{seconds:.2f}", f"{(seconds - start_up) / count * 1e6:.1f}", f"{mebibytes:.0f}")


if __name__ == "__main__":
    main()
