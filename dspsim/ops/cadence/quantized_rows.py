"""Quantized operators that work along the last dimension: layer norm and softmax."""

from math import prod

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.layer_norm import QuantizedLayerNorm
from dspsim.kernels.reduce.softmax import QuantizedSoftmax
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.moves import converted, reshaped, store
from dspsim.ops.common.quantized import BYTES, Float, Long, by_scale, first_elements, float32, int32, inverse
from dspsim.ops.common.releases import require
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT16, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values

_CAUSAL = 1  # the mask type by which each row sees one element more than the last

_INPUT = Roles("input", input_scale="in_scale", input_zero_point="in_zero_point")
_LAYER_NORM = Traits(
    Family.NORMALIZATION,
    Layout.FEATURES_LAST,
    _INPUT._replace(weight="weight", bias="bias", output_scale="output_scale", output_zero_point="output_zero_point"),
    Values.QUANTIZED,
    upstream=generic("quantized_layer_norm"),
)
_SOFTMAX = Traits(
    Family.SOFTMAX,
    roles=_INPUT._replace(output_scale="out_scale", output_zero_point="out_zero_point"),
    values=Values.QUANTIZED,
    upstream=generic("quantized_softmax"),
)


def _rows(ctx: KernelRuntimeContext, input: Tensor, out: Tensor) -> tuple[Operand, Operand]:
    ctx.check(input.rank, "input must have at least one dimension")
    shape = (prod(input.shape[:-1]), input.shape[-1])
    return input.raw.reshape(shape), ctx.expect(out, input.shape, input.dtype).reshape(shape)


@op("cadence::quantized_layer_norm.per_tensor_out", traits=_LAYER_NORM, contracts=True)
@op("cadence::quantized_layer_norm.out", traits=_LAYER_NORM, contracts=True, boxed=True)
def quantized_layer_norm(
    ctx: KernelRuntimeContext,
    input: Tensor,
    in_scale: Float,
    in_zero_point: Long,
    normalized_shape: list[int],
    weight: Tensor,
    bias: Tensor,
    eps: float,
    output_scale: float,
    output_zero_point: int,
    *,
    out: Tensor,
) -> None:
    ctx.check_dtype(input, (*BYTES, INT16))
    if input.dtype == INT16:
        require(ctx, lambda release: release.layer_norm_takes_int16, "input must be int8 or uint8, found int16")
    source, result = _rows(ctx, input, out)
    length = source.shape[1]
    if prod(normalized_shape) != length:
        ctx.note_oddity(
            "ignored-argument", f"normalized_shape is {normalized_shape}, but only the last dimension is normalized"
        )
    requantization = by_scale(ctx, inverse(output_scale), output_zero_point)
    affine = [first_elements(ctx, tensor, FLOAT32, length) for tensor in (weight, bias)]
    options = {"exact_sums": ctx.target.release.layer_norm_sums_exactly, "fused": ctx.fuses(FLOAT32)}
    kernel = QuantizedLayerNorm(requantization, in_scale, int32(in_zero_point), eps, **options)
    ctx.emit(kernel, [source, *affine], [result])


def _softmax_up_to_1_2(
    ctx: KernelRuntimeContext,
    input: Tensor,
    mask: Tensor,
    dim: int,
    in_scale: Float,
    in_zero_point: Long,
    out_scale: Float,
    out_zero_point: Long,
    *,
    out: Tensor,
) -> None:
    """It masks nothing, and unlike the later one works along any dimension."""
    ctx.check_dtype(input, (*BYTES, INT16))
    source, result = _rows(ctx, input, out)
    ctx.check(-input.rank <= dim < input.rank, f"dim is {dim}, but input is {input}")
    dim %= input.rank
    kernel = _softmax_kernel(ctx, in_scale, in_zero_point, out_scale, out_zero_point)
    length = input.shape[dim]
    position = Operand.of(np.array([length], INT64))
    if dim == input.rank - 1:
        ctx.emit(kernel, [source, position], [result])
        return
    outer, inner = prod(input.shape[:dim]), prod(input.shape[dim + 1 :])
    source, result = (operand.reshape((outer, length, inner)).permute([0, 2, 1]) for operand in (source, result))
    rows = Operand.temporary(input.dtype, (outer * inner, length))
    ctx.emit(kernel, [reshaped(ctx, source, rows.shape), position], [rows])
    store(ctx, rows.reshape(result.shape), result)


@op("cadence::quantized_softmax.per_tensor_out", traits=_SOFTMAX, maths=True, earlier=_softmax_up_to_1_2)
@op("cadence::quantized_softmax.out", traits=_SOFTMAX, boxed=True, maths=True, earlier=_softmax_up_to_1_2)
def quantized_softmax(
    ctx: KernelRuntimeContext,
    input: Tensor,
    mask: Tensor,
    dim: int,
    mask_type: int,
    pos: Tensor,
    in_scale: Float,
    in_zero_point: Long,
    out_scale: Float,
    out_zero_point: Long,
    *,
    out: Tensor,
) -> None:
    """Upstream never reads `mask`."""
    ctx.check_dtype(input, (*BYTES, INT16))
    source, result = _rows(ctx, input, out)
    if dim not in (-1, input.rank - 1):
        ctx.note_oddity("ignored-argument", f"dim is {dim}, but the softmax is always along the last dimension")
    position = Operand.of(np.array(source.shape[1:], INT64))
    if mask_type == _CAUSAL and pos.size:
        ctx.check_dtype(pos, (INT16, INT64))
        position = converted(ctx, first_elements(ctx, pos, pos.dtype, 1), INT64)
    ctx.emit(_softmax_kernel(ctx, in_scale, in_zero_point, out_scale, out_zero_point), [source, position], [result])


def _softmax_kernel(
    ctx: KernelRuntimeContext, in_scale: float, in_zero_point: int, out_scale: float, out_zero_point: int
) -> QuantizedSoftmax:
    requantization = by_scale(ctx, inverse(float32(out_scale)), out_zero_point)
    return QuantizedSoftmax(requantization, float32(in_scale), int32(in_zero_point), ctx.maths_library(FLOAT32))
