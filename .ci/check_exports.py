"""Checks the exports for which conformance has no recorded bits: their accuracy, their source lines, and that they run.

usage: check_exports.py RECORDINGS    the folder that holds accuracy/, etrecord/ and unrecorded/
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dspsim

# As the recordings' README has them: the samples that are classified rightly, and the instruction that is to blame.
ACCURACY = {"digits_healthy": (293, None), "digits_depthwise": (236, 5)}
RIGHT_IN_FLOAT = 292
LOST_BIAS = "per_channel_bias_lost"


def source_lines(program: dspsim.Program) -> dict[int, dict]:
    instructions = dspsim.inspect(program).to_dict()["methods"][0]["instructions"]
    return {at: item["source"] for at, item in enumerate(instructions) if item["source"]}


def accuracy_faults(record: Path) -> Iterator[str]:
    program = dspsim.load(record.with_suffix(".pte"), etrecord=record)
    samples, labels = np.load(record.with_name("samples.npz"))["x"], np.load(record.with_name("labels.npy"))
    report = dspsim.accuracy(program, samples, labels=labels, reference=record.with_suffix(".float.pte"))
    found = round(report.top1 * len(labels)), report.worst, round(report.reference_top1 * len(labels))
    if found != (expected := (*ACCURACY[record.stem], RIGHT_IN_FLOAT)):
        yield f"the count, the blamed instruction and the count in float are {found}, expected {expected}"
    elif report.worst is not None and "self.depthwise(x)" not in source_lines(program)[report.worst]["code"]:
        yield "the blamed instruction does not have the depthwise layer's line"


def source_faults(upstream: Path) -> Iterator[str]:
    name = upstream.with_suffix("")
    program = dspsim.load(name.with_suffix(".pte"), etrecord=name.with_suffix(".etrecord"))
    found = {at: source["line"] for at, source in source_lines(program).items()}
    instructions = json.loads(upstream.read_text(encoding="utf-8"))["instructions"]
    if found != (expected := {item["instruction"]: item["lines"][-1] for item in instructions if item["lines"]}):
        yield f"the lines are {found}, expected {expected}"


def pcen(x: np.ndarray, alpha: float, out: np.ndarray) -> None:
    out[...] = x / (1 + np.abs(x)) ** alpha


def run_faults(path: Path) -> Iterator[str]:
    program = dspsim.load(path, kernels={"acme::pcen.out": pcen})
    method, random = program.load_method(), np.random.default_rng(0)
    outputs = method.execute([random.standard_normal(each.shape).astype(each.dtype) for each in method.inputs])
    if not all(np.isfinite(output).all() and np.ptp(output) for output in outputs):
        yield "an output is constant or not finite"
    reported = "lost-bias" in [finding.rule for finding in dspsim.check(program).findings]
    if reported != (path.stem == LOST_BIAS):
        yield f"check {'reports a' if reported else 'misses the'} lost bias"


CHECKS = {
    "accuracy/*.etrecord": accuracy_faults,
    "etrecord/*.sources.json": source_faults,
    "unrecorded/*.pte": run_faults,
}


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    recordings, checked, faults = Path(sys.argv[1]), 0, []
    for pattern, check in CHECKS.items():
        paths = sorted(recordings.glob(pattern))
        checked += len(paths)
        faults += [f"{path.relative_to(recordings)}: {fault}" for path in paths for fault in check(path)]
        if not paths:
            faults.append(f"{pattern}: no such files")
    print(*faults, f"{checked} exports checked, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
