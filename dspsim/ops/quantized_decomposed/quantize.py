"""From floats to quantized integers. All of these go through memory in order, whatever the dim order."""

from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Quantize
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from dspsim.ops.common.affine import QUANTIZER, check_codes, check_limits, resize_as_input
from dspsim.ops.common.clamping import Limits, emit_clamped
from dspsim.ops.common.moves import computed, converted
from dspsim.ops.common.quantized import float32, inverse
from dspsim.ops.common.terms import Term, number
from dspsim.ops.quantized_decomposed._common import (
    CODE_TYPES,
    REAL_TYPES,
    around_axis,
    by_token,
    for_channels,
    known_parameters,
    quantized_file,
)
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor

_EXACT_ZERO_POINT = 2**23  # up to here, adding it in float32 is inexact only where the result is clamped
_PER_TENSOR = QUANTIZER._replace(upstream=quantized_file("op_quantize"))
_PER_CHANNEL = _PER_TENSOR.with_roles(output_scale="scales", output_zero_point="zero_points")


@op("quantized_decomposed::quantize_per_tensor.out", traits=_PER_TENSOR)
def quantize_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    limits, factor = (quant_min, quant_max), inverse(float32(scale))
    _check(ctx, input, limits, dtype, out)
    if input.dtype == FLOAT64 or dtype == INT32 or abs(zero_point) > _EXACT_ZERO_POINT:
        _quantize_by_terms(ctx, input.raw, number(factor, FLOAT32), number(zero_point, INT64), limits, out.raw)
        return
    source = converted(ctx, input.raw, FLOAT32)
    if ctx.target.release.decomposed_quantize_is_exact:
        source, factor = computed(ctx, _nan_as_zero(Term(source) * factor).clamp(-(2**30), 2**30)), 1.0
    kernel = Quantize(Requantization(Rounding.HALF_EVEN_THEN_ZERO, factor, zero_point))
    emit_clamped(ctx, kernel, [source], out.raw, limits)


@op("quantized_decomposed::quantize_per_tensor.Tensor_out", traits=_PER_TENSOR)
def quantize_per_tensor_by_tensors(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    if known := known_parameters(ctx, scale, zero_point):
        quantize_per_tensor(ctx, input, *known, quant_min, quant_max, dtype, out=out)
    else:
        _quantize_channels(ctx, input, (1, 1, input.size), scale, zero_point, (quant_min, quant_max), dtype, out)


@op("quantized_decomposed::quantize_per_channel.out", traits=_PER_CHANNEL)
def quantize_per_channel(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    shape = around_axis(ctx, input, axis)
    _quantize_channels(ctx, input, shape, scales, zero_points, (quant_min, quant_max), dtype, out)


@op("quantized_decomposed::quantize_per_token.out", traits=_PER_CHANNEL)
def quantize_per_token(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    _quantize_channels(ctx, input, by_token(ctx, input), scales, zero_points, (quant_min, quant_max), dtype, out)


def _check(ctx: KernelRuntimeContext, input: Tensor, limits: Limits, dtype: DType, out: Tensor) -> None:
    ctx.check_dtype(input, REAL_TYPES)
    check_codes(ctx, out, dtype, CODE_TYPES)
    check_limits(ctx, limits, dtype)
    resize_as_input(ctx, input, out, dtype)


def _quantize_channels(
    ctx: KernelRuntimeContext,
    input: Tensor,
    shape: Shape,
    scales: Tensor,
    zero_points: Tensor,
    limits: Limits,
    dtype: DType,
    out: Tensor,
) -> None:
    _check(ctx, input, limits, dtype, out)
    ctx.check_dtype(scales, [FLOAT64])
    ctx.check_dtype(zero_points, [INT64])
    factors = Term(computed(ctx, 1 / Term(for_channels(ctx, scales, shape[1])).to(FLOAT32)))
    zeros = Term(for_channels(ctx, zero_points, shape[1]))
    _quantize_by_terms(ctx, input.raw.reshape(shape), factors, zeros, limits, out.raw.reshape(shape))


def _quantize_by_terms(
    ctx: KernelRuntimeContext, source: Operand, factors: Term, zeros: Term, limits: Limits, out: Operand
) -> None:
    precision = FLOAT64 if source.dtype == FLOAT64 else FLOAT32
    whole = (Term(source).to(precision) * factors.to(precision)).to(FLOAT32).unary("rint")
    if ctx.target.release.decomposed_quantize_is_exact:
        (_nan_as_zero(whole).to(FLOAT64) + zeros.to(FLOAT64)).clamp(*limits).to(INT64).store(ctx, out)
    else:
        (whole + zeros.to(INT32).to(FLOAT32)).to(INT64).clamp(*limits).store(ctx, out)


def _nan_as_zero(values: Term) -> Term:
    return values.where(values.compare("eq", values), 0)
