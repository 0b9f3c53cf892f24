"""`dspsim ops`: the operator table, on screen or as the manual's page."""

import argparse
from itertools import groupby

from dspsim.analysis.inspect import standing
from dspsim.analysis.report.listing import full_note
from dspsim.cli.common.inputs import add_target_argument
from dspsim.cli.common.output import print_json, print_table, print_text
from dspsim.errors import Error, ErrorCode
from dspsim.ops.table import BUILT_IN
from dspsim.targets.dead_rules import refuse_dead_rules
from dspsim.targets.operators import operators_for, rules_of
from dspsim.targets.target import TARGETS, target_named

_PAGE_OPENING = """\
# Operators

`dspsim ops --markdown` writes this page from the table that programs run on. `dspsim ops --target T [TEXT]` prints
one target's part of it.

The argument names are those that [op sequences](sequences.md) and `dspsim.call` take. Outputs follow the `*`, and
`?` marks an argument that may be None. Each target's column has the operator's [label](arithmetic.md#labels).
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="list only the names that contain it")
    add_target_argument(parser)
    parser.add_argument("--markdown", action="store_true", help="print the manual's table of all targets")


def run(args: argparse.Namespace) -> int:
    target = target_named(args.target)
    if rules := rules_of(target.core):
        refuse_dead_rules(rules, target.core.versions, BUILT_IN)
    table = operators_for(target)
    operators = [table[name] for name in table if args.text.lower() in name.lower()]
    if not operators:
        cause = f"target {target.name} has no operator like {args.text!r}: {BUILT_IN.why_missing(args.text)}"
        raise Error(ErrorCode.OperatorMissing, cause)
    listed = [{"name": operator.name, "schema": str(operator.schema), **standing(operator)} for operator in operators]
    if args.json:
        print_json({"target": target.name, "release": target.release.name, "operators": listed})
    elif args.markdown:
        print_text(manual_page().rstrip())
    else:
        cells = [(entry["name"], entry["label"], full_note(entry), entry["schema"]) for entry in listed]
        print_table(["operator", "label", "note", "schema"], cells)
        print_text(f"labelled for target {target.name}, ExecuTorch {target.release.name}")
    return 0


def manual_page() -> str:
    tables = [operators_for(target) for target in TARGETS.values()]
    columns = ["Operator", *TARGETS, "Schema"]
    lines = [_PAGE_OPENING.rstrip()]
    for namespace, operators in groupby(BUILT_IN.values(), lambda operator: operator.namespace):
        lines += ["", f"## {namespace}", "", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
        for operator in operators:
            labels = " | ".join(table[operator.name].label for table in tables)
            lines.append(f"| `{operator.name}` | {labels} | `{operator.schema}` |")
    return "\n".join(lines) + "\n"
