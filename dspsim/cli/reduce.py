"""`dspsim reduce`."""

import argparse

from dspsim.analysis.evidence.gather import EvidenceOptions
from dspsim.analysis.reduce import write_case
from dspsim.api.program import executable_of
from dspsim.cli.common.allow import add_allow_argument, report_allowed
from dspsim.cli.common.inputs import add_input_arguments, add_method_arguments, chosen_inputs, load_program
from dspsim.cli.common.output import print_json, print_text
from dspsim.cli.common.release import report_release
from dspsim.cli.common.verdicts import add_evidence_arguments, evidence_options, given_inputs
from dspsim.text.words import listed, one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser, threads=False)
    add_allow_argument(parser)
    parser.add_argument("--instruction", type=int, metavar="N", help="default: the first that differs")
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="a .json, .pte or .h file")
    add_input_arguments(parser, seed=None)
    add_evidence_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program, evidence = load_program(args), evidence_options(args)
    if any(evidence.values()):
        given = given_inputs(args, program)
        inputs, origin = (given.values, given.description) if given else (None, "as in the evidence")
    else:
        args.seed = args.seed or 0
        inputs, _, origin, _ = chosen_inputs(args, program)
    site, files = write_case(
        program,
        inputs,
        args.output,
        args.instruction,
        EvidenceOptions(**evidence),
        args.method,
        args.target,
        args.allow,
    )
    choices = report_release(args, program) | report_allowed(args)
    if args.json:
        print_json({"files": files, "inputs": origin, **site.to_dict(), **choices})
        return 0
    print_text(f"cut out {one_line(str(site))}\ninputs: {one_line(origin)}\nwrote {one_line(listed(files))}")
    if files[-1].endswith(".observed.npz"):
        words = f"{files[0]} --expected {files[-1]} --target {executable_of(program).target(args.target).name}"
        print_text(one_line(" --allow ".join([f"to reproduce: dspsim verify {words}", *args.allow])))
    return 0
