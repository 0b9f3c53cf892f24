"""How often `verify` names the true cause of a planted fault: from a trace, from checksums, and from outputs alone."""

import argparse
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from planted_faults import FAULTS, KINDS, Array, Site, as_bytes

import dspsim
from dspsim.analysis.comparison.differences import EXACT
from dspsim.analysis.diagnose.explain import explain
from dspsim.analysis.evidence.gather import EvidenceOptions, gather
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.records import Comparison
from dspsim.api.method import interpreter_of
from dspsim.api.program import executable_of
from dspsim.runtime.values import snapshot

MODELS = Path(__file__).parent.parent / "models"
NETWORKS = ("kws_dscnn", "cifar_resnet8", "wakeword_tcn", "transformer_encoder")
EVIDENCE = ("trace", "checksums", "outputs")
GRADES = ("true", "true candidate", "none", "false candidate", "false", "unseen")
ATTEMPTS = 200  # to find a site where a fault changes the result


class Board:
    def __init__(self, name: str) -> None:
        self.name, self.program = name, dspsim.load(MODELS / f"{name}.pte")
        self.inputs = [np.load(MODELS / f"{name}.input.npy")]
        self.sites: dict[int, Site] = {}
        self.run(self.inputs, {}, survey=True)

    def run(self, inputs: list[Array], wrong: dict[int, Array], survey: bool = False) -> dict[str, dict[str, Any]]:
        """Each kind of evidence, as keywords of `verify`."""
        interpreter, steps = interpreter_of(self.program.load_method()), []
        earlier: dict[tuple[Any, int], Array] = {}
        for prepared in interpreter.walk(inputs):
            out, at = prepared.outputs[0], prepared.instruction
            given = {name: snapshot(value) for name, value in prepared.given.items()} if survey else {}
            before = snapshot(out)
            interpreter.run(prepared)
            if survey and prepared.context.calls:
                offsets = {name: getattr(value, "offset", 0) for name, value in prepared.given.items()}
                kind = KINDS.get(prepared.operator.name, "")
                site = self.sites[at] = Site(
                    kind, given, snapshot(out), before, None, offsets, np.random.default_rng(0)
                )
                if kind:
                    source = prepared.given[site.source]
                    site.earlier = earlier.get((source.storage, source.offset))
                    assert np.array_equal(site.computed(), site.right), f"the model of {prepared.site} is wrong"
                earlier[out.storage, out.offset] = as_bytes(before)
            if at in wrong:
                out.view.array()[...] = wrong[at]
            steps.append(dspsim.TraceStep(at, prepared.operator.name, snapshot(prepared.outputs), ""))
        log = [
            f"dspsim crc32 instruction={step.instruction} result={index} value={checksum:08x} DIFFERS\n"
            for step in steps
            for index, checksum in enumerate(zlib.crc32(as_bytes(result).data) for result in step.outputs)
        ]
        found = ({"trace": steps}, {"log": "".join(log).encode()}, {"expected": snapshot(interpreter.outputs())})
        return dict(zip(EVIDENCE, found, strict=True))


def plant(boards: list[Board], kind: str, random: np.random.Generator) -> tuple[Board, int, Array]:
    _, operators, fault = FAULTS[kind]
    sites = [(board, at) for board in boards for at, site in board.sites.items() if site.kind in operators]
    for _ in range(ATTEMPTS):
        board, at = sites[random.integers(len(sites))]
        site = replace(board.sites[at], random=random)
        with np.errstate(all="ignore"):
            wrong = fault(site)
        if wrong is not None and wrong.tobytes() != site.right.tobytes() and np.isfinite(wrong).all():
            return board, at, wrong
    raise SystemExit(f"{kind} changes no result")


def mismatches_of(board: Board, keywords: dict[str, Any]) -> list[Comparison]:
    """As `verify` finds and explains them. Its search over whole builds takes far longer, and is left out."""
    executable = executable_of(board.program)
    options, target = EvidenceOptions(**dict.fromkeys(EvidenceOptions._fields) | keywords), executable.target("generic")
    subject, evidence = gather(executable, None, board.inputs, options, target)
    replay = next(Judge(subject, evidence).replays(target, EXACT, explain))
    with np.errstate(all="ignore"):
        for _ in replay:
            pass
    steps, outputs = ([item for item in items if item.status == "mismatch"] for items in (replay.steps, replay.outputs))
    return steps or outputs


def grade(mismatches: list[Comparison], causes: tuple[str, ...], at: int) -> str:
    """Wherever causes are offered, the planted one must be among them, at its instruction. A pattern offers none."""
    if not mismatches:
        return "unseen"
    found = []
    for item in mismatches:
        if item.explanation and item.explanation.fits:
            offered = item.candidates or [item.explanation]
            is_true = any(other.cause in causes for other in offered) and item.instruction == at
            found.append(("true" if is_true else "false") + ("" if item.explanation.explained else " candidate"))
    return next((name for name in ("false", "false candidate", "true", "true candidate") if name in found), "none")


def trials(
    boards: list[Board], kinds: list[str], seed: int, counts: dict[str, int]
) -> Iterator[tuple[str, str, str, list[Comparison]]]:
    for kind in kinds:
        random = np.random.default_rng([seed, zlib.crc32(kind.encode())])
        for number in range(max(counts.values())):
            board, at, wrong = plant(boards, kind, random)
            for evidence, keywords in board.run(board.inputs, {at: wrong}).items():
                if number < counts[evidence]:
                    mismatches = mismatches_of(board, keywords)
                    yield kind, evidence, grade(mismatches, FAULTS[kind][0], at), mismatches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--count", type=int, default=8, help="faults of each kind")
    parser.add_argument("--others", type=int, default=3, help="how many of them also give checksums and outputs")
    parser.add_argument("--kind", action="append", choices=FAULTS, metavar="KIND", help="only these, as listed")
    parser.add_argument(
        "--show", action="append", default=[], choices=GRADES, help="print the reasons of such verdicts"
    )
    arguments = parser.parse_args()
    kinds, counts = arguments.kind or list(FAULTS), Counter[tuple[str, str, str]]()
    each = dict.fromkeys(EVIDENCE, min(arguments.others, arguments.count)) | {"trace": arguments.count}
    lengths: list[int] = []
    for kind, evidence, result, mismatches in trials(list(map(Board, NETWORKS)), kinds, arguments.seed, each):
        counts.update([(kind, evidence, result), ("", evidence, result)])
        lengths += [len(item.candidates) for item in mismatches if item.candidates]
        if result in arguments.show and (evidence == "trace" or result.startswith("false")):
            for item in mismatches:
                print(f"{kind}, {evidence}, {result}: {item.site}, {item.difference.count}: {item.explanation}")
    print(f"{'from traces':36}" + "".join(f"{name:>16}" for name in GRADES[:-1]))
    for kind in kinds:
        print(f"{kind:36}" + "".join(f"{counts[kind, 'trace', name]:16}" for name in GRADES[:-1]))
    print(f"\n{f'{len(kinds)} kinds':30}faults" + "".join(f"{name:>16}" for name in GRADES))
    for evidence in EVIDENCE:
        if total := len(kinds) * each[evidence]:
            shares = "".join(f"{counts['', evidence, name] / total:16.1%}" for name in GRADES)
            print(f"{evidence:30}{total:6}{shares}")
    print(f"\nLists of candidates, by length: {dict(sorted(Counter(lengths).items()))}")
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
