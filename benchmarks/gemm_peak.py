"""Large quantized layers beside a register-only loop of exact multiply-adds, in alternating rounds.

The goal is for a linear layer with uniform weights. On AVX2 the loop has 16-bit multiplies. Small weights pass it by
taking 8-bit ones, and convolutions by Winograd's method, whose operations are counted as if they were direct.
Needs a C compiler. A layer's time includes staging its input, requantizing and copying the result.
"""

import argparse
import ctypes
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tables import print_header, print_row
from timing import alternating, cpu_name

import dspsim
from dspsim.kernels.isa import current_isa

GOAL = 0.8
TURNS = 1_000_000
DEVIATIONS = (30, 15, 5)  # of normal weights: as trained ones with a scale by channel, then by tensor
CONVOLUTIONS = ((8, 56), (16, 56), (64, 56), (256, 14), (512, 7))  # channels, and the side of the image
SCALING = {"weight_zero_point": -2, "out_multiplier": 2**30, "out_shift": -10, "out_zero_point": 1}


class Layer(NamedTuple):
    name: str
    call: dict[str, Any]  # with the input x, the weights w and the bias b
    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    deviation: int | None = None  # None: uniform weights


def layers(sides: list[int]) -> Iterator[Layer]:
    linear = {"op": "cadence::quantized_linear.per_tensor_out", "src": "x", "src_zero_point": 3}
    for side in sides:
        for deviation in (None, *DEVIATIONS):
            yield Layer(f"Linear, {side} x {side}", linear, (side, side), (side, side), deviation)
    convolution = {"op": "cadence::quantized_conv2d_nhwc.per_tensor_out", "input": "x", "input_zero_point": 3}
    convolution |= {"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "groups": 1}
    convolution |= {"bias_scale": 1e-4, "out_scale": 0.1}
    for channels, side in CONVOLUTIONS:
        name = f"3x3 convolution, {channels} channels of {side} x {side}"
        yield Layer(name, convolution, (1, side, side, channels), (channels, 3, 3, channels), DEVIATIONS[0])


def loaded(folder: Path, layer: Layer) -> dspsim.Method:
    generator, shape = np.random.default_rng(0), layer.weight_shape
    weights = generator.normal(-2, layer.deviation, shape) if layer.deviation else generator.integers(-128, 128, shape)
    weights = weights.round().clip(-128, 127).astype(np.int8)
    np.savez(folder / "weights.npz", w=weights, b=np.zeros(len(weights), np.int32))
    document = {
        "version": 1,
        "inputs": {"x": f"int8{list(layer.input_shape)}"},
        "constants": {name: {"file": "weights.npz"} for name in "wb"},
        "instructions": [layer.call | SCALING | {"weight": "w", "bias": "b", "out": "y"}],
    }
    (folder / "layer.json").write_text(json.dumps(document))
    return dspsim.load(folder / "layer.json").load_method(threads=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[1024])
    args = parser.parse_args()
    isa = current_isa()
    if isa.name == "portable" or (isa.name == "neon" and isa.narrow_dtype is None):
        sys.exit("there is no register-only loop for this kernel path")
    print(f"{cpu_name()}, {isa.name}; goal {GOAL:.0%}\n")
    print_header("Layer", "Weights", "Layer GOP/s", "Loop GOP/s", "Share")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("register_loop.c"), Path(folder, "loop.so")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        loop = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)((isa.name, ctypes.CDLL(str(library))))
        for layer in layers(args.sides):
            x = np.random.default_rng(1).integers(-128, 128, layer.input_shape, np.int8)
            seconds = alternating([partial(loaded(Path(folder), layer).execute, [x]), partial(loop, TURNS)])
            multiplies = x.size // x.shape[-1] * math.prod(layer.weight_shape)
            ours, limit = 2 * multiplies / seconds[0], 2 * loop(TURNS) / seconds[1]
            missed |= layer.deviation is None and ours / limit < GOAL
            weights = f"standard deviation {layer.deviation}" if layer.deviation else "uniform"
            print_row(layer.name, weights, f"{ours / 1e9:.0f}", f"{limit / 1e9:.0f}", f"{ours / limit:.0%}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
