"""`dspsim reduce`."""

import argparse

from dspsim.analysis.reduce import reduce
from dspsim.cli.common import inputs as _inputs
from dspsim.cli.common import verdicts as _verdicts
from dspsim.cli.common.output import print_json, print_text
from dspsim.text.words import listed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _inputs.add_method_arguments(parser, threads=False)
    parser.add_argument("--instruction", type=int, metavar="N", help="default: the first that differs")
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="a .json, .pte or .h file")
    _inputs.add_input_arguments(parser, seed=None)
    _verdicts.add_evidence_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program, evidence = _inputs.load_program(args), _verdicts.evidence_options(args)
    if any(evidence.values()):
        given = _verdicts.given_inputs(args, program)
        inputs, origin = (given.values, given.description) if given else (None, "as in the evidence")
    else:
        args.seed = args.seed or 0
        inputs, _, origin, _ = _inputs.chosen_inputs(args, program)
    options = {"instruction": args.instruction, "method": args.method, "target": args.target}
    files = reduce(program, inputs, path=args.output, **options, **evidence)
    if args.json:
        print_json({"files": files, "inputs": origin})
        return 0
    print_text(f"inputs: {origin}\nwrote {listed(files)}")
    if files[-1].endswith(".observed.npz"):
        print_text(f"to reproduce: dspsim verify {files[0]} --expected {files[-1]} --target {args.target}")
    return 0
