"""The arithmetic of oneDNN v3.0's references, on arrays that have been checked. Every step rounds to float32.

Callers turn NumPy's floating-point warnings off: infinities and NaNs are results like any other.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dspsim.onednn.conversion import BENCHDNN, OPENCL, REORDER, convert
from dspsim.onednn.eltwise import binary, eltwise
from dspsim.onednn.post_ops import SUM, PostOp
from dspsim.onednn.sums import are_bytes, float_sums, integer_sums
from dspsim.program.dtypes import FLOAT32, INT8, INT32, INT64, Array, DType

Chain = Sequence[tuple[PostOp, Array | None]]  # each post-op with its operand; a sum's is the old dst

_ZERO, _ONE = np.zeros(1, INT32), np.ones(1, FLOAT32)
_KERNEL_RANK = 6
_KERNEL_FLOAT_DSTS = {
    "float32": ("float32",),
    "float16": ("float16", "int8", "uint8"),
    "bfloat16": ("bfloat16", "float32"),
}


class Quantization(NamedTuple):
    """float32 scales and int32 zero points, each None where the problem has none. The names are the roles'."""

    src_scales: Array | None = None
    wei_scales: Array | None = None
    dst_scales: Array | None = None
    src_zp: Array | None = None
    wei_zp: Array | None = None
    dst_zp: Array | None = None

    @classmethod
    def among(cls, arrays: dict[str, Array]) -> "Quantization":
        return cls(*map(arrays.get, cls._fields))

    @property
    def has_scales(self) -> bool:
        return any(table is not None for table in (self.src_scales, self.wei_scales, self.dst_scales))

    @property
    def zero_points(self) -> list[Array]:
        return [table for table in (self.src_zp, self.wei_zp, self.dst_zp) if table is not None]


def reorder(src: Array, dtype: DType, tables: Quantization, old: Array | None, beta: float, rescale: float) -> Array:
    """tests/benchdnn/reorder/ref_reorder.cpp. `old` is the old dst, if there is a sum."""
    dst_zero = _or(tables.dst_zp, _ZERO).astype(FLOAT32)
    values = src.astype(FLOAT32, order="C")
    values -= _or(tables.src_zp, _ZERO).astype(FLOAT32)
    values *= np.float32(rescale) * _or(tables.src_scales, _ONE)
    values += np.float32(0) if old is None else (old.astype(FLOAT32) - dst_zero) * np.float32(beta)
    values /= _or(tables.dst_scales, _ONE)
    values += dst_zero
    return convert(values, dtype, REORDER)


def compensation(src: Array, tables: Quantization, axes: Sequence[int], rescale: float) -> Array:
    """Minus the sum of the s8 weights, for each index of `axes`.

    Upstream quantizes them afresh for this, in another order and without zero points, and adds them up in float32.
    """
    values = src.astype(FLOAT32)
    values *= _or(tables.src_scales, _ONE) / _or(tables.dst_scales, _ONE)
    values *= np.float32(rescale)
    kept = [src.shape[axis] for axis in axes]
    if not src.size:
        return np.zeros(kept, INT32)
    rows = np.moveaxis(convert(values, INT8, REORDER), axes, range(len(axes))).reshape(math.prod(kept), -1)
    totals = np.cumsum(rows, axis=1, dtype=FLOAT32)[:, -1]  # unlike sum, it adds in order
    return np.reshape((-totals).astype(INT64).astype(INT32), kept)


def kernel_declines(
    src: Array, wei: Array, bias: Array | None, dtype: DType, tables: Quantization, chain: Chain
) -> str:
    """What the OpenCL kernel cannot do in this problem, or "" if it can do it all."""
    if src.ndim > _KERNEL_RANK:
        return f"more than {_KERNEL_RANK} dimensions"
    if any(op.name == SUM and (op.beta or (old is not None and old.dtype != dtype)) for op, old in chain):
        return "a sum with its own zero point or type"
    if any(table.size != 1 for table in tables.zero_points):
        return "zero points by channel"
    if are_bytes(src, wei):
        types_suit = dtype.name != "bfloat16" and (bias is None or bias.dtype == FLOAT32 or bias.dtype.kind in "iu")
    else:
        types_suit = src.dtype == wei.dtype and dtype.name in _KERNEL_FLOAT_DSTS.get(src.dtype.name, ())
        types_suit = types_suit and not tables.zero_points and (bias is None or bias.dtype == FLOAT32)
    return "" if types_suit else "these data types"


def matmul(
    src: Array,
    wei: Array,
    bias: Array | None,
    dtype: DType,
    tables: Quantization,
    chain: Chain,
    reference: str,
    sum_error: Array | None = None,
) -> Array:
    """src/gpu/ocl/ref_matmul.cl; or tests/benchdnn/matmul/ref_matmul.cpp, on request or where that kernel declines.

    `sum_error` is added to the sums, to see what a known fault would give.
    """
    opencl = reference == "ocl" and not kernel_declines(src, wei, bias, dtype, tables, chain)
    is_bare = bias is None and not chain and not tables.has_scales and not tables.zero_points
    src_zeros, wei_zero = _or(tables.src_zp, _ZERO), int(_or(tables.wei_zp, _ZERO)[0])
    if opencl and are_bytes(src, wei):
        sums = integer_sums(src, wei, int(src_zeros[0]), wei_zero)
        if sum_error is not None:
            sums += sum_error
        if is_bare and dtype == INT32:
            return sums
        sums = sums.astype(FLOAT32)
    else:
        sums = float_sums(src, wei, src_zeros, wei_zero)
        if sum_error is not None:
            sums += sum_error.astype(FLOAT32)
    return _finish(sums, bias, dtype, tables, chain, opencl)


def brgemm(
    src: Array,
    wei: Array,
    bias: Array | None,
    dtype: DType,
    tables: Quantization,
    chain: Chain,
    alpha: float,
    beta: float,
    acc: Array | None,
    skip_accumulation: bool,
    sum_error: Array | None = None,
) -> Array:
    """tests/benchdnn/brgemm/ref_brgemm.cpp of v3.0.1. The batches lie side by side along k.

    `acc` is None if it is not read. `sum_error` is as in `matmul`.
    """
    if tables.src_scales is not None and tables.wei_scales is not None:  # applied as one output scale
        tables = tables._replace(src_scales=None, wei_scales=tables.wei_scales * tables.src_scales)
    carried = np.float32(0) if acc is None else acc.astype(FLOAT32) * np.float32(beta)
    if skip_accumulation:
        sums = np.full((src.shape[0], wei.shape[1]), carried, FLOAT32)
    else:
        src_zeros = _or(tables.src_zp, _ZERO)
        if src_zeros.size > 1:
            src_zeros = np.resize(src_zeros, src.shape[1])  # the table restarts with each batch
        sums = float_sums(src, wei, src_zeros, int(_or(tables.wei_zp, _ZERO)[0]), alpha)
        if sum_error is not None:
            sums += sum_error.astype(FLOAT32) * np.float32(alpha)
        sums += carried
    return _finish(sums, bias, dtype, tables, chain, opencl=False)


def _finish(x: Array, bias: Array | None, dtype: DType, tables: Quantization, chain: Chain, opencl: bool) -> Array:
    for scales in (tables.src_scales, tables.wei_scales):
        if scales is not None:
            x *= scales
    if bias is not None:
        x += bias.astype(FLOAT32, copy=False)
    for op, operand in chain:
        if operand is None:
            x = eltwise(op.name, x, op.alpha, op.beta, opencl, dtype)
        elif op.name == SUM:
            x += (operand.astype(FLOAT32) - np.float32(op.beta)) * np.float32(op.alpha)
        else:
            x = binary(op.name, x, operand.astype(FLOAT32, copy=False), opencl)
    if tables.dst_scales is not None:
        x /= tables.dst_scales
    if opencl:
        x += _or(tables.dst_zp, _ZERO).astype(FLOAT32)  # even when 0, which turns -0 into +0
    elif tables.dst_zp is not None:
        x -= (-tables.dst_zp).astype(FLOAT32)  # which keeps -0
    return convert(x, dtype, OPENCL if opencl else BENCHDNN)


def _or(table: Array | None, default: Array) -> Array:
    return default if table is None else table
