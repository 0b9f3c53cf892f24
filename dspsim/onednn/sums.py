"""Sums of products. `src` is [..., M, K] and `wei` is [..., K, N], of one rank; batch dimensions of 1 broadcast."""

import math
from collections.abc import Callable

import numpy as np

from dspsim.kernels.engine.plan import run_once
from dspsim.kernels.gemm.integer_matmul import integer_matmul
from dspsim.kernels.gemm.products import FloatProduct, as_product, zero_bias
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import FLOAT32, INT8, INT32, UINT8, Array, DType

_EXACT_IN_FLOAT32 = 2**24
_BROADCAST_ELEMENTS = 2**20  # the GEMM copies broadcast operands, so larger ones go to it a slice at a time


def are_bytes(src: Array, wei: Array) -> bool:
    return src.dtype in (UINT8, INT8) and wei.dtype in (UINT8, INT8)


def integer_sums(src: Array, wei: Array, src_zero: int, wei_zero: int) -> Array:
    """In int32, which wraps."""
    return _batched(lambda a, b: integer_matmul(a, b, src_zero, wei_zero), src, wei, INT32)


def float_sums(src: Array, wei: Array, src_zeros: Array, wei_zero: int, alpha: float = 1.0) -> Array:
    """From 0, adds `(alpha * (src - src_zeros[k])) * (wei - wei_zero)` for k ascending, each step in float32.

    `src_zeros` has one entry, or K of them.
    """
    if are_bytes(src, wei) and _never_rounds(src, wei, src_zeros, wei_zero, alpha):
        lowest = int(src_zeros.min())
        sums = integer_sums(src, wei, lowest, wei_zero)
        if src_zeros.size > 1:
            sums -= integer_sums(
                (src_zeros - lowest).astype(UINT8).reshape(*[1] * (wei.ndim - 1), -1), wei, 0, wei_zero
            )
        result = sums.astype(FLOAT32)
        result *= np.float32(alpha)
        result += np.float32(0)  # a sum from 0 is never -0
        return result
    left, right = src.astype(FLOAT32, order="C"), wei.astype(FLOAT32, order="C")
    left -= src_zeros.astype(FLOAT32)
    left *= np.float32(alpha)
    right -= np.float32(wei_zero)
    return _batched(_ordered_matmul, left, right, FLOAT32)


def saturation_error(src: Array, wei: Array, depth: int) -> Array | None:
    """What x86 without VNNI adds to each sum: its `pmaddubsw` adds neighbouring products and saturates in 16 bits.

    None if no pair saturates. The pairs start afresh after each `depth` products.
    """
    if src.dtype not in (UINT8, INT8) or wei.dtype != INT8 or not (src.size and wei.size):
        return None
    left, right = src.astype(INT32), wei.astype(INT32)
    if src.dtype == INT8:
        left += 128  # the instruction's first operand is unsigned
    error = np.zeros((), INT32)
    for start in range(0, src.shape[-1], depth):
        for k in range(start, start + depth - 1, 2):
            pairs = left[..., k, None] * right[..., k, None, :] + left[..., k + 1, None] * right[..., k + 1, None, :]
            error = error + (pairs.clip(-(2**15), 2**15 - 1) - pairs)
    return error if error.any() else None


def _never_rounds(src: Array, wei: Array, src_zeros: Array, wei_zero: int, alpha: float) -> bool:
    """Whether every partial sum is exact in float32, so that the integer GEMM gives the same bits."""
    if not (src.size and wei.size) or abs(math.frexp(alpha)[0]) != 0.5 or not 2**-64 < abs(alpha) < 2**64:
        return False
    low, high = int(src_zeros.min()), int(src_zeros.max())
    src_reach = max(int(src.max()) - low, high - int(src.min()), 1)
    wei_reach = max(int(wei.max()) - wei_zero, wei_zero - int(wei.min()), 1)
    zeros_are_exact = max(-low, high, abs(wei_zero)) <= _EXACT_IN_FLOAT32
    return zeros_are_exact and high - low < 256 and src_reach * wei_reach * src.shape[-1] <= _EXACT_IN_FLOAT32


def _batched(multiply: Callable[[Array, Array], Array], src: Array, wei: Array, dtype: DType) -> Array:
    """Gives `multiply` equal batch shapes and no empty operand."""
    batch = src.shape[:-2] if src.shape[:-2] == wei.shape[:-2] else np.broadcast_shapes(src.shape[:-2], wei.shape[:-2])
    (m, k), n = src.shape[-2:], wei.shape[-1]
    if not (src.size and wei.size):
        return np.zeros((*batch, m, n), dtype)
    if not batch:
        return multiply(src, wei)
    if wei.size == k * n:  # with one set of weights, the batch is only more rows
        return multiply(src.reshape(-1, k), wei.reshape(k, n)).reshape(*batch, m, n)
    if math.prod(batch) * k * (m + n) > src.size + wei.size + _BROADCAST_ELEMENTS:
        result = np.empty((*batch, m, n), dtype)
        for index in range(batch[0]):
            result[index] = _batched(multiply, src[index % len(src)], wei[index % len(wei)], dtype)
        return result
    return multiply(np.broadcast_to(src, (*batch, m, k)), np.broadcast_to(wei, (*batch, k, n)))


def _ordered_matmul(left: Array, right: Array) -> Array:
    result = np.empty((*left.shape[:-1], right.shape[-1]), FLOAT32)
    rows, matrices, out = (Operand.of(array, constant=False) for array in (left, right, result))
    columns = matrices.permute([*range(right.ndim - 2), right.ndim - 1, right.ndim - 2])
    run_once(FloatProduct(), *as_product(rows, columns, zero_bias(FLOAT32, right.shape[-1]), out))
    return result
