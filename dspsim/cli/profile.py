"""`dspsim profile`: where this host's time goes, by instruction and by kernel."""

import argparse
from collections.abc import Callable, Hashable
from typing import Any

from dspsim.cli.common.allow import add_allow_argument, load_allowing, report_allowed
from dspsim.cli.common.inputs import (
    add_input_arguments,
    add_method_arguments,
    chosen_inputs,
    load_program,
)
from dspsim.cli.common.output import print_json, print_table, print_text
from dspsim.cli.common.release import report_release
from dspsim.errors import invalid
from dspsim.kernels.isa import current_isa
from dspsim.program.records import MethodSpec
from dspsim.runtime.profile import KernelTime, profile
from dspsim.text.tables import SOURCE
from dspsim.text.words import one_line

_NOTE = "These are times of the simulation on this host. They are not DSP cycles, and do not predict them."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser)
    add_allow_argument(parser)
    add_input_arguments(parser)
    parser.add_argument("--runs", type=int, metavar="N", help="default: as many as fit in a second, up to 1000")
    parser.epilog = "Instructions that the optimiser fused share a row; DSPSIM_OPTIMIZE=0 gives each its own."


def run(args: argparse.Namespace) -> int:
    if args.runs is not None and args.runs < 1:
        raise invalid(f"--runs must be at least 1, found {args.runs}")
    program = load_program(args)
    interpreter = load_allowing(args, program)
    inputs = chosen_inputs(args, program)
    times, runs = profile(interpreter, inputs.values, args.runs)
    spec, target, threads = interpreter.spec, interpreter.target.name, interpreter.threads
    by_instruction = [
        {
            "instructions": list(key),
            "operators": [spec.site(at).operator for at in key],
            "sources": [spec.site(at).to_dict()["source"] for at in key],
            **row,
        }
        for key, row in _totals(times, lambda time: time.instructions).items()
    ]
    by_kernel = sorted(_totals(times, lambda time: (time.kernel, time.path)).values(), key=lambda row: -row["seconds"])
    total, isa = sum(time.seconds for time in times), current_isa().name
    choices = report_release(args, program) | report_allowed(args)
    if args.json:
        about = {"note": _NOTE, "method": spec.name, "target": target, "isa": isa, "threads": threads, **choices}
        print_json({**about, "runs": runs, "seconds": total, "instructions": by_instruction, "kernels": by_kernel})
        return 0

    print_text(f"{one_line(spec.name)} on {target}: {total * 1e3:.4g} ms in kernels, the median of {runs} run(s)")
    print_text(f"{isa}, {threads} thread(s); inputs: {one_line(inputs.description)}\n{_NOTE}\n")
    figures = ["us", "share", "operations", "GOP/s", "bytes", "kernel (path)"]
    rows = [
        [
            ",".join(map(str, row["instructions"])) or "-",
            *_cells(row, total),
            _short_names(spec, row),
            _source(spec, row),
        ]
        for row in by_instruction
    ]
    print_table(["instruction", *figures, "operator", SOURCE], rows)
    print_text()
    print_table(["calls", *figures], [[row["calls"], *_cells(row, total)] for row in by_kernel])
    return 0


def _totals(times: list[KernelTime], key: Callable[[KernelTime], Hashable]) -> dict[Any, dict[str, Any]]:
    groups: dict[Hashable, list[KernelTime]] = {}
    for time in times:
        groups.setdefault(key(time), []).append(time)
    return {
        name: {
            "kernels": list(dict.fromkeys(f"{time.kernel} ({time.path})" for time in group)),
            "calls": len(group),
            **{field: sum(getattr(time, field) for time in group) for field in ("seconds", "operations", "bytes")},
        }
        for name, group in groups.items()
    }


def _cells(row: dict[str, Any], total: float) -> list[object]:
    seconds = max(row["seconds"], 1e-9)
    timing = [f"{seconds * 1e6:9.1f}", f"{seconds / max(total, seconds):6.1%}"]
    return [
        *timing,
        row["operations"],
        f"{row['operations'] / seconds / 1e9:6.1f}",
        row["bytes"],
        ", ".join(row["kernels"]),
    ]


def _short_names(spec: MethodSpec, row: dict[str, Any]) -> str:
    return ", ".join(spec.site(at).short_name for at in row["instructions"])


def _source(spec: MethodSpec, row: dict[str, Any]) -> str:
    """Of fused instructions, the first that has one."""
    return next((str(spec.sources[at]) for at in row["instructions"] if at in spec.sources), "")
