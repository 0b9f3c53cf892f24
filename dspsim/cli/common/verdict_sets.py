"""`diff` and `verify` over a data set: counts for all samples, and the verdict on the first that fails."""

import argparse
import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from dspsim.analysis.comparison.differences import Tolerance
from dspsim.analysis.replay.outcomes import Outcome
from dspsim.analysis.report.terminal import verdict_text
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.samples import SampleOptions, diff_samples, verify_samples
from dspsim.api.data_sets.attempts import Setup
from dspsim.api.program import Program
from dspsim.cli.common.data_sets import for_each_sample
from dspsim.cli.common.frames import chosen_carry
from dspsim.cli.common.inputs import chosen_method
from dspsim.cli.common.output import print_json, print_table, print_text
from dspsim.cli.common.release import report_release
from dspsim.cli.common.verdicts import evidence_options, print_report
from dspsim.errors import Error, Site, invalid, printable, site_keys, source_text
from dspsim.formats.files import write_text
from dspsim.formats.guard import refuse_if_input
from dspsim.formats.tensors.expected import open_expected
from dspsim.formats.tensors.samples import DataSet
from dspsim.targets.allowed import allowed_defects
from dspsim.text.tables import SOURCE
from dspsim.text.words import one_line

_LISTED_SAMPLES, _SHOWN_SAMPLES, _SHOWN_INSTRUCTIONS = 1000, 10, 20


def diff_data_set(args: argparse.Namespace, program: Program, inputs: DataSet) -> int:
    setup = partial(diff_samples, _options(args, program), args.against)
    return _judge_all(args, program, inputs, setup, inputs.samples)


def verify_data_set(args: argparse.Namespace, program: Program, inputs: DataSet) -> int:
    if [name for name, value in evidence_options(args).items() if value is not None] != ["expected"]:
        raise invalid("a data set is verified with --expected alone, which takes a folder or a stack of outputs")
    spec = chosen_method(args, program)
    carried = [source for source, _ in chosen_carry(args, spec)]
    expected = open_expected(args.expected, spec.output_specs, spec.name, spec.output_names, carried, inputs)
    pairs = zip(inputs.samples, expected.samples, strict=False)
    samples = (next((side for side in pair if isinstance(side, Error)), pair) for pair in pairs)
    setup = partial(verify_samples, _options(args, program, args.approximate), args.threads, args.opaque)
    return _judge_all(args, program, inputs, setup, samples, expected.notes)


def _options(args: argparse.Namespace, program: Program, approximate: bool = False) -> SampleOptions:
    tolerance = Tolerance(args.atol, args.rtol, args.lsb, approximate)
    allowed, carry = allowed_defects(args.allow), chosen_carry(args, chosen_method(args, program))
    return SampleOptions(program, args.method, args.target, tolerance, args.frames, allowed, carry, os.urandom(8))


class _Mismatches:
    def __init__(self) -> None:
        self.shown: tuple[int, Verdict] | None = None  # the first that fails, or else the first
        self.count = 0  # of those that fail in any way
        self.mismatching = 0
        self.defective = 0  # the target's bits are unknown on these, so they count as no mismatch
        self.rules: dict[str, None] = {}
        self.partial = False
        self.bounded = 0  # of those that pass
        self.samples: list[int] = []
        self.sites = Counter[Site | None]()

    def add(self, number: int, outcome: Outcome) -> None:
        if self.shown is None or (self.shown[1].ok and not outcome.ok):
            assert outcome.verdict is not None
            self.shown = number, outcome.verdict
        self.partial |= outcome.partial
        self.bounded += outcome.ok and outcome.bounded
        if not outcome.ok:
            self.count += 1
            self.defective += bool(outcome.defects)
            self.mismatching += bool(outcome.mismatches and not outcome.defects)
            self.rules |= dict.fromkeys(rule for _, rule in outcome.defects)
            if len(self.samples) < _LISTED_SAMPLES:
                self.samples.append(number)
            self.sites.update(dict.fromkeys((*outcome.mismatches, *(site for site, _ in outcome.defects)), 1))

    def summary(self) -> str:
        parts = []
        if self.defective:
            parts.append(f"{self.defective} meet a known defect [{', '.join(self.rules)}]")
        if unchecked := self.count - self.defective - self.mismatching:
            parts.append(f"{unchecked} cannot be checked")
        if self.mismatching or not parts:
            parts.append(f"{self.mismatching} mismatch" + (" as far as checked" if self.partial else ""))
        if self.bounded:
            parts.append(f"{self.bounded} agree only within the operators' bounds")
        return ", ".join(parts)


def _judge_all(
    args: argparse.Namespace,
    program: Program,
    data_set: DataSet,
    setup: Setup,
    samples: Iterable[Any],
    expected_notes: Collection[str] = (),
) -> int:
    if args.html:
        refuse_if_input(args.html)
    found = _Mismatches()
    numbered = (sample if isinstance(sample, Error) else (number, sample) for number, sample in enumerate(samples))
    tally = for_each_sample(args, data_set, setup, found.add, numbered)
    status = tally.exit_status(1 if found.count else 0)
    summary = f"{tally.summary()}; {found.summary()}"
    first_frame = found.samples[0] if found.samples and (args.frames or data_set.cuts) else None
    if first_frame is not None and found.shown is not None:
        verb = "differs" if found.shown[1].mismatches and not found.shown[1].defects else "fails"
        summary += (
            f"; the first that {verb} is {data_set.name(first_frame) if data_set.cuts else f'frame {first_frame}'}"
        )
    if args.allow:
        summary += f"; allowed: {', '.join(sorted(set(args.allow)))}"
    number, verdict = found.shown or (None, None)
    if number is not None and verdict is not None:
        verdict.notes.insert(0, f"Inputs: {data_set.name(number)} of a data set.")
        verdict.notes.extend(f"Expected outputs: {note}." for note in sorted(expected_notes))
        if found.count > 1:
            verdict.notes.append(f"A cause was sought only here, not in the other {found.count - 1:,} that fail.")
        if args.html:
            write_text(args.html, verdict.to_html())
    by_instruction = [site_keys(site) | {"samples": count} for site, count in found.sites.most_common()]
    if args.json:
        totals: dict[str, Any] = {
            "mismatching": found.count,
            "mismatching_samples": found.samples,
            "by_instruction": by_instruction,
        }
        totals |= {"defective": found.defective, "first_frame": first_frame}
        shown = verdict.to_dict() if verdict is not None else {"mismatches": [], **report_release(args, program)}
        print_json(shown | {"ok": not status, "summary": summary, "sample": number} | tally.document() | totals)
        return status
    names = ", ".join(map(data_set.name, found.samples[:_SHOWN_SAMPLES]))
    if found.count > _SHOWN_SAMPLES:
        names += ", ..."
    print_report(printable(f"{summary}\n{one_line(names)}"), not status)
    if found.count:
        print_text()
        rows = [
            [site and site.instruction, site.operator if site else "", count, source_text(site)]
            for site, count in found.sites.most_common(_SHOWN_INSTRUCTIONS)
        ]
        print_table(["instruction", "operator", "samples", SOURCE], rows)
    if number is not None and verdict is not None:
        print_text(f"\nIn {one_line(data_set.name(number))}:\n{verdict_text(verdict, args.all)}")
    else:
        report_release(args, program)
    return status
