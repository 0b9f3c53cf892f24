"""Sums, products and quotients of two quantized tensors. All go through memory in order, whatever the dim order."""

from math import isfinite

import numpy as np

from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import IntegerCombine, Quantize, every_byte
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from dspsim.ops.common.affine import resize_as_input
from dspsim.ops.common.arguments import check_shape
from dspsim.ops.common.clamping import emit_clamped
from dspsim.ops.common.moves import computed
from dspsim.ops.common.quantized import check_float_sum_zero_points, float32, int32
from dspsim.ops.common.terms import Term
from dspsim.ops.cortex_m._common import (
    check_int8,
    check_int32,
    cortex_m_file,
    counts_as_channels_last,
    requantizer,
    unresized,
)
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT8, INT16, INT32, INT64, Array
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits, Values

_HEADROOM = 20  # bits by which each addend is shifted left before it is rescaled
_ROLES = Roles(
    "self",
    input_zero_point="self_zero_point",
    other="other",
    other_zero_point="other_zero_point",
    output_zero_point="output_zero_point",
)
_IN_FLOAT = Traits(Family.ELEMENTWISE, roles=_ROLES, values=Values.QUANTIZED)
_IN_INTEGERS = _IN_FLOAT.with_roles(multiplier="output_multiplier", shift="output_shift")._replace(notes_dim_order=True)


@op("cortex_m::quantized_add.out", traits=_IN_INTEGERS, upstream=cortex_m_file("quantized_add"))
def quantized_add(
    ctx: KernelRuntimeContext,
    self: Tensor,
    self_zero_point: int,
    self_multiplier: int,
    self_shift: int,
    other: Tensor,
    other_zero_point: int,
    other_multiplier: int,
    other_shift: int,
    output_zero_point: int,
    output_multiplier: int,
    output_shift: int,
    activation_min: int = -128,
    activation_max: int = 127,
    *,
    out: Tensor,
) -> None:
    check_int32(ctx, self_multiplier=self_multiplier, other_multiplier=other_multiplier)
    check_int32(ctx, output_multiplier=output_multiplier)
    inputs, result = _operands(ctx, self, other, out)
    if not ctx.target.release.cortex_m_add_is_sound:
        cause = "this release passes CMSIS-NN the element count as a limit, and always writes 127 bytes of -128"
        ctx.meet_defect("broken-add", f"{cause}; use ExecuTorch 1.1 or later")
    x = _addends(ctx, self_zero_point, self_multiplier, self_shift)
    y = _addends(ctx, other_zero_point, other_multiplier, other_shift)
    last_step = requantizer(ctx, output_multiplier, output_shift, output_zero_point, lambda: _largest(x) + _largest(y))
    limits = int32(activation_min), int32(activation_max)
    emit_clamped(ctx, IntegerCombine(last_step, np.stack([x, y]), multiply=False), inputs, result, limits)


@op("cortex_m::quantized_mul.out", traits=_IN_INTEGERS, upstream=cortex_m_file("quantized_mul"))
def quantized_mul(
    ctx: KernelRuntimeContext,
    self: Tensor,
    self_zero_point: int,
    other: Tensor,
    other_zero_point: int,
    output_zero_point: int,
    output_multiplier: int,
    output_shift: int,
    *,
    out: Tensor,
) -> None:
    check_int32(ctx, output_multiplier=output_multiplier)
    inputs, result = _operands(ctx, self, other, out)
    x, y = _centred(self_zero_point), _centred(other_zero_point)
    last_step = requantizer(ctx, output_multiplier, output_shift, output_zero_point, lambda: _largest(x) * _largest(y))
    ctx.emit(IntegerCombine(last_step, np.stack([x, y]).astype(INT32), multiply=True), inputs, [result])


@op(
    "cortex_m::quantized_div.out",
    traits=_IN_FLOAT,  # its output_scale is a factor, and not the size of a step
    upstream=cortex_m_file("quantized_div"),
)
def quantized_div(
    ctx: KernelRuntimeContext,
    self: Tensor,
    self_zero_point: int,
    other: Tensor,
    other_zero_point: int,
    output_zero_point: int,
    output_scale: float,
    *,
    out: Tensor,
) -> None:
    """A divisor of zero gives the zero point."""
    ctx.check_dtype(self, [INT8, INT16])
    for tensor in (other, out):
        ctx.check_dtype(tensor, [self.dtype])
        check_shape(ctx, tensor, self.shape)
    ctx.check(isfinite(float32(output_scale)), f"output_scale must be a finite float32, found {output_scale}")
    check_float_sum_zero_points(ctx, int32(output_zero_point))
    resize_as_input(ctx, self, out, self.dtype)
    x = (Term(self.raw).to(INT32) - self_zero_point).to(FLOAT32)
    y = (Term(other.raw).to(INT32) - other_zero_point).to(FLOAT32)
    quotients = computed(ctx, (x / y).where(y.compare("ne", 0), 0))
    last_step = Requantization(Rounding.HALF_AWAY_THEN_ZERO, float32(output_scale), int32(output_zero_point))
    ctx.emit(Quantize(last_step), [quotients], [out.raw])


def _operands(ctx: KernelRuntimeContext, x: Tensor, y: Tensor, out: Tensor) -> tuple[list[Operand], Operand]:
    """The shapes are equal, or one is [1, channels, 1, 1] and is repeated as if the other were channels-last."""
    check_int8(ctx, x, y, out)
    small, large = (x, y) if x.size < y.size else (y, x)
    if not out.declared:
        resize_as_input(ctx, large, out, INT8)
    if not (large.rank == 4 and small.shape == (1, large.shape[1], 1, 1) and small.size):
        cause = f"self, {x}, and other, {y}, must have one shape, unless one is [1, channels, 1, 1]"
        ctx.check(x.shape == y.shape, cause)
        check_shape(ctx, out, x.shape)
        if len({_moving_dims(tensor) for tensor in (x, y, out)}) > 1:
            ctx.note_oddity(
                "dim-order-ignored", "the dim orders differ, but the elements are paired as they lie in memory"
            )
        return [x.raw, y.raw], out.raw
    if not (counts_as_channels_last(large) and counts_as_channels_last(out)):
        cause = f"{ctx.name(small)} is repeated as if {ctx.name(large)} and out were channels-last, and they are not"
        ctx.note_oddity("dim-order-ignored", cause)
    shape = large.size // small.size, small.size
    inputs = [tensor.raw.reshape((tensor.size // small.size, small.size)).broadcast_to(shape) for tensor in (x, y)]
    return inputs, unresized(ctx, out, shape)


def _moving_dims(tensor: Tensor) -> Shape:
    """The dim order, without the dimensions of size 1."""
    return tuple([dim for dim in tensor.dim_order if tensor.shape[dim] > 1])


def _centred(zero_point: int) -> Array:
    return every_byte(INT8).astype(INT64) - int32(zero_point)


def _largest(values: Array) -> int:
    return int(abs(values.astype(INT64)).max())


def _addends(ctx: KernelRuntimeContext, zero_point: int, multiplier: int, shift: int) -> Array:
    """What each byte adds to the sum."""
    shifted = _centred(zero_point) << _HEADROOM
    kernel = Quantize(requantizer(ctx, multiplier, shift, 0, lambda: _largest(shifted)))
    return evaluate(Call(kernel, (Operand.of(shifted.astype(INT32)),), (Operand.temporary(INT32, (256,)),)))[0].array()
