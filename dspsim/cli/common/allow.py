"""`--allow RULE`, which most commands share."""

import argparse

from dspsim.api.program import Program, executable_of
from dspsim.cli.common.inputs import chosen_method
from dspsim.cli.common.output import print_text
from dspsim.runtime.interpreter import Interpreter
from dspsim.targets.allowed import allowed_defects


def add_allow_argument(
    parser: argparse.ArgumentParser, meaning: str = "use the generic kernel where the target has this known defect"
) -> None:
    parser.add_argument("--allow", action="append", default=[], metavar="RULE", help=meaning)


def load_allowing(args: argparse.Namespace, program: Program) -> Interpreter:
    spec, target = chosen_method(args, program), executable_of(program).target(args.target)
    return executable_of(program).load(spec, target, args.threads, allowed=allowed_defects(args.allow))


def report_allowed(args: argparse.Namespace) -> dict[str, list[str]]:
    """Says in a line what was allowed, unless with --json. Returns the key for that."""
    rules = sorted(set(args.allow))
    if rules and not args.json:
        print_text(f"allowed: {', '.join(rules)} (where that is met, the results are the generic kernel's)")
    return {"allowed": rules} if rules else {}
