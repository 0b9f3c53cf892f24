"""A large quantized linear layer beside a register-only loop of exact multiply-adds, in alternating rounds.

The goal is for uniform weights. On AVX2 the loop has 16-bit multiplies, and small weights, which take 8-bit
ones, pass it.
Needs a C compiler. The layer's time includes staging its input, requantizing and copying the result.
"""

import argparse
import ctypes
import json
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from tables import print_header, print_row
from timing import alternating, cpu_name

import dspsim
from dspsim.kernels.isa import current_isa

GOAL = 0.8
TURNS = 1_000_000
DEVIATIONS = (30, 15, 5)  # of normal weights: as trained ones with a scale by channel, then by tensor


def linear_layer(folder: Path, side: int, deviation: int | None) -> dspsim.Method:
    generator, shape = np.random.default_rng(0), (side, side)
    weights = generator.normal(-2, deviation, shape) if deviation else generator.integers(-128, 128, shape)
    np.savez(folder / "weights.npz", w=weights.round().clip(-128, 127).astype(np.int8), b=np.zeros(side, np.int32))
    layer = {"op": "cadence::quantized_linear.per_tensor_out", "src": "x", "weight": "w", "bias": "b", "out": "y"}
    layer |= {
        "src_zero_point": 3,
        "weight_zero_point": -2,
        "out_multiplier": 2**30,
        "out_shift": -10,
        "out_zero_point": 1,
    }
    document = {"version": 1, "inputs": {"x": f"int8[{side}, {side}]"}, "instructions": [layer]}
    document["constants"] = {name: {"file": "weights.npz"} for name in "wb"}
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
    print_header("Weights", "Side", "Layer GOP/s", "Loop GOP/s", "Share")
    shares = []
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("register_loop.c"), Path(folder, "loop.so")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        loop = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)((isa.name, ctypes.CDLL(str(library))))
        for side, deviation in product(args.sides, (None, *DEVIATIONS)):
            x = np.random.default_rng(1).integers(-128, 128, (side, side), np.int8)
            seconds = alternating(
                [partial(linear_layer(Path(folder), side, deviation).execute, [x]), partial(loop, TURNS)]
            )
            ours, limit = 2 * side**3 / seconds[0], 2 * loop(TURNS) / seconds[1]
            shares.append(ours / limit)
            name = f"standard deviation {deviation}" if deviation else "uniform"
            print_row(name, side, f"{ours / 1e9:.0f}", f"{limit / 1e9:.0f}", f"{shares[-1]:.0%}")
    return min(shares) < GOAL


if __name__ == "__main__":
    sys.exit(main())
