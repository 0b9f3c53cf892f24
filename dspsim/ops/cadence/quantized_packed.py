"""Fully connected layers whose weights are packed into 4 or 6 bits."""

import numpy as np

from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.operand import Operand
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.cadence.quantized_matmul import LINEAR, emit_linear, first_zero_point, scaling_by_channel
from dspsim.ops.common.quantized import BYTES, int32
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8, INT16, UINT8, Array
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.targets.target import Label

_GROUP = {4: 2, 6: 4, 8: 1}  # by bits, the weights that fill a whole number of bytes


@op(
    "cadence::quantized_fully_connected_packed.out",
    traits=LINEAR,
    upstream=generic("quantized_fully_connected_packed"),
    label=Label.MODELLED,
)
def quantized_fully_connected_packed(
    ctx: KernelRuntimeContext,
    src: Tensor,
    weight: Tensor,
    bias: Tensor,
    in_dim: int,
    weight_bits: int,
    src_zero_point: int,
    weight_zero_point: Tensor | None,
    out_multiplier: Tensor,
    out_shift: Tensor,
    out_zero_point: int,
    offset: Tensor | None = None,
    *,
    out: Tensor,
) -> None:
    ctx.check_dtype(src, (*BYTES, INT16))
    ctx.check_dtype(weight, [INT8])
    ctx.check_rank(weight, 2)
    ctx.check(weight_bits in _GROUP, f"weight_bits must be 4, 6 or 8, found {weight_bits}")
    ctx.check(src.shape[-1:] == (in_dim,), f"the last dimension of src, {src}, must be in_dim, {in_dim}")
    if in_dim % _GROUP[weight_bits] or 8 * weight.shape[1] != in_dim * weight_bits:
        ctx.fail(f"a row of weight, {weight}, must be exactly {in_dim} values of {weight_bits} bits")
    if {out_multiplier.size, out_shift.size} not in ({1}, {weight.shape[0]}):
        found = f"{out_multiplier} and {out_shift}"
        ctx.fail(f"out_multiplier and out_shift must both have 1 or {weight.shape[0]} element(s), found {found}")
    requantization = scaling_by_channel(ctx, out_multiplier, out_shift, out_zero_point, weight.shape[0])
    kernel = IntegerProduct(requantization, int32(src_zero_point), first_zero_point(ctx, weight_zero_point))
    emit_linear(ctx, kernel, src, _unpacked_once(ctx, weight.raw, weight_bits), bias, out)


def _unpacked_once(ctx: KernelRuntimeContext, packed: Operand, bits: int) -> Operand:
    """A constant keeps its unpacked form, so that all plans and methods share what the GEMM makes of it."""
    if bits == 8:
        return packed
    kept = packed.storage.derived if packed.constant else {}
    key = ("unpacked", bits, packed[1:])
    if key not in kept:
        kept[key] = Operand.of(_unpacked(ctx.read(packed).view(UINT8), bits))
    unpacked: Operand = kept[key]
    return unpacked


def _unpacked(rows: Array, bits: int) -> Array:
    """A row begins with nibbles: the low ones belong to its first half, and the high ones to its second.

    With 6 bits, each further byte has the top two bits of four weights, one from each quarter of the row.
    The values are stored with half their range added.
    """
    half = rows.shape[1] * 4 // bits
    values = np.hstack([rows[:, :half] & 15, rows[:, :half] >> 4])
    if bits == 6:
        values |= np.hstack([(rows[:, half:] >> shift & 3) << 4 for shift in (0, 2, 4, 6)])
    return values.view(INT8) - np.int8(1 << bits - 1)
