"""`dspsim diff`."""

import argparse

from dspsim.analysis.diff import diff
from dspsim.cli.common.allow import add_allow_argument
from dspsim.cli.common.data_sets import add_data_set_arguments, chosen_data_set
from dspsim.cli.common.inputs import (
    add_input_arguments,
    add_method_arguments,
    chosen_inputs,
    chosen_method,
    load_program,
)
from dspsim.cli.common.verdicts import add_verdict_arguments, report_verdict, verdict_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser)
    add_allow_argument(parser)
    parser.add_argument("--against", required=True, metavar="T", help="the other target")
    add_input_arguments(parser)
    add_verdict_arguments(parser)
    add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    if data_set := chosen_data_set(args, chosen_method(args, program)):
        from dspsim.cli.common.verdict_sets import diff_data_set

        return diff_data_set(args, program, data_set)
    inputs = chosen_inputs(args, program)
    verdict = diff(program, inputs.values, against=args.against, **verdict_options(args))
    verdict.notes.insert(0, f"Inputs: {inputs.description}.")
    return report_verdict(args, verdict)
