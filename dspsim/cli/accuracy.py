"""`dspsim accuracy`."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

from dspsim.analysis.accuracy.measure import accuracy
from dspsim.analysis.accuracy.report import accuracy_text
from dspsim.api.program import load
from dspsim.cli.common.allow import add_allow_argument
from dspsim.cli.common.frames import add_frame_arguments, chosen_carry, framed_data_set
from dspsim.cli.common.inputs import add_method_arguments, chosen_method, load_program
from dspsim.cli.common.kernels import new_kernels_of
from dspsim.cli.common.output import print_json, print_text, progress_bar
from dspsim.errors import Error, invalid
from dspsim.formats.files import write_text
from dspsim.formats.guard import protect, refuse_if_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser, threads=False)
    add = parser.add_argument
    meaning = "a folder, or a file with the samples along its first axis; once for each input"
    add("-i", "--input", dest="inputs", type=protect, action="append", required=True, metavar="SAMPLES", help=meaning)
    add("--labels", type=protect, metavar="FILE", help="a class number for each sample: .npy, FILE.npz:KEY or text")
    add("--reference", type=protect, metavar="OTHER_MODEL", help="the float export, or another quantized one")
    add("--reference-data", type=protect, action="append", metavar="FILE", help="a .ptd with the reference's weights")
    add("--reference-target", default="generic", metavar="T", help="where the reference runs (default: generic)")
    add_frame_arguments(parser)
    add_allow_argument(parser)
    add("--all", action="store_true", help="list every layer")
    add("--html", metavar="FILE", help="also write the report as one page")


def run(args: argparse.Namespace) -> int:
    if args.reference_data and args.reference is None:
        raise invalid("--reference-data gives the weights of --reference, which is missing")
    if args.html:
        refuse_if_input(args.html)
    program = load_program(args)
    try:
        kernels = new_kernels_of(program)
        reference = None if args.reference is None else load(args.reference, data=args.reference_data, kernels=kernels)
    except Error as error:
        raise error.prefixed("the reference: ") from None
    spec = chosen_method(args, program)
    data_set = framed_data_set(args, spec, stacked=True)
    if data_set is None:
        raise invalid("-i holds no samples")
    carry = chosen_carry(args, spec)
    if len(dict(carry)) < len(carry):
        raise invalid("accuracy carries each output to one input at most")
    with progress_bar("samples", data_set.size) as advance:
        report = accuracy(
            program,
            data_set._replace(samples=_counted_off(data_set.samples, advance)),
            labels=args.labels,
            reference=reference,
            method=args.method,
            target=args.target,
            reference_target=args.reference_target,
            frames=args.frames,
            allow=args.allow,
            carry=dict(carry),
        )
    if args.html:
        write_text(args.html, report.to_html())
    if args.json:
        print_json(report.to_dict())
    else:
        print_text(accuracy_text(report, args.all))
    return 0


def _counted_off(samples: Iterator[Any], advance: Callable[[], None]) -> Iterator[Any]:
    for sample in samples:
        yield sample
        advance()
