"""u8 by s8 matmul on one thread: dspsim beside oneDNN's `dnnl_gemm_u8s8s32`, in alternating rounds.

Needs the library (Debian: libdnnl-dev). Both sides pack the weights in every call, and dspsim also checks its
arguments and allocates its result. Exits with 1 if dspsim's sums are wrong or its speed is short of the goal.
"""

import argparse
import ctypes
import ctypes.util
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", DSPSIM_THREADS="1")  # read as the libraries load

import numpy as np
from tables import print_header, print_row
from timing import alternating, cpu_name

from dspsim import onednn

GOAL_WITH_VNNI, GOAL_WITHOUT = 0.7, 0.45


def library_gemm(library: ctypes.CDLL, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Callable[[], int]:
    char, dim, real, pointer = ctypes.c_char, ctypes.c_int64, ctypes.c_float, ctypes.c_void_p
    gemm = library.dnnl_gemm_u8s8s32
    left, right = [pointer, dim, ctypes.c_uint8], [pointer, dim, ctypes.c_int8]
    gemm.argtypes = [*[char] * 3, *[dim] * 3, real, *left, *right, real, pointer, dim, pointer]
    (m, k), n, offset = a.shape, b.shape[1], (ctypes.c_int32 * 1)()
    return partial(
        gemm, b"N", b"N", b"F", m, n, k, 1, a.ctypes.data, k, 0, b.ctypes.data, n, 0, 0, c.ctypes.data, n, offset
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[256, 512, 768, 1024])
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    name = ctypes.util.find_library("dnnl")
    if name is None:
        sys.exit("oneDNN's library was not found; install libdnnl-dev")
    library = ctypes.CDLL(name)
    library.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
    cpu, has_vnni = cpu_name(), "_vnni" in Path("/proc/cpuinfo").read_text()
    goal = GOAL_WITH_VNNI if has_vnni else GOAL_WITHOUT
    version = ".".join(map(str, library.dnnl_version()[:3]))
    print(f"{cpu}, {'with' if has_vnni else 'no'} VNNI; oneDNN {version}; medians of {args.rounds} rounds; goal {goal}")
    print()
    print_header("Side", "dspsim, GOP/s", "oneDNN, GOP/s", "Ratio", "Wrong in dspsim", "Wrong in oneDNN")

    status, generator = 0, np.random.default_rng(0)
    for side in args.sides:
        a, b = generator.integers(0, 256, (side, side), np.uint8), generator.integers(-128, 128, (side, side), np.int8)
        c = np.zeros((side, side), np.int32)
        ours, theirs = partial(onednn.matmul, a, b), library_gemm(library, a, b, c)
        if theirs() != 0:
            sys.exit("dnnl_gemm_u8s8s32 failed")
        exact = a.astype(np.float64) @ b.astype(np.float64)
        wrong = [float(np.mean(result != exact)) for result in (ours(), c)]
        speeds = [2 * side**3 / seconds / 1e9 for seconds in alternating([ours, theirs], args.rounds)]
        ratio = speeds[0] / speeds[1]
        print_row(side, *(f"{speed:.0f}" for speed in speeds), f"{ratio:.2f}", *(f"{share:.1%}" for share in wrong))
        status |= wrong[0] > 0 or ratio < goal
    return status


if __name__ == "__main__":
    sys.exit(main())
