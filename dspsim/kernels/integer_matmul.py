"""The one integer GEMM, on NumPy arrays."""

import numpy as np

from dspsim.formats.dtypes import INT32, Array
from dspsim.kernels.binding import run_once
from dspsim.kernels.operand import Operand
from dspsim.kernels.products import IntegerProduct, as_product, zero_bias


def integer_matmul(a: Array, b: Array, a_zero: int = 0, b_zero: int = 0) -> Array:
    """(a - a_zero) @ (b - b_zero) in wrapping int32, for 8-bit [..., M, K] and [..., K, N] of one batch shape."""
    out = np.empty((*a.shape[:-1], b.shape[-1]), INT32)
    rank = b.ndim
    if b.flags.c_contiguous:
        columns = Operand.of(b, constant=False).permute([*range(rank - 2), rank - 1, rank - 2])
    else:
        columns = Operand.of(b.swapaxes(-1, -2), constant=False)
    operands = as_product(Operand.of(a, constant=False), columns, zero_bias(INT32, b.shape[-1]), Operand.of(out, False))
    run_once(IntegerProduct(None, a_zero, b_zero), *operands)
    return out
