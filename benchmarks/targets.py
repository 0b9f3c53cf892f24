"""hifi4 beside generic on one thread, in alternating rounds, and how many of their outputs differ.

FOLDER holds networks as NAME.pte with the recorded inputs in NAME.npz, as models/ does. Exits with 1 if the geometric
mean of the time ratios is above the goal.
"""

import argparse
import re
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
from tables import print_header, print_row
from timing import alternating

import dspsim

GOAL = 1.3


def recorded_inputs(path: Path, method: str) -> list[list[np.ndarray]]:
    """Of each run."""
    runs: dict[int, dict[int, np.ndarray]] = {}
    with np.load(path.with_suffix(".npz")) as arrays:
        for key in arrays:
            if match := re.fullmatch(rf"{re.escape(method)}/(\d+)/input/(\d+)", key):
                runs.setdefault(int(match[1]), {})[int(match[2])] = arrays[key]
    return [[run[index] for index in sorted(run)] for _, run in sorted(runs.items())]


def measure(path: Path, target: str, rounds: int) -> tuple[float, list[str]]:
    """The ratio of the times, and the table's row."""
    program = dspsim.load(path)
    name = program.method_names[0]
    methods = [program.load_method(name, side, threads=1) for side in ("generic", target)]
    runs, differing, total = recorded_inputs(path, name), 0, 0
    for inputs in runs:
        for ours, theirs in zip(*(method.execute(inputs) for method in methods), strict=True):
            differing += np.count_nonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))
            total += np.size(ours)
    times = alternating([partial(method.execute, runs[0]) for method in methods], rounds)
    ratio, medians = times[1] / times[0], [f"{1e3 * seconds:.3f}" for seconds in times]
    return ratio, [path.stem, *medians, f"{ratio:.2f}", f"{differing:,}", f"{total:,}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all; a path stands for its stem")
    parser.add_argument("--target", default="hifi4")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    paths = [args.folder / f"{Path(name).stem}.pte" for name in args.names] or sorted(args.folder.glob("*.pte"))
    if not paths or args.rounds < 1:
        parser.error(f"it takes at least one round and one .pte in {args.folder}")
    try:
        ratios, rows = zip(*(measure(path, args.target, args.rounds) for path in paths), strict=True)
    except (dspsim.Error, OSError) as error:
        parser.error(str(error))
    print_header("Network", "generic, ms", f"{args.target}, ms", "Ratio", "Outputs that differ", "Of")
    for row in rows:
        print_row(*row)
    mean = statistics.geometric_mean(ratios)
    print(f"\nThe geometric mean is {mean:.2f}; the goal is at most {GOAL}.")
    return int(mean > GOAL)


if __name__ == "__main__":
    sys.exit(main())
