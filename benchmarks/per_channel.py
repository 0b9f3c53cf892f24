"""Networks with a scale for each channel beside the same ones per tensor, on one thread, in alternating rounds.

Each MODEL is quantized per tensor. Its twin has the overloads that ExecuTorch 1.6 emits for per-channel weights, with
scales that vary a little. One layer with packed weights is timed beside a plain one too.
Exits with 1 if any ratio of the times is above the goal.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
from tables import print_header, print_row
from timing import alternating

import dspsim
from dspsim.api.program import executable_of
from dspsim.cli.common.inputs import random_inputs
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import MethodSpec, OperatorCall, ProgramSpec, TensorSpec, Value
from dspsim.runtime.traits import Family

GOAL = 1.15
TARGET = "generic@1.6"
WIDTH = 512  # of the packed layer


def constant(array: np.ndarray) -> TensorSpec:
    return TensorSpec(array.dtype, array.shape, (0,), data=np.frombuffer(array.tobytes(), np.uint8))


def by_channel(call: OperatorCall, values: list[Value]) -> OperatorCall:
    """A weighted layer's other overload, whose new arguments are added to `values`. Any other call stays."""
    operator, name = BUILT_IN[call.operator], call.operator.replace(".per_tensor_out", ".out")
    if not operator.traits.is_weighted_layer or name == call.operator or name not in BUILT_IN:
        return call
    named = operator.name_arguments(call.args)
    given = {key: values[index] for key, index in named.items()}
    spread = np.linspace(0.9, 1, given["bias"].shape[0])
    changed: dict[str, Value] = {
        "weight_zero_point": constant(np.int32([given["weight_zero_point"]])),
        "out_multiplier": constant((given["out_multiplier"] * spread).astype(np.int32)),
        "out_shift": constant(np.full(len(spread), given["out_shift"], np.int32)),
    }
    if operator.traits.family is Family.CONVOLUTION:
        changed["bias_scale"] = constant((given["bias_scale"] * spread).astype(np.float32))
    for key, value in changed.items():
        named[key] = len(values)
        values.append(value)
    arguments = [named[p.name] for p in BUILT_IN[name].schema.parameters if p.name in named]
    return OperatorCall(name, (*arguments, call.args[-1]))


def twin(method: MethodSpec) -> tuple[dspsim.Program, int]:
    """With the number of layers that changed."""
    values = list(method.values)
    calls = [by_channel(call, values) if isinstance(call, OperatorCall) else call for call in method.instructions]
    layers = sum(new != old for new, old in zip(calls, method.instructions, strict=True))
    return dspsim.Program(ProgramSpec([method._replace(values=values, instructions=calls)])), layers


def fully_connected(bits: int | None) -> dspsim.Method:
    """One layer with random weights, packed in so many bits or else plain."""
    weight = np.random.default_rng(0).integers(-128, 128, (WIDTH, WIDTH * (bits or 8) // 8))
    call = {
        "op": "cadence::quantized_fully_connected.out",
        "src": "x",
        "weight": {"dtype": "int8", "data": weight.tolist()},
        "bias": {"dtype": "int32", "data": [0] * WIDTH},
        "src_zero_point": 3,
        "weight_zero_point": None,
        "out_multiplier": {"dtype": "int32", "data": [2**30]},
        "out_shift": {"dtype": "int32", "data": [-8]},
        "out_zero_point": 0,
        "out": "y",
    }
    if bits:
        call |= {"op": "cadence::quantized_fully_connected_packed.out", "in_dim": WIDTH, "weight_bits": bits}
    sequence = {"version": 1, "inputs": {"x": f"int8[1, {WIDTH}]"}, "instructions": [call], "outputs": ["y"]}
    return dspsim.load(json.dumps(sequence).encode()).load_method(target=TARGET, threads=1)


def packed_ratios(rounds: int) -> dict[int, float]:
    """By the number of bits: the time of a packed layer over that of a plain one."""
    inputs = [np.ones((1, WIDTH), np.int8)]
    plain, *packed = alternating([partial(fully_connected(bits).execute, inputs) for bits in (None, 4, 6)], rounds)
    return {bits: seconds / plain for bits, seconds in zip((4, 6), packed, strict=True)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL", help="default: those in models/")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    rows, ratios = [], []
    for path in args.models or sorted((Path(__file__).parents[1] / "models").glob("*.pte")):
        program = dspsim.load(path)
        spec = executable_of(program).method()
        varied, layers = twin(spec)
        if layers:
            methods = [each.load_method(spec.name, TARGET, threads=1) for each in (program, varied)]
            times = alternating([partial(method.execute, random_inputs(spec, 0)) for method in methods], args.rounds)
            ratios.append(times[1] / times[0])
            rows.append([path.stem, *(f"{1e3 * seconds:.3f}" for seconds in times), f"{ratios[-1]:.2f}"])
    if not rows:
        parser.error("no model has a layer that is quantized per tensor")
    print_header("Network", "Per tensor, ms", "Per channel, ms", "Ratio")
    for row in rows:
        print_row(*row)
    print()
    for bits, ratio in packed_ratios(args.rounds).items():
        print(f"a layer packed in {bits} bits takes {ratio:.2f} times as long as a plain one")
        ratios.append(ratio)
    print(f"the largest ratio is {max(ratios):.2f}; the goal is at most {GOAL}")
    return int(max(ratios) > GOAL)


if __name__ == "__main__":
    sys.exit(main())
