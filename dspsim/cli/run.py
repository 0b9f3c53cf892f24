"""`dspsim run`: runs a method on one sample or on a data set."""

import argparse
import os
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dspsim.api.program import Program
from dspsim.cli.common.allow import add_allow_argument, load_allowing, report_allowed
from dspsim.cli.common.data_sets import add_data_set_arguments, chosen_data_set, for_each_sample
from dspsim.cli.common.frames import chosen_carry
from dspsim.cli.common.inputs import add_input_arguments, add_method_arguments, chosen_inputs, load_program
from dspsim.cli.common.output import print_json, print_note, print_table, print_text
from dspsim.cli.common.release import report_release
from dspsim.errors import invalid
from dspsim.formats.files import suffix_of, writing
from dspsim.formats.guard import refuse_if_input
from dspsim.formats.tensors.outputs import check_output_name, named_outputs, write_outputs
from dspsim.program.dtypes import Array, describe
from dspsim.runtime.interpreter import Interpreter
from dspsim.text.words import one_line

if TYPE_CHECKING:
    from dspsim.api.data_sets.attempts import Setup
    from dspsim.formats.tensors.samples import DataSet

_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser)
    add_allow_argument(parser)
    add_input_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="an .npz, .npy, WAV or raw file; for a data set also a folder"
    )
    parser.add_argument("--trace", metavar="FILE", help="save every intermediate result, for `dspsim verify`")
    parser.add_argument("--trace-frame", type=int, metavar="N", help="with --frames, the one to trace, counted from 0")
    add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    interpreter = load_allowing(args, program)
    _check_destinations(args)
    if args.output and suffix_of(args.output) == ".wav":
        if not args.inputs:
            check_output_name(args.output, 1)
        args.frames = args.frames or not args.samples
    if args.trace_frame is not None and not (args.trace and args.frames):
        raise invalid("--trace-frame needs --trace FILE and --frames")
    if data_set := chosen_data_set(args, interpreter.spec):
        return _run_data_set(args, program, interpreter, data_set)
    return _run_one(args, program, interpreter)


def _check_destinations(args: argparse.Namespace) -> None:
    """Before the work, and before one of two files is written."""
    paths = [path for path in (args.output, args.trace) if path is not None]
    places = set()
    for path in paths:
        refuse_if_input(path)
        with writing(path):
            places.add(os.path.normcase(os.path.realpath(path)))
    if len(places) < len(paths):
        raise invalid(f"-o and --trace both name {args.trace}; write them to different files")


def _run_one(args: argparse.Namespace, program: Program, interpreter: Interpreter) -> int:
    spec, target = interpreter.spec, interpreter.target.name
    if args.output is not None:
        check_output_name(args.output, len(spec.outputs))
    inputs = chosen_inputs(args, program)
    if args.trace is None:
        outputs = interpreter.execute_once(inputs.values)
    else:
        from dspsim.api.data_sets.tracing import traced
        from dspsim.formats.device.trace import write_trace

        write_trace(args.trace, trace := traced(interpreter, inputs.values))
        outputs = trace.outputs
    if args.output is not None:
        write_outputs(args.output, outputs, spec.output_specs)
    files, arrays = [path for path in (args.output, args.trace) if path], dict(named_outputs(outputs))
    about = {"method": spec.name, "target": target, **report_release(args, program), **report_allowed(args)}
    if args.json:
        described = [_described(name, array, args.output is None) for name, array in arrays.items()]
        origin = {"origin": inputs.origin, "description": inputs.description}
        print_json({**about, "inputs": origin, "outputs": described, "files": files})
        return 0
    print_text(one_line(f"method {spec.name}, target {target}, inputs: {inputs.description}"))
    print_table(["output", "type", "min", "max", "values"], [_row(name, array) for name, array in arrays.items()])
    if files:
        print_text(f"wrote {one_line(' and '.join(files))}")
    return 0


def _run_data_set(args: argparse.Namespace, program: Program, interpreter: Interpreter, data_set: "DataSet") -> int:
    from dspsim.formats.tensors.results import open_results

    spec, target = interpreter.spec, interpreter.target.name
    setup, notes = _setup(args, program, interpreter, data_set.size), list[str]()
    if args.output is None:
        tally = for_each_sample(args, data_set, setup, lambda number, outputs: None)
    else:
        results = open_results(args.output, data_set, spec.output_specs, notes)
        try:
            tally = for_each_sample(args, data_set, setup, results.add, skip_bad=results.allows_gaps)
        finally:
            results.close()
    files = [args.output] if args.output and tally.finished else []
    if args.trace and tally.finished > (args.trace_frame or 0):
        files.append(args.trace)
    for note in notes:
        print_note(f"dspsim: note: {note}")
    about = {"method": spec.name, "target": target, **report_release(args, program), **report_allowed(args)}
    if args.json:
        print_json({**about, **tally.document(), "files": files} | ({"output_notes": notes} if notes else {}))
    else:
        print_text(f"method {one_line(spec.name)}, target {target}: {tally.summary()}")
        advice = "" if args.output else "; -o saves them"
        print_text(f"wrote {one_line(' and '.join(files))}" if files else f"no results were saved{advice}")
    return tally.exit_status()


def _setup(args: argparse.Namespace, program: Program, interpreter: Interpreter, size: int) -> "Setup":
    carry = chosen_carry(args, interpreter.spec)
    if args.trace is None:
        from dspsim.api.data_sets.run_samples import runner

        return partial(runner, program, args.method, args.target, args.threads, args.frames, args.allow, carry)
    from dspsim.api.data_sets.tracing import tracing_runner
    from dspsim.formats.device.trace import write_trace

    if not args.frames or (args.trace_frame is None and size > 1):
        raise invalid("--trace takes one sample, not a data set; among --frames, choose one with --trace-frame N")
    frame = args.trace_frame or 0
    if not 0 <= frame < size:
        raise invalid(f"there is no frame {frame} to trace: the input has frames 0 to {size - 1}")
    return partial(tracing_runner, interpreter, carry, frame, partial(write_trace, args.trace))


def _extremes(array: Array) -> tuple[Any, Any]:
    if not array.size or array.dtype.kind == "U":
        return None, None
    numbers = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    return numbers.min().item(), numbers.max().item()


def _described(name: str, array: Array, with_values: bool) -> dict[str, Any]:
    low, high = _extremes(array)
    described = {"name": name, "dtype": array.dtype.name, "shape": array.shape, "min": low, "max": high}
    return described | ({"values": array} if with_values else {})


def _row(name: str, array: Array) -> list[str]:
    def shown(value: Any) -> str:
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)

    first = " ".join(map(shown, array.flat[:_SHOWN].tolist()))
    if array.size > _SHOWN:
        first += " ..."
    return [name, describe(array.dtype, array.shape), *map(shown, _extremes(array)), first]
