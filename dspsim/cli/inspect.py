"""`dspsim inspect`: a program's methods, instructions and memory."""

import argparse
import shutil

from dspsim.analysis.inspect import inspect
from dspsim.analysis.report.listing import WIDTH
from dspsim.cli.common.inputs import add_program_arguments, add_target_argument, load_program
from dspsim.cli.common.output import print_json, print_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument("--method", metavar="M", help="default: all")
    add_target_argument(parser)
    parser.add_argument("--arguments", action="store_true", help="show each call's overload and all its arguments")


def run(args: argparse.Namespace) -> int:
    report = inspect(load_program(args), method=args.method, target=args.target)
    if args.json:
        print_json(report.to_dict())
    else:
        print_text(report.to_text(args.arguments, shutil.get_terminal_size((WIDTH, 0)).columns))
    return 0
