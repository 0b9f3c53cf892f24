"""The options that name a program, a method and its inputs, which most commands share."""

import argparse
import os
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from dspsim import limits
from dspsim.api.program import Program, executable_of, load
from dspsim.errors import Error, invalid
from dspsim.formats.guard import protect
from dspsim.program.dtypes import BOOL, Array, is_floating
from dspsim.program.records import MethodSpec, TensorSpec
from dspsim.runtime.inputs import all_ones, checked_inputs
from dspsim.targets.target import TARGETS


class Inputs(NamedTuple):
    values: list[Any]  # checked and converted
    origin: Literal["files", "bundled", "random", "ones", "none"]
    description: str  # completes "inputs: "
    notes: tuple[str, ...] = ()  # on how the files were read. The description has them too


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=protect, metavar="MODEL", help="a .pte, .bpte, model_pte.h or JSON op sequence")
    parser.add_argument(
        "--data", type=protect, action="append", metavar="FILE", help="a .ptd file with the program's weights"
    )
    parser.add_argument(
        "--etrecord", type=protect, metavar="FILE", help="the export's ETRecord, to show each instruction's source line"
    )
    parser.add_argument(
        "--kernels",
        type=protect,
        action="append",
        metavar="FILE.py",
        help="runs this file, whose dictionary KERNELS has your own NumPy functions by operator name",
    )


def add_method_arguments(parser: argparse.ArgumentParser, threads: bool = True) -> None:
    """MODEL, --data, --method, --target and --threads."""
    add_program_arguments(parser)
    parser.add_argument("--method", metavar="M", help="default: forward, or the only method")
    add_target_argument(parser)
    if threads:
        parser.add_argument("--threads", type=int, metavar="N", help="default: DSPSIM_THREADS, or 1")


def add_target_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        default="generic",
        metavar="T",
        help=f"whose arithmetic to simulate: {', '.join(TARGETS)} (default: generic); an ExecuTorch release and"
        " build traits may follow, as in hifi4@1.6+fma",
    )


def add_input_arguments(parser: argparse.ArgumentParser, seed: int | None = 0) -> None:
    """-i, --test-set and --seed. With no default seed, inputs are random only if one is given."""
    parser.add_argument(
        "-i",
        "--input",
        dest="inputs",
        type=protect,
        action="append",
        default=[],
        metavar="INPUT",
        help="an .npy, raw or text file, once for each input; or an .npz with all of them, or FILE.npz:KEY",
    )
    parser.add_argument("--test-set", type=int, metavar="N", help="which inputs of a .bpte to use (default: 0)")
    meaning = "use random inputs from this seed" if seed is None else f"of random inputs (default: {seed})"
    parser.add_argument("--seed", type=int, default=seed, metavar="N", help=meaning)


def load_program(args: argparse.Namespace) -> Program:
    if not args.kernels:
        return load(args.model, data=args.data, etrecord=args.etrecord)
    from dspsim.cli.common.kernels import kernels_in, note_unused_kernels

    program = load(args.model, data=args.data, etrecord=args.etrecord, kernels=kernels_in(args.kernels))
    note_unused_kernels(program)
    return program


def chosen_method(args: argparse.Namespace, program: Program) -> MethodSpec:
    return executable_of(program).method(args.method)


def chosen_inputs(
    args: argparse.Namespace, program: Program, fallback: Literal["random", "ones"] | None = "random"
) -> Inputs:
    """Those of -i, or else a .bpte's own, or else the fallback. With no fallback, the origin is then "none"."""
    spec = chosen_method(args, program)
    specs = spec.input_specs
    if args.inputs and args.test_set is not None:
        raise invalid("give either -i or --test-set, not both")
    if args.inputs:
        return _from_files(args.inputs, spec)
    test_sets = executable_of(program).test_sets(spec)
    if test_sets or args.test_set is not None:
        number = args.test_set or 0
        if not 0 <= number < len(test_sets):
            raise invalid(f"there is no test set {number}: {args.model} has {len(test_sets)} for {spec.name!r}")
        others = f" (of 0 to {len(test_sets) - 1})" if len(test_sets) > 1 else ""
        return Inputs(checked_inputs(spec, test_sets[number].inputs), "bundled", f"bundled test set {number}{others}")
    if fallback is None:
        return Inputs([], "none", "none")
    if not any(isinstance(value, TensorSpec) for value in specs):
        return Inputs(specs, "none", "none")
    limits.ARENA_BYTES.check(sum(s.nbytes for s in specs if isinstance(s, TensorSpec)), "the inputs")
    if fallback == "ones":
        return Inputs(all_ones(spec), "ones", "all ones")
    return Inputs(random_inputs(spec, args.seed), "random", f"random, seed {args.seed} (give your own with -i)")


def _from_files(paths: list[str], spec: MethodSpec) -> Inputs:
    from dspsim.formats.tensors.reading import read_tensors

    if folder := next(filter(os.path.isdir, paths), None):
        raise invalid(f"{folder} is a folder; give one sample, since only run, diff, verify and check take data sets")
    names, notes = ", ".join(paths), set[str]()
    values = read_tensors(paths, spec.input_specs, "input", spec.name, spec.input_names, notes)
    description = names + "".join(f" ({note})" for note in sorted(notes))
    try:
        return Inputs(checked_inputs(spec, values), "files", description, tuple(sorted(notes)))
    except Error as error:
        message = f"{names}: {error.message}"
        if any(map(_looks_stacked, values, spec.input_specs)):
            message += "; if its first axis counts samples, use --samples with run, diff, verify or check"
        raise Error(error.code, message) from None


def _looks_stacked(value: Any, spec: Any) -> bool:
    return isinstance(spec, TensorSpec) and value.ndim > 0 and len(value) > 1 and value[0].size == prod(spec.shape)


def random_inputs(spec: MethodSpec, seed: int) -> list[Any]:
    """The same on every host and with every NumPy, whose own generators promise neither."""
    from random import Random

    generator = Random(seed)

    def bits(count: int) -> Array:
        step = 1 << 20
        chunks = [generator.randbytes(2 * min(step, count - start)) for start in range(0, count, step)]
        return np.frombuffer(b"".join(chunks), "<u2")

    def tensor(spec: TensorSpec) -> Array:
        count = prod(spec.shape)
        if is_floating(spec.dtype):  # a sum of three uniform numbers: bell-shaped, with variance 1, within ±3
            values = sum(bits(count).astype(np.float32) for _ in range(3)) / np.float32(32768) - np.float32(3)
        else:  # wide integers are mostly indices, which 0 and 1 keep in range
            values = bits(count) & 1 if spec.dtype == BOOL or spec.dtype.itemsize > 2 else bits(count)
        return np.asarray(values).astype(spec.dtype).reshape(spec.shape)

    return [tensor(value) if isinstance(value, TensorSpec) else value for value in spec.input_specs]
