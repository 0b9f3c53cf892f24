"""A large quantized linear layer beside a register-only loop of the same instructions, in alternating rounds.

Needs a C compiler. The layer's time includes staging its input, requantizing and copying the result.
"""

import argparse
import ctypes
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import alternating, cpu_name

import dspsim
from dspsim.kernels.isa import current_isa

GOAL = 0.8
TURNS = 1_000_000


def linear_layer(folder: Path, side: int) -> dspsim.Method:
    generator = np.random.default_rng(0)
    np.savez(folder / "weights.npz", w=generator.integers(-128, 128, (side, side), np.int8), b=np.zeros(side, np.int32))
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
    print(f"{cpu_name()}, {isa.name}; goal {GOAL:.0%}\n{'side':>5}{'layer GOP/s':>13}{'loop GOP/s':>12}{'share':>7}")
    shares = []
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("register_loop.c"), Path(folder, "loop.so")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        loop = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)((isa.name, ctypes.CDLL(str(library))))
        for side in args.sides:
            x = np.random.default_rng(1).integers(-128, 128, (side, side), np.int8)
            seconds = alternating([partial(linear_layer(Path(folder), side).execute, [x]), partial(loop, TURNS)])
            ours, limit = 2 * side**3 / seconds[0], 2 * loop(TURNS) / seconds[1]
            shares.append(ours / limit)
            print(f"{side:5}{ours / 1e9:13.1f}{limit / 1e9:12.1f}{shares[-1]:7.0%}")
    return min(shares) < GOAL


if __name__ == "__main__":
    sys.exit(main())
