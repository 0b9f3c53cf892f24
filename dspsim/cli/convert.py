"""`dspsim convert`: a program as an op sequence, a .pte or a C header."""

import argparse

from dspsim.api.program import executable_of
from dspsim.cli.common.inputs import add_program_arguments, load_program
from dspsim.cli.common.output import print_json, print_note, print_text
from dspsim.errors import invalid
from dspsim.sequence.saving import save_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument("destination", nargs="?", metavar="OUT", help="a .json, .pte or .h file")
    parser.add_argument("-o", "--output", metavar="OUT", help="the same, as an option")
    parser.set_defaults(unparsed=[])  # argparse may leave OUT there if an option precedes it


def run(args: argparse.Namespace) -> int:
    if options := [word for word in args.unparsed if word.startswith("-")]:
        raise invalid(f"unrecognized arguments: {' '.join(options)} (see `dspsim convert --help`)")
    named = [name for name in (args.destination, args.output, *args.unparsed) if name is not None]
    if len(named) != 1:
        raise invalid("name one file to write, as in `dspsim convert model.pte model.json`")
    destination = named[0]
    executable = executable_of(load_program(args))
    spec = executable.spec
    files = save_program(destination, spec, executable.operators)
    if spec.test_sets:
        print_note(f"dspsim: note: the {len(spec.test_sets)} bundled test set(s) are left out")
    if args.json:
        print_json({"files": files})
    else:
        print_text(f"wrote {' and '.join(files)}")
    return 0
