"""`dspsim golden`."""

import argparse

from dspsim.analysis.golden import golden
from dspsim.api.program import executable_of
from dspsim.cli.common.allow import add_allow_argument, report_allowed
from dspsim.cli.common.inputs import add_input_arguments, add_method_arguments, chosen_inputs, load_program
from dspsim.cli.common.output import print_json, print_text
from dspsim.cli.common.release import report_release
from dspsim.formats.files import write_text
from dspsim.text.words import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser, threads=False)
    add_allow_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.h", help="the header to write")
    parser.add_argument("--prefix", default="golden", metavar="NAME", help="of the header's names (default: golden)")
    parser.add_argument(
        "--approximate",
        action="store_true",
        help="let the board compare approximate results within their bounds, and go on from the golden values",
    )
    add_input_arguments(parser, seed=None)


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    inputs = chosen_inputs(args, program, "ones" if args.seed is None else "random")  # as in `verify --log`
    header = golden(
        program,
        inputs.values,
        method=args.method,
        target=args.target,
        prefix=args.prefix,
        allow=args.allow,
        approximate=args.approximate,
    )
    write_text(args.output, header)
    target = executable_of(program).target(args.target).name
    choices = report_release(args, program) | report_allowed(args)
    if args.json:
        print_json({"files": [args.output], "inputs": inputs.description, "target": target, **choices})
    else:
        print_text(f"inputs: {one_line(inputs.description)}\nwrote {one_line(args.output)}, for {target}")
    return 0
