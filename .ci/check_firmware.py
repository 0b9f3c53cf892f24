"""Verifies the recordings of cross-compiled firmware, starting from plain `generic` as a user would.

usage: check_firmware.py FIRMWARE MODELS    the recordings' folder, and that of their programs
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import dspsim

# As the recordings' README has them. Each is in the last linear.
FLIPPED = {"denoise_gru": "bit 6 of weight[3, 7]", "vad_lstm": "bit 6 of weight[1, 7]"}
TARGETS = {"cortex-m7": "generic+fma+newlib-fma", "xtensa-lx106": "generic+newlib"}


def faults(recording: Path, models: Path) -> Iterator[str]:
    folder, kind = recording.parent, recording.suffix[1:]
    own = folder / "program.pte"
    program = dspsim.load(own if own.exists() else models / f"{folder.stem}.pte")
    inputs = list(np.load(folder / "inputs.npz").values())
    verify = partial(dspsim.verify, program, inputs, **{kind: recording})
    verdict = verify()
    first_line = str(verdict).partition("\n")[0]

    if folder.suffix == ".nonfinite":
        causes = [(item.instruction, item.explanation.cause) for item in verdict.mismatches]
        if causes != [(0, "undefined-conversion")]:
            yield f"the causes are {causes}"
        return
    named = first_line.partition("--target ")[2].partition(",")[0]
    if not verdict.ok and not named:
        yield f"no target is named: {first_line}"
        return
    on_named = verify(target=named) if named else verdict

    if folder.suffix == ".flipped":
        last = [step.instruction for step in verdict.steps if "linear" in step.operator][-1]
        found = [(item.instruction, item.bits) for item in on_named.mismatches]
        if verdict.ok or [at for at, _ in found] != [last] or FLIPPED[folder.stem] not in found[0][1]:
            yield f"on {named}, expected {FLIPPED[folder.stem]} at instruction {last}, found {found}"
        if kind == "trace" and [item.instruction for item in verify(approximate=True).mismatches] != [last]:
            yield f"--approximate does not fail at instruction {last} alone"
        return
    for each in [on_named, *(verify(target=name) for name in verdict.matching_targets[1:])]:
        if not each.ok or each.counts["match"] != len(each.steps):
            yield f"{each!r}"
    if kind == "trace" and not (bounded := verify(approximate=True)).ok:
        yield f"with --approximate: {bounded!r}"


def arena_faults(dump: Path, models: Path) -> Iterator[str]:
    """A flipped weight must show in every dump that still holds the last linear's result, or one made from it."""
    folder, (firmware, arena, after, _) = dump.parent, dump.name.split(".")
    program, inputs = dspsim.load(models / f"{folder.stem}.pte"), list(np.load(folder / "inputs.npz").values())
    stop = {"arena": {int(arena.removeprefix("arena")): dump}, "after": int(after.removeprefix("after"))}
    verdict = dspsim.verify(program, inputs, target=TARGETS[firmware], **stop)
    if folder.suffix == ".flipped":
        last = [step.instruction for step in verdict.steps if "linear" in step.operator][-1]
        if verdict.ok or last not in (verdict.mismatches[0].instruction, *verdict.mismatches[0].suspects):
            yield f"instruction {last} is not suspected: {verdict!r}"
    elif not verdict.ok or not verdict.counts["match"]:
        yield f"{verdict!r}"


def main() -> int:
    firmware, models = map(Path, sys.argv[1:])
    recordings = sorted([*firmware.glob("*/*.log"), *firmware.glob("*/*.trace"), *firmware.glob("*/*.arena*.bin")])
    failed = 0
    for recording in recordings:
        found = list((arena_faults if recording.suffix == ".bin" else faults)(recording, models))
        failed += bool(found)
        for fault in found:
            print(f"{recording.relative_to(firmware)}: {fault}")
    print(f"{len(recordings) - failed} of {len(recordings)} recordings give the expected verdicts")
    return 1 if failed or not recordings else 0


if __name__ == "__main__":
    sys.exit(main())
