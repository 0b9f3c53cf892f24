"""Names the release in a command's report."""

import argparse

from dspsim.api.program import Program, executable_of
from dspsim.cli.common.output import print_text


def report_release(args: argparse.Namespace, program: Program) -> dict[str, str]:
    """Says in a line which release was used and why, unless with --json. Returns the key for that."""
    choice = executable_of(program).choice(args.target)
    if not args.json:
        print_text(f"release: {choice.words}")
    return {"release": choice.target.release.name}
