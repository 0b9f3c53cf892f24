#!/usr/bin/env python3
"""`accuracy` beside running the program and its reference alone, and its memory with ten times the samples."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tables import print_header, print_row
from timing import cpu_name, python_process

import dspsim

ROOT = Path(__file__).parent.parent
SMALL = ROOT / "tests" / "data" / "accuracy"
PAIRS = [
    (SMALL / "spotter.pte", SMALL / "spotter.float.pte"),
    (SMALL / "attender.pte", SMALL / "attender.float.pte"),
    (ROOT / "models" / "kws_dscnn.pte", ROOT / "models" / "kws_dscnn.pte"),
]


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def measure(path: Path, reference_path: Path, count: int, folder: Path) -> None:
    program, reference = dspsim.load(path), dspsim.load(reference_path)
    samples = np.random.default_rng(0).standard_normal((count, *program.load_method().inputs[0].shape), np.float32)

    def both() -> None:
        for _ in zip(dspsim.run_samples(program, samples), dspsim.run_samples(reference, samples), strict=True):
            pass

    calls = both, lambda: dspsim.accuracy(program, samples, reference=reference)
    alone, compared = map(min, zip(*([cpu_seconds(call) for call in calls] for _ in range(3)), strict=True))
    peaks = []
    for repeats in (1, 10):
        np.save(folder / "samples.npy", np.concatenate([samples] * repeats))
        arguments = "accuracy", path, "-i", folder / "samples.npy", "--reference", reference_path
        peaks.append(python_process("-m", "dspsim", *arguments)[1] / 2**20)
    times = (f"{seconds / count * 1e6:,.0f} us" for seconds in (alone, compared))
    print_row(path.stem, reference_path.stem, *times, f"{compared / alone:.1f}", *(f"{peak:.0f} MiB" for peak in peaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pair", type=Path, nargs=2, action="append", metavar=("MODEL", "REFERENCE"))
    parser.add_argument("--samples", type=int, default=2000)
    args = parser.parse_args()
    print(f"{cpu_name()}, {args.samples} samples; CPU time for each, the least of three alternating runs\n")
    print_header("Program", "Reference", "Running both", "`accuracy`", "Ratio", "Memory", "With ten times the samples")
    with tempfile.TemporaryDirectory() as folder:
        for path, reference_path in args.pair or PAIRS:
            measure(path, reference_path, args.samples, Path(folder))


if __name__ == "__main__":
    main()
