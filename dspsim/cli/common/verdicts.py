"""What `verify`, `diff` and `reduce` share: the options for evidence and tolerance, and the printing of a verdict."""

import argparse
import sys
from typing import Any

from dspsim.analysis.report.terminal import verdict_text
from dspsim.analysis.report.verdict import Verdict
from dspsim.api.program import Program
from dspsim.cli.common.inputs import Inputs, chosen_inputs
from dspsim.cli.common.output import print_json, print_text
from dspsim.formats.files import replace_file
from dspsim.formats.guard import protect


def add_evidence_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what came back from the device")
    group.add_argument("--etdump", type=protect, metavar="FILE", help="an ETDump; it needs its --debug-buffer")
    group.add_argument("--debug-buffer", type=protect, metavar="FILE", help="the bytes of the ETDump's tensors")
    group.add_argument(
        "--log", type=protect, metavar="FILE", help="a stock runner's console log, or a golden header's checksums"
    )
    group.add_argument(
        "--expected", type=protect, action="append", metavar="FILE", help="the outputs, in any form that -i takes"
    )
    group.add_argument("--trace", type=protect, metavar="FILE", help="a trace that `dspsim run --trace` saved")


def evidence_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("etdump", "debug_buffer", "log", "expected", "trace")}


def given_inputs(args: argparse.Namespace, program: Program) -> Inputs | None:
    """None unless the user chose some, so that the evidence can decide."""
    chosen = args.inputs or args.test_set is not None or args.seed is not None
    return chosen_inputs(args, program) if chosen else None


def add_verdict_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tolerance (default: none)")
    group.add_argument("--atol", type=float, default=0, metavar="X", help="absolute, on the values as they are stored")
    group.add_argument("--rtol", type=float, default=0, metavar="X", help="relative to the simulated value")
    group.add_argument("--lsb", type=float, default=0, metavar="N", help="in quantization steps; ulps for other floats")
    parser.add_argument("--all", action="store_true", help="list every instruction, and detail every mismatch")
    parser.add_argument("--html", metavar="FILE", help="also write the verdict as a page")


def verdict_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("method", "target", "atol", "rtol", "lsb", "allow")}


def report(args: argparse.Namespace, verdict: Verdict) -> int:
    """Returns the exit status."""
    if args.html:
        write_page(args.html, verdict)
    if args.json:
        print_json(verdict.to_dict())
    else:
        print_report(verdict_text(verdict, args.all), verdict.ok)
    return 0 if verdict.ok else 1


def print_report(text: str, ok: bool) -> None:
    """On a terminal, the first line is in colour."""
    first, _, rest = text.partition("\n")
    if sys.stdout.isatty():
        from rich.console import Console

        Console().out(first, style="bold green" if ok else "bold red", highlight=False)
    else:
        print_text(first)
    if rest:
        print_text(rest)


def write_page(path: str, verdict: Verdict) -> None:
    with replace_file(path) as file:
        file.write(verdict.to_html().encode())
