"""`dspsim diff`."""

import argparse

from dspsim.analysis.diff import diff
from dspsim.cli.common import data_sets as _data_sets
from dspsim.cli.common import inputs as _inputs
from dspsim.cli.common import verdicts as _verdicts
from dspsim.cli.common.allow import add_allow_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _inputs.add_method_arguments(parser)
    add_allow_argument(parser)
    parser.add_argument("--against", required=True, metavar="T", help="the other target")
    _inputs.add_input_arguments(parser)
    _verdicts.add_verdict_arguments(parser)
    _data_sets.add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = _inputs.load_program(args)
    if data_set := _data_sets.chosen_data_set(args, _inputs.chosen_method(args, program)):
        from dspsim.cli.common.verdict_sets import diff_data_set

        return diff_data_set(args, program, data_set)
    inputs = _inputs.chosen_inputs(args, program)
    verdict = diff(program, inputs.values, against=args.against, **_verdicts.verdict_options(args))
    verdict.notes.insert(0, f"Inputs: {inputs.description}.")
    return _verdicts.report(args, verdict)
