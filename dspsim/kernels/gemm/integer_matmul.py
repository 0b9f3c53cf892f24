"""The one integer GEMM, on NumPy arrays."""

from functools import lru_cache

import numpy as np

from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.gemm.products import IntegerProduct, as_product, zero_bias
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import INT32, Array

_SMALL_BYTES = 2 << 20  # up to here, copying through a kept plan's buffers takes less time than planning


def integer_matmul(a: Array, b: Array, a_zero: int = 0, b_zero: int = 0) -> Array:
    """(a - a_zero) @ (b - b_zero) in wrapping int32, for 8-bit [..., M, K] and [..., K, N] of one batch shape."""
    out = np.empty((*a.shape[:-1], b.shape[-1]), INT32)
    if a.nbytes + b.nbytes + out.nbytes > _SMALL_BYTES:
        _bound(a, b, out, a_zero, b_zero).run()
        return out
    idle = _idle_plans(current_isa().name, a.dtype, a.shape, b.dtype, b.shape, a_zero, b_zero)
    try:
        calls, left, right, sums = idle.pop()  # taken off the list, so that no other thread uses its buffers
    except IndexError:
        left, right, sums = np.empty(a.shape, a.dtype), np.empty(b.shape, b.dtype), np.empty_like(out)
        calls = _bound(left, right, sums, a_zero, b_zero)
    left[...], right[...] = a, b
    calls.run()
    out[...] = sums
    idle.append((calls, left, right, sums))
    return out


@lru_cache(maxsize=8)
def _idle_plans(*key: object) -> list[tuple[BoundCalls, Array, Array, Array]]:
    return []


def _bound(a: Array, b: Array, out: Array, a_zero: int, b_zero: int) -> BoundCalls:
    rank = b.ndim
    if b.flags.c_contiguous:
        columns = Operand.of(b, constant=False).permute([*range(rank - 2), rank - 1, rank - 2])
    else:
        columns = Operand.of(b.swapaxes(-1, -2), constant=False)
    rows, bias = Operand.of(a, constant=False), zero_bias(INT32, b.shape[-1])
    inputs, outputs = as_product(rows, columns, bias, Operand.of(out, constant=False))
    return BoundCalls(with_layout_copies(Call(IntegerProduct(None, a_zero, b_zero), tuple(inputs), tuple(outputs))))
