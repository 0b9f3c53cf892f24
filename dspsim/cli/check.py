"""`dspsim check`."""

import argparse
import re

from dspsim.analysis.check import check
from dspsim.cli.common import inputs as _inputs
from dspsim.cli.common.output import print_json
from dspsim.cli.common.verdicts import print_report
from dspsim.errors import invalid

_BUDGET = re.compile(r"(?:(\d{1,9})\s*=)?\s*(0x[0-9a-f]{1,15}|\d{1,18}(?:\.\d{1,9})?)\s*(?:([km])i?)?b?", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _inputs.add_method_arguments(parser, threads=False)
    _inputs.add_input_arguments(parser, seed=None)
    parser.add_argument(
        "--budget",
        action="append",
        default=[],
        metavar="[ARENA=]BYTES",
        help="what all arenas together, or one of them, may take: 65536, 0x10000, 64K or 2=1.5M (K is 1024)",
    )


def run(args: argparse.Namespace) -> int:
    program = _inputs.load_program(args)
    inputs = _inputs.chosen_inputs(args, program, fallback=None if args.seed is None else "random")
    given = None if inputs.origin == "none" else inputs.values
    budget = dict(map(_budget, args.budget))
    report = check(program, given, method=args.method, target=args.target, budget=budget)  # type: ignore[arg-type]
    report.notes.append(
        "Give inputs with -i to see what saturates." if given is None else f"Inputs: {inputs.description}."
    )
    if args.json:
        print_json(report.to_dict())
    else:
        print_report(str(report), report.ok)
    return 0 if report.ok else 1


def _budget(text: str) -> tuple[int | None, int]:
    """The arena is None for all of them together."""
    if not (found := _BUDGET.fullmatch(text.strip())):
        raise invalid(f"--budget must be like 65536, 64K or 2=1.5M, found {text!r}")
    arena, number, unit = found.groups()
    amount = int(number, 16) if "x" in number.lower() else float(number)
    return None if arena is None else int(arena), int(amount * 1024 ** " km".index((unit or " ").lower()))
