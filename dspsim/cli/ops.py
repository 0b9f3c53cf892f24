"""`dspsim ops`: the operator table, on screen or as the manual's page."""

import argparse

from dspsim.analysis.inspect import full_note, standing
from dspsim.cli._inputs import add_target_argument
from dspsim.cli._output import print_json, print_table, print_text
from dspsim.errors import Error, ErrorCode
from dspsim.ops.table import BUILT_IN
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS, target_named

_PAGE_OPENING = """\
# Operators

`dspsim ops --markdown` writes this page from the table that programs run on. `dspsim ops --target T [TEXT]` prints
one target's part of it.

The argument names are those that [op sequences](sequences.md) and `dspsim.call` take. Outputs follow the `*`, and
`?` marks an argument that may be None. Each target's column says how well the operator's bits are known there:

| Label | Meaning |
|---|---|
| recorded | equal to recordings of upstream code |
| modelled | follows published sources, unchecked against a recording or a device |
| approximate | depends on the C library, or on a vendor's exp, reciprocal or fused multiply-add |
| - | the target has no such operator |
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="list only the names that contain it")
    add_target_argument(parser)
    parser.add_argument("--markdown", action="store_true", help="print the manual's table of all targets")


def run(args: argparse.Namespace) -> int:
    rows = [row for name, row in operators_for(target_named(args.target)).items() if args.text.lower() in name.lower()]
    if not rows:
        cause = f"target {args.target} has no operator like {args.text!r}: {BUILT_IN.why_missing(args.text)}"
        raise Error(ErrorCode.OperatorMissing, cause)
    listed = [{"name": row.name, "schema": str(row.schema), **standing(row)} for row in rows]
    if args.json:
        print_json({"target": args.target, "operators": listed})
    elif args.markdown:
        print_text(manual_page().rstrip())
    else:
        cells = [(row["name"], row["label"], full_note(row), row["schema"]) for row in listed]
        print_table(["operator", "label", "note", "schema"], cells)
    return 0


def manual_page() -> str:
    tables = [operators_for(target) for target in TARGETS.values()]
    lines, family = [_PAGE_OPENING.rstrip()], None
    for name in sorted({name for table in tables for name in table}):
        if name.partition("::")[0] != family:
            family = name.partition("::")[0]
            lines += ["", f"## {family}", "", f"| Operator | {' | '.join(TARGETS)} | Schema |"]
            lines.append("|---" * (len(TARGETS) + 2) + "|")
        labels = " | ".join(table[name].label.value if name in table else "-" for table in tables)
        schema = next(table[name].schema for table in tables if name in table)
        lines.append(f"| `{name}` | {labels} | `{schema}` |")
    return "\n".join(lines) + "\n"
