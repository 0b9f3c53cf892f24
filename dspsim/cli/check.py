"""`dspsim check`."""

import argparse
import re
from typing import Any

from dspsim.analysis.check import Examination, check
from dspsim.analysis.report.findings import Findings
from dspsim.cli.common.allow import add_allow_argument
from dspsim.cli.common.data_sets import add_data_set_arguments, chosen_data_set, for_each_sample
from dspsim.cli.common.frames import chosen_carry
from dspsim.cli.common.inputs import (
    add_input_arguments,
    add_method_arguments,
    chosen_inputs,
    chosen_method,
    load_program,
)
from dspsim.cli.common.output import print_json
from dspsim.cli.common.verdicts import print_report
from dspsim.errors import invalid
from dspsim.text.sizes import size_in_bytes

_BUDGET = re.compile(r"(?:(\d{1,9})\s*=)?(.*)", re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser, threads=False)
    add_input_arguments(parser, seed=None)
    parser.add_argument(
        "--budget",
        action="append",
        default=[],
        metavar="[ARENA=]BYTES",
        help="what all arenas together, or one of them, may take: 65536, 0x10000, 64K or 2=1.5M (K is 1024)",
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    add_allow_argument(parser, "silence this rule")
    add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    budget: Any = dict(map(_budget, args.budget))
    if data_set := chosen_data_set(args, chosen_method(args, program)):
        examination = Examination(program, args.method, args.target, budget, args.strict, args.allow)
        setup = examination.setup(args.frames, chosen_carry(args, examination.subject.spec))
        tally = for_each_sample(args, data_set, setup, examination.totals.add)
        report = examination.report(is_data_set=True)
        report.notes.append(f"Inputs: {tally.summary()}.")
        status = tally.exit_status(0 if report.ok else 1)
        if status > 1 and report.ok:  # the samples that were not run must not pass as checked
            return _printed(args, report, status, tally.document(), f"INCOMPLETE: {tally.summary()}")
        return _printed(args, report, status, tally.document())
    inputs = chosen_inputs(args, program, fallback=None if args.seed is None else "random")
    given = None if inputs.origin == "none" else inputs.values
    options = {"method": args.method, "target": args.target, "strict": args.strict, "allow": args.allow}
    report = check(program, given, budget=budget, **options)
    report.notes.append(
        "Give inputs with -i to see what saturates." if given is None else f"Inputs: {inputs.description}."
    )
    return _printed(args, report, 0 if report.ok else 1, {})


def _printed(args: argparse.Namespace, report: Findings, status: int, more: dict[str, Any], summary: str = "") -> int:
    """A `summary` takes the place of the report's first line."""
    if args.json:
        print_json(report.to_dict() | more | {"ok": not status} | ({"summary": summary} if summary else {}))
    else:
        first, _, rest = str(report).partition("\n")
        print_report(f"{summary or first}\n{rest}", not status)
    return status


def _budget(text: str) -> tuple[int | None, int]:
    """The arena is None for all of them together."""
    found = _BUDGET.fullmatch(text.strip())
    if not found or (size := size_in_bytes(found[2])) is None:
        raise invalid(f"--budget must be like 65536, 64K or 2=1.5M, found {text!r}")
    return None if found[1] is None else int(found[1]), size
