"""`dspsim fit`."""

import argparse

from dspsim.analysis.fit.measure import fit
from dspsim.analysis.fit.report import fit_text
from dspsim.cli.common.inputs import add_method_arguments, load_program
from dspsim.cli.common.output import print_json
from dspsim.cli.common.verdicts import print_report
from dspsim.formats.files import write_text
from dspsim.formats.guard import refuse_if_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser, threads=False)
    parser.add_argument("--ram", metavar="BYTES", help="the board's RAM: 65536, 0x10000, 64K or 1.5M (K is 1024)")
    parser.add_argument("--flash", metavar="BYTES", help="the flash for the program and its constants")
    parser.add_argument("--all", action="store_true", help="list every operator call")
    parser.add_argument("--html", metavar="FILE", help="also write the report as one page")


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    if args.html:
        refuse_if_input(args.html)
    report = fit(program, ram=args.ram, flash=args.flash, method=args.method, target=args.target)
    if args.html:
        write_text(args.html, report.to_html())
    if args.json:
        print_json(report.to_dict())
    else:
        print_report(fit_text(report, args.all), report.ok)
    return 0 if report.ok else 1
