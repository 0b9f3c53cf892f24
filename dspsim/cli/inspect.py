"""`dspsim inspect`: a program's methods, instructions and memory."""

import argparse
from typing import Any

from dspsim.analysis.inspect import describe_method, describe_shared_state, full_note
from dspsim.api.program import executable_of
from dspsim.cli.common.inputs import add_program_arguments, add_target_argument, load_program
from dspsim.cli.common.output import print_json, print_table, print_text
from dspsim.errors import Source
from dspsim.text.tables import SOURCE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument("--method", metavar="M", help="default: all")
    add_target_argument(parser)


def run(args: argparse.Namespace) -> int:
    executable = executable_of(load_program(args))
    choice = executable.choice(args.target)
    target = choice.target
    specs = executable.spec.methods if args.method is None else [executable.method(args.method)]
    methods = [describe_method(executable, spec, target) for spec in specs]
    shared = describe_shared_state(executable)
    if args.json:
        print_json({"target": target.name, "release": target.release.name, "methods": methods, "shared_state": shared})
        return 0
    for number, method in enumerate(methods):
        if number:
            print_text()
        print_text(f"method {method['name']!r}, labelled for target {target.name}, {choice.words}")
        _print_method(method)
    if shared:
        print_text(f"\nshared state in arena {shared[0]['arena']}, for methods that are loaded with share=\n")
        rows = ([b["offset"], b["name"] or "", f"{b['dtype']}{b['shape']}", ", ".join(b["methods"])] for b in shared)
        print_table(["offset", "buffer", "type", "used by"], rows)
    return 0


def _print_method(method: dict[str, Any]) -> None:
    for role in ("input", "output"):
        for position, value in enumerate(method[role + "s"]):
            print_text(f"  {role} {position}: {_shown(value)}")
    for arena in method["arenas"]:
        print_text(f"  arena {arena['arena']}: {arena['bytes']:,} bytes")
    print_text(f"  constants: {method['constant_bytes']:,} bytes")
    if method["test_sets"]:
        print_text(f"  bundled test sets: {method['test_sets']}")
    if method["problem"]:
        print_text(f"  cannot run: {method['problem']['message']}")
    if method["instructions"]:
        print_text()
        rows = [[*_row(item), Source(**item["source"]) if item["source"] else ""] for item in method["instructions"]]
        print_table(["#", "operator", "label", "note", "results <- arguments", SOURCE], rows)


def _row(described: dict[str, Any]) -> list[Any]:
    kind, number = described["kind"], described["instruction"]
    if kind == "call":
        arguments = ", ".join(f"{name}={_shown(value)}" for name, value in described["arguments"].items())
        results = ", ".join(_shown(value, with_values=False) for value in described["outputs"])
        return [
            number,
            described["operator"],
            described["label"],
            full_note(described),
            f"{results} <- {arguments}".strip(),
        ]
    if kind == "jump":
        condition = "" if described["unless"] is False else f" unless {_shown(described['unless'])}"
        return [number, kind, "", "", f"to {described['to']}{condition}"]
    if kind == "move":
        return [number, kind, "", "", f"{_shown(described['to'])} <- {_shown(described['from'])}"]
    return [number, kind, "", "", _shown(described["value"]) if kind == "free" else described["backend"]]


def _shown(value: Any, with_values: bool = True) -> str:
    """A value is `v` and its index, as `dspsim convert` names it. `<=` marks the bound of a dynamic shape."""
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if not isinstance(value, dict):
        return str(value)
    if "dtype" not in value:
        return f"v{value['index']}"
    if with_values and "values" in value:
        return f"{value['dtype']}({', '.join(map(str, value['values']))})"
    name = "const " if value["constant"] else f"v{value['index']}:"
    order = "" if value["dim_order"] == sorted(value["dim_order"]) else f" in dim order {value['dim_order']}"
    bound = "<=" if value["dynamic"] else ""
    return f"{name}{value['dtype']}{bound}{value['shape']}{order}"
