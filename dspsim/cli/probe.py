"""`dspsim probe`."""

import argparse
import os
from glob import glob

from dspsim import __version__
from dspsim.cli.common.output import print_json, print_table, print_text
from dspsim.errors import invalid
from dspsim.formats.files import read_file
from dspsim.probes.catalogue import PROBES
from dspsim.probes.programs import write_probes
from dspsim.probes.report import survey_document, survey_text
from dspsim.probes.survey import survey_board


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help="write the probes there, as *.pte and as headers")
    parser.add_argument(
        "--log", nargs="+", action="extend", metavar="FILE", help="read what the stock runner printed for any of them"
    )


def run(args: argparse.Namespace) -> int:
    if bool(args.folder) == bool(args.log):
        raise invalid("give either a FOLDER to write the probes to, or --log FILE... to read what they printed")
    return _read(args) if args.log else _write(args)


def _write(args: argparse.Namespace) -> int:
    files = write_probes(args.folder, PROBES)
    questions = {probe.name: [question.name for question in probe.questions] for probe in PROBES}
    if args.json:
        print_json({"files": files, "probes": questions})
        return 0
    print_text(f"Wrote {len(PROBES)} probes to {args.folder}, each as a .pte and as a header to use as model_pte.h.")
    print_text("Run them on the stock runner, the lowest numbers first, and give the console to `dspsim probe --log`.")
    print_table(("probe", "questions"), [(name, ", ".join(asked)) for name, asked in questions.items()])
    return 0


def _expanded(name: str) -> list[str]:
    """Windows's shells leave wildcards to the program."""
    return [name] if os.path.exists(name) else sorted(glob(name)) or [name]


def _read(args: argparse.Namespace) -> int:
    paths = [path for name in args.log for path in _expanded(name)]
    survey = survey_board([read_file(path).decode("utf-8-sig", "replace") for path in paths], PROBES)
    if args.json:
        print_json(survey_document(survey, __version__))
    else:
        print_text(survey_text(survey, __version__))
    return 0 if survey.targets else 1
