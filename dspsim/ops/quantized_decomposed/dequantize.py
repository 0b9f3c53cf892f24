"""From quantized integers to floats."""

from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Dequantize
from dspsim.ops.common.affine import DEQUANTIZER, check_codes, resize_as_input
from dspsim.ops.common.clamping import Limits
from dspsim.ops.common.moves import computed, resolved, store
from dspsim.ops.common.quantized import float32, int32
from dspsim.ops.common.terms import Term
from dspsim.ops.quantized_decomposed._common import (
    CODE_TYPES,
    REAL_TYPES,
    around_axis,
    by_token,
    for_channels,
    known_parameters,
    quantized_file,
    split_at,
)
from dspsim.ops.registry import op
from dspsim.program import dim_order
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT8, INT32, INT64, DType
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor

_PER_TENSOR = DEQUANTIZER._replace(upstream=quantized_file("op_dequantize"))
_PER_CHANNEL = _PER_TENSOR.with_roles(input_scale="scales", input_zero_point="zero_points")


@op("quantized_decomposed::dequantize_per_tensor.out", traits=_PER_TENSOR)
def dequantize_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    out_dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    _check(ctx, input, (quant_min, quant_max), dtype, out_dtype, out)
    reals = out.raw if out.dtype == FLOAT32 else Operand.temporary(FLOAT32, out.shape)
    ctx.emit(Dequantize(float32(scale), int32(zero_point)), [input.raw], [reals])
    if out.dtype != FLOAT32:
        store(ctx, reals, out.raw)


@op("quantized_decomposed::dequantize_per_tensor.Tensor_out", traits=_PER_TENSOR)
def dequantize_per_tensor_by_tensors(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    out_dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    if known := known_parameters(ctx, scale, zero_point):
        return dequantize_per_tensor(ctx, input, *known, quant_min, quant_max, dtype, out_dtype, out=out)
    _check(ctx, input, (quant_min, quant_max), dtype, out_dtype, out)
    _dequantize_channels(ctx, input, (1, 1, input.size), scale, zero_point, out)


@op("quantized_decomposed::dequantize_per_channel.out", traits=_PER_CHANNEL)
def dequantize_per_channel(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    out_dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    limits, shape = (quant_min, quant_max), around_axis(ctx, input, axis)
    _check(ctx, input, limits, dtype, out_dtype, out)
    _check_parameters(ctx, scales, zero_points)
    if dim_order.is_contiguous(input.dim_order):
        has_own_loop = _checked_int8_loop(ctx, input, zero_points, limits, out_dtype, out)
        casts_first = input.rank == 1 and not has_own_loop
        return _dequantize_channels(ctx, input, shape, scales, zero_points, out, casts_first)
    if not input.view.contiguous:
        if not ctx.target.release.per_channel_dequantize_is_sound:
            cause = (
                f"upstream's kernel misreads an input in dim order {list(input.dim_order)}, and may leave its memory"
            )
            ctx.meet_defect("per-channel-dim-order", f"{cause}; keep the tensor contiguous, or use ExecuTorch 1.6")
        shape = split_at([input.shape[dim] for dim in input.dim_order], input.dim_order.index(axis % input.rank))
    _dequantize_channels(ctx, input, shape, scales, zero_points, out)


@op("quantized_decomposed::dequantize_per_token.out", traits=_PER_CHANNEL)
def dequantize_per_token(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    output_dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    limits, shape = (quant_min, quant_max), by_token(ctx, input)
    _check(ctx, input, limits, dtype, output_dtype, out)
    _check_parameters(ctx, scales, zero_points)
    _checked_int8_loop(ctx, input, zero_points, limits, output_dtype, out)
    _dequantize_channels(ctx, input, shape, scales, zero_points, out)


def _check(
    ctx: KernelRuntimeContext, input: Tensor, limits: Limits, dtype: DType, out_dtype: DType | None, out: Tensor
) -> None:
    check_codes(ctx, input, dtype, CODE_TYPES)
    ctx.check(limits[0] <= limits[1], f"quant_min, {limits[0]}, must not exceed quant_max, {limits[1]}")
    resize_as_input(ctx, input, out, FLOAT32 if out_dtype is None else out_dtype)
    ctx.check_dtype(out, REAL_TYPES)
    if out_dtype is not None:
        ctx.check_dtype(out, [out_dtype])


def _check_parameters(ctx: KernelRuntimeContext, scales: Tensor, zero_points: Tensor | None) -> None:
    ctx.check_dtype(scales, [FLOAT32, FLOAT64])
    if zero_points is None:
        return
    ctx.check_dtype(zero_points, [INT64, INT32])
    if zero_points.dtype == INT32 and not ctx.target.release.per_channel_dequantize_is_sound:
        ctx.meet_defect(
            "int32-zero-points", "upstream's kernel reads int32 zero_points as int64, and so past their end"
        )


def _checked_int8_loop(
    ctx: KernelRuntimeContext,
    input: Tensor,
    zero_points: Tensor | None,
    limits: Limits,
    out_dtype: DType | None,
    out: Tensor,
) -> bool:
    """Whether upstream takes its loop from int8 to float32, which alone checks the zero points."""
    if input.dtype != INT8 or not (out_dtype is None or out_dtype == FLOAT32):
        return False
    ctx.check_dtype(out, [FLOAT32])
    low, high = limits
    if not input.size:
        return True
    if zero_points is None or zero_points.raw.constant:
        values = [0] if zero_points is None else ctx.read(zero_points.raw).ravel().tolist()
        outside = next((value for value in values if not low <= value <= high), None)
        ctx.check(outside is None, f"the zero points must be from {low} to {high}, found {outside}")
    else:
        distances = computed(ctx, Term(zero_points.raw).to(INT64) - low)
        resolved(ctx, distances, "zero_points - quant_min", min(high - low + 1, 2**62))
    return True


def _dequantize_channels(
    ctx: KernelRuntimeContext,
    input: Tensor,
    shape: Shape,
    scales: Tensor,
    zero_points: Tensor | None,
    out: Tensor,
    casts_first: bool = False,
) -> None:
    """If `casts_first`, the difference becomes the output's type before it is scaled."""
    steps = Term(input.raw.reshape(shape)).to(INT32)
    if zero_points is not None:
        steps -= Term(for_channels(ctx, zero_points, shape[1])).to(INT32)
    precision = FLOAT64 if casts_first and out.dtype == FLOAT64 else FLOAT32
    factors = Term(for_channels(ctx, scales, shape[1])).to(FLOAT32).to(precision)
    (steps.to(out.dtype if casts_first else FLOAT32).to(precision) * factors).store(ctx, out.raw.reshape(shape))
