"""What `verify`, `diff` and `reduce` share: the options for evidence and tolerance, and the printing of a verdict."""

import argparse
import re
import sys
from typing import Any

from dspsim.analysis.report.terminal import verdict_text
from dspsim.analysis.report.verdict import Verdict
from dspsim.api.program import Program
from dspsim.cli.common.inputs import Inputs, chosen_inputs
from dspsim.cli.common.output import print_json, print_text
from dspsim.errors import invalid
from dspsim.formats.files import write_text
from dspsim.formats.guard import protect


def add_evidence_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what came back from the device")
    group.add_argument("--etdump", type=protect, metavar="FILE", help="an ETDump; it needs its --debug-buffer")
    group.add_argument("--debug-buffer", type=protect, metavar="FILE", help="the bytes of the ETDump's tensors")
    group.add_argument(
        "--log", type=protect, metavar="FILE", help="a runner's console log, or a golden header's checksums"
    )
    group.add_argument(
        "--expected", type=protect, action="append", metavar="FILE", help="the outputs, in any form that -i takes"
    )
    group.add_argument("--trace", type=protect, metavar="FILE", help="a trace that `dspsim run --trace` saved")
    group.add_argument(
        "--tensor", action="append", default=[], metavar="N=FILE", help="the result of instruction N; N.K for result K"
    )
    # One list keeps their order, by which each --after finds its arenas.
    group.add_argument(
        "--arena", dest="stops", action="append", default=[], metavar="A=FILE", help="all the bytes of arena A"
    )
    group.add_argument(
        "--after",
        dest="stops",
        type=int,
        action="append",
        metavar="N",
        help="the last instruction that had run when the arenas before this option were saved",
    )


def evidence_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in ("etdump", "debug_buffer", "log", "expected", "trace")}
    tensors: dict[Any, str] = {}
    for word in args.tensor:
        found = re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?=(.+)", word, re.DOTALL)
        if not found:
            raise invalid(f"--tensor takes N=FILE, or N.K=FILE for result K of instruction N; found {word[:200]!r}")
        _add_once(tensors, (int(found[1]), int(found[2] or 0)), found[3], f"--tensor {word.partition('=')[0]}")
    after = [item for item in args.stops if isinstance(item, int)]
    return options | {
        "tensor": tensors or None,
        "arena": _arenas(args.stops, len(after)) or None,
        "after": after or None,
    }


def _arenas(words: list[str | int], afters: int) -> list[dict[int, str]]:
    """For each --after, the arenas before it. A single one may stand anywhere."""
    stops: list[dict[int, str]] = [{}]
    for word in words:
        if isinstance(word, int):
            stops += [{}] if afters > 1 else []
        elif found := re.fullmatch(r"([0-9]{1,9})=(.+)", word, re.DOTALL):
            _add_once(stops[-1], int(found[1]), found[2], f"--arena {found[1]}, for one --after,")
        else:
            raise invalid(f"--arena takes A=FILE, as in 1=arena.bin; found {word[:200]!r}")
    if afters > 1 and (stops.pop() or not all(stops)):
        raise invalid("with several stops, write each as --arena A=FILE --after N, in that order")
    return [stop for stop in stops if stop]


def _add_once(files: dict[Any, str], key: object, path: str, option: str) -> None:
    if key in files:
        raise invalid(f"{option} is given twice")
    files[key] = protect(path)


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


def report_verdict(args: argparse.Namespace, verdict: Verdict) -> int:
    """Returns the exit status."""
    if args.html:
        write_text(args.html, verdict.to_html())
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
