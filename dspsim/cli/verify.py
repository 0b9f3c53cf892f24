"""`dspsim verify`."""

import argparse

from dspsim.analysis.verify import verify
from dspsim.cli.common import data_sets as _data_sets
from dspsim.cli.common import inputs as _inputs
from dspsim.cli.common import verdicts as _verdicts
from dspsim.cli.common.allow import add_allow_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _inputs.add_method_arguments(parser)
    add_allow_argument(parser)
    _inputs.add_input_arguments(parser, seed=None)
    _verdicts.add_evidence_arguments(parser)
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
    _verdicts.add_verdict_arguments(parser)
    _data_sets.add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = _inputs.load_program(args)
    if data_set := _data_sets.chosen_data_set(args, _inputs.chosen_method(args, program)):
        from dspsim.cli.common.verdict_sets import verify_data_set

        return verify_data_set(args, program, data_set)
    options = _verdicts.evidence_options(args) | _verdicts.verdict_options(args)
    given = _verdicts.given_inputs(args, program)
    verdict = verify(
        program, given.values if given else None, opaque=args.opaque, approximate=args.approximate, **options
    )
    if given and given.notes:
        verdict.notes.insert(0, f"Inputs: {given.description}.")
    return _verdicts.report(args, verdict)
