"""`dspsim verify`."""

import argparse

from dspsim.analysis.verify import verify
from dspsim.cli.common.allow import add_allow_argument
from dspsim.cli.common.data_sets import add_data_set_arguments, chosen_data_set
from dspsim.cli.common.inputs import add_input_arguments, add_method_arguments, chosen_method, load_program
from dspsim.cli.common.verdicts import (
    add_evidence_arguments,
    add_verdict_arguments,
    evidence_options,
    given_inputs,
    report_verdict,
    verdict_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser)
    add_allow_argument(parser)
    add_input_arguments(parser, seed=None)
    add_evidence_arguments(parser)
    parser.add_argument(
        "--opaque",
        action="append",
        default=[],
        metavar="OPERATOR",
        help="take this operator's results from the evidence, unchecked; dspsim need not know it",
    )
    parser.add_argument(
        "--approximate",
        action="store_true",
        help="pass operators that depend on a maths library or a compiler within their bounds; all others stay exact",
    )
    add_verdict_arguments(parser)
    add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    if data_set := chosen_data_set(args, chosen_method(args, program)):
        from dspsim.cli.common.verdict_sets import verify_data_set

        return verify_data_set(args, program, data_set)
    options = evidence_options(args) | verdict_options(args)
    given = given_inputs(args, program)
    verdict = verify(
        program, given.values if given else None, opaque=args.opaque, approximate=args.approximate, **options
    )
    if given and given.notes:
        verdict.notes.insert(0, f"Inputs: {given.description}.")
    return report_verdict(args, verdict)
