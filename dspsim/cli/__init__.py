"""The `dspsim` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`. Private."""

import argparse
import atexit
import errno
import gc
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn, TextIO

from dspsim import __version__
from dspsim.cli.common.output import CLOSED_PIPE, INTERRUPTED, UNUSABLE_INPUT, print_json
from dspsim.errors import Error, ErrorCode, memory_errors_reported
from dspsim.formats.guard import inputs_protected

COMMANDS = {
    "run": "run a program and save or summarise its outputs",
    "inspect": "show a program's methods, instructions and memory",
    "verify": "compare a run with what came back from a device, and say where and why they differ",
    "diff": "run two targets on the same inputs, and show where they differ",
    "check": "find trouble in a program before it is flashed",
    "accuracy": "measure a program over a data set, and say which layer loses most against a reference",
    "fit": "count the flash, RAM and MACs that a program needs, and say whether it fits",
    "reduce": "cut one instruction, with the inputs that it had, into a program of its own",
    "golden": "write inputs, expected outputs and a checksum of each result as a C header",
    "probe": "write small programs that show which target a board is, or read what they printed",
    "ops": "list a target's operators and their schemas",
    "convert": "write a program as a JSON op sequence, a .pte or a C header",
    "profile": "time each instruction and kernel on this host (not DSP cycles)",
    "onednn": "list, run or check benchdnn problems with oneDNN's reference arithmetic",
}
# Older versions of argparse give such an option an empty list, whatever its type.
_TWO_DASHES_AS_VALUE = re.compile(r"(-\w=?|--[\w-]+=)--")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(ErrorCode.InvalidArgument, f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    atexit.register(gc.freeze)  # Python's last garbage collection would take a sixth of a short run
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting NumPy's unused threads takes a third of its import
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    try:
        try:
            return _run_reporting_errors(arguments)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        _last_words("dspsim: interrupted")
        return INTERRUPTED
    except OSError as error:  # files report their own failures, so this is one of the two streams
        _abandon(sys.stdout)
        if isinstance(error, BrokenPipeError) or (os.name == "nt" and error.errno == errno.EINVAL):  # its word for it
            _abandon(sys.stderr)
            return CLOSED_PIPE
        _last_words(f"dspsim: error: cannot write the output: {error.strerror}")
        return UNUSABLE_INPUT


def _last_words(text: str) -> None:
    try:
        print(text, file=sys.stderr)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """Or Python's last flush would fail again, and change the exit status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run_reporting_errors(arguments: list[str]) -> int:
    try:
        with memory_errors_reported(), inputs_protected():
            parser = _parser(arguments[0] if arguments else "")
            options = arguments[: arguments.index("--")] if "--" in arguments else arguments
            for word in filter(_TWO_DASHES_AS_VALUE.fullmatch, options):
                parser.error(f"{word}: two dashes are not a value")
            args, unparsed = parser.parse_known_args(arguments)
            if unparsed and "unparsed" not in args:  # a command that reads the rest itself sets a default for this
                parser.error(f"unrecognized arguments: {' '.join(unparsed)}")
            args.unparsed = unparsed
            return int(args.run(args))
    except Error as error:
        print(f"dspsim: error: {error}", file=sys.stderr)
        if "--json" in arguments:
            place = error.site.to_dict() if error.site else {}
            print_json({"error": {"code": error.code.name, "message": error.message, **place}})
        return UNUSABLE_INPUT


def _parser(chosen: str) -> argparse.ArgumentParser:
    """Imports only the chosen command."""
    parser = _Parser(
        prog="dspsim",
        description="A bit-exact simulator of ExecuTorch programs for Cadence/Xtensa DSPs.",
        epilog="Exit status: 0 for success or a match, 1 for a mismatch or an error found, 2 for unusable input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"dspsim {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = import_module(f"dspsim.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
            command.set_defaults(run=module.run)
    return parser
