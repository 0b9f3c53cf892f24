"""`dspsim run`: runs a method on one sample or on a data set."""

import argparse
import os
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dspsim.api.program import Program
from dspsim.cli._data_sets import add_data_set_arguments, chosen_data_set, for_each_sample
from dspsim.cli._inputs import (
    add_input_arguments,
    add_method_arguments,
    chosen_inputs,
    load_method,
    load_program,
    output_specs,
)
from dspsim.cli._output import one_line, print_json, print_table, print_text
from dspsim.errors import invalid
from dspsim.formats.tensors.outputs import check_output_name, named_outputs, write_outputs
from dspsim.program.dtypes import Array, describe
from dspsim.runtime.method import Method
from dspsim.runtime.walk import snapshot

if TYPE_CHECKING:
    from dspsim.formats.tensors.samples import DataSet

_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_method_arguments(parser)
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="an .npz, .npy or raw file; for a data set also a folder")
    parser.add_argument("--trace", metavar="FILE", help="save every intermediate result, for `dspsim verify`")
    add_data_set_arguments(parser)


def run(args: argparse.Namespace) -> int:
    program = load_program(args)
    method = load_method(args, program)
    _check_destinations(args)
    data_set = chosen_data_set(args, method._spec)
    return _run_one(args, program, method) if data_set is None else _run_data_set(args, program, method, data_set)


def _check_destinations(args: argparse.Namespace) -> None:
    taken = {os.path.realpath(path) for path in (args.model, *args.inputs, *(args.data or ()))}
    for path in (path for path in (args.output, args.trace) if path is not None):
        if os.path.realpath(path) in taken and (os.path.isfile(path) or os.path.isdir(path) or path == args.output):
            raise invalid(f"{path} is already one of this command's files; write to another")
        taken.add(os.path.realpath(path))


def _run_one(args: argparse.Namespace, program: Program, method: Method) -> int:
    if args.output is not None:
        check_output_name(args.output, len(method.outputs))
    inputs = chosen_inputs(args, program)
    if args.trace is None:
        outputs = method.execute(inputs.values)
    else:
        from dspsim.formats.device.trace import Trace, TraceEntry, write_trace

        steps = [TraceEntry(*step) for step in method.trace(inputs.values)]
        outputs = snapshot(method._machine.outputs())
        write_trace(args.trace, Trace(method.target, method.name, inputs.values, outputs, steps))
    if args.output is not None:
        write_outputs(args.output, outputs, output_specs(method._spec))
    files, arrays = [path for path in (args.output, args.trace) if path], dict(named_outputs(outputs))
    if args.json:
        described = [_described(name, array, args.output is None) for name, array in arrays.items()]
        origin = {"origin": inputs.origin, "description": inputs.description}
        print_json(
            {"method": method.name, "target": method.target, "inputs": origin, "outputs": described, "files": files}
        )
        return 0
    print_text(f"method {one_line(method.name)}, target {method.target}, inputs: {inputs.description}")
    print_table(["output", "type", "min", "max", "values"], [_row(name, array) for name, array in arrays.items()])
    if files:
        print_text(f"wrote {' and '.join(files)}")
    return 0


def _run_data_set(args: argparse.Namespace, program: Program, method: Method, data_set: "DataSet") -> int:
    from dspsim.api.data_sets.run_samples import runner
    from dspsim.formats.tensors.results import open_results

    if args.trace is not None:
        raise invalid("--trace takes one sample, not a data set")
    setup = partial(runner, program, args.method, args.target, args.threads, args.frames)
    if args.output is None:
        tally = for_each_sample(args, data_set, setup, lambda number, outputs: None)
    else:
        results = open_results(args.output, data_set, output_specs(method._spec))
        try:
            tally = for_each_sample(args, data_set, setup, results.add, skip_bad=results.allows_gaps)
        finally:
            results.close()
    files = [args.output] if args.output and tally.finished else []
    if args.json:
        print_json({"method": method.name, "target": method.target, **tally.document(), "files": files})
    else:
        print_text(f"method {one_line(method.name)}, target {method.target}: {tally.summary()}")
        print_text(f"wrote {args.output}" if files else "no results were saved" + "; -o saves them" * (not args.output))
    return tally.exit_status()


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

    first = " ".join(map(shown, array.flat[:_SHOWN].tolist())) + " ..." * (array.size > _SHOWN)
    return [name, describe(array.dtype, array.shape), *map(shown, _extremes(array)), first]
