"""Quantized matmul, linear and fully connected."""

from math import prod
from typing import Literal

import numpy as np

from dspsim.kernels.gemm.products import IntegerProduct, as_product, zero_bias
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.quantized import (
    BYTES,
    by_multiplier,
    check_float_sum_zero_points,
    check_product_types,
    check_weight_zero_point,
    first_elements,
    int32,
    read_first,
)
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8, INT16, INT32, UINT8, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values
from dspsim.targets import advice

_ALL_TYPES = (*BYTES, INT16)

_SCALING = Roles(bias="bias", multiplier="out_multiplier", shift="out_shift", output_zero_point="out_zero_point")
_MATMUL = Traits(
    Family.MATMUL,
    Layout.FEATURES_LAST,
    _SCALING._replace(input="X", input_zero_point="X_zero_point", other="Y", other_zero_point="Y_zero_point"),
    Values.QUANTIZED,
    ignores_bias=True,
    upstream=generic("quantized_matmul"),
)
LINEAR = Traits(
    Family.LINEAR,
    Layout.FEATURES_LAST,
    _SCALING._replace(
        input="src", input_zero_point="src_zero_point", weight="weight", weight_zero_point="weight_zero_point"
    ),
    Values.QUANTIZED,
    upstream=generic("quantized_linear"),
)
_FULLY_CONNECTED = LINEAR._replace(overreads_weight=True, upstream=generic("quantized_fully_connected"))


@op("cadence::quantized_matmul.out", traits=_MATMUL, fixed={"types": _ALL_TYPES})
@op("cadence::quantized_matmul_asym8sxasym8s_asym8s.out", traits=_MATMUL, fixed={"types": (INT8,)})
@op("cadence::quantized_matmul_asym8uxasym8u_asym8u.out", traits=_MATMUL, fixed={"types": (UINT8,)})
def quantized_matmul(
    ctx: KernelRuntimeContext,
    X: Tensor,
    X_zero_point: int,
    Y: Tensor,
    Y_zero_point: int,
    bias: Tensor | None,
    out_multiplier: int,
    out_shift: int,
    out_zero_point: int,
    transposed: bool = False,
    *,
    out: Tensor,
    types: tuple[DType, ...],
) -> None:
    check_product_types(ctx, X, Y, types)
    ctx.check(X.rank >= 2 and Y.rank >= 2, f"X and Y must have at least two dimensions, found {X} and {Y}")
    *batch, rows, depth = X.shape
    columns, y_depth = Y.shape[-2:] if transposed else Y.shape[:-3:-1]
    described = f"{Y}, transposed," if transposed else str(Y)
    ctx.check(y_depth == depth, f"X, {X}, and Y, {described} differ in the summed dimension")
    ctx.check(prod(Y.shape[:-2]) >= prod(batch), f"batches do not broadcast: X is {X} and Y is {Y}")
    if Y.shape[:-2] != tuple(batch) and prod(Y.shape[:-2]) > prod(batch):
        ctx.note_oddity(
            "ignored-batches", f"batches do not broadcast: only the first {prod(batch)} of Y, {Y}, are used"
        )
    if bias is not None and bias.size and bias.raw.constant and bias.raw.bytes().any():
        ctx.note_oddity("ignored-bias", "the bias is not zero, and upstream's kernel ignores it")
    result = ctx.expect(out, (*batch, rows, columns), X.dtype).reshape((prod(batch), rows, columns))
    matrices = Y.raw.reshape((prod(Y.shape[:-2]), *Y.shape[-2:])).narrow(0, 0, prod(batch))
    requantization = by_multiplier(ctx, out_multiplier, out_shift, out_zero_point)
    operands = X.raw.reshape((prod(batch), rows, depth)), matrices if transposed else matrices.permute([0, 2, 1])
    kernel = IntegerProduct(requantization, int32(X_zero_point), int32(Y_zero_point))
    ctx.emit(kernel, *as_product(*operands, zero_bias(INT32, columns), result))


def _misread_as_int16(ctx: KernelRuntimeContext, weight: Tensor) -> Operand:
    """fully_connected has no case for int8 weights under int16, and reads on into the file's next constants."""
    remedy = advice.worded(advice.WITHOUT_FULLY_CONNECTED, ctx.target)
    cause = f"upstream's kernel reads weight, {weight}, as int16 and so past its end; {remedy}"
    storage = weight.raw.storage
    if storage.following is None or storage.nbytes != weight.nbytes:
        ctx.fail(cause)
    ctx.note_oddity("out-of-bounds-read", cause)
    return Operand.of(np.concatenate([storage.data, storage.following]).view(INT16).reshape(weight.shape))


def _weights(ctx: KernelRuntimeContext, src: Tensor, weight: Tensor, fully_connected: bool) -> Operand:
    ctx.check(src.shape[-1:] == weight.shape[1:], f"the last dimensions of src, {src}, and weight, {weight}, differ")
    return _misread_as_int16(ctx, weight) if fully_connected and weight.dtype != src.dtype else weight.raw


def emit_linear(
    ctx: KernelRuntimeContext, kernel: IntegerProduct, src: Tensor, weights: Operand, bias: Tensor, out: Tensor
) -> None:
    (columns, depth), rows = weights.shape, prod(src.shape[:-1])
    start = first_elements(ctx, bias, INT32, columns)
    result = ctx.expect(out, (*src.shape[:-1], columns), src.dtype).reshape((rows, columns))
    ctx.emit(kernel, *as_product(src.raw.reshape((rows, depth)), weights, start, result))


def scaling_by_channel(
    ctx: KernelRuntimeContext, multipliers: Tensor, shifts: Tensor, zero_point: int, columns: int
) -> Requantization:
    """Per channel if the multiplier has several elements."""
    count = 1 if multipliers.size == 1 else max(columns, 1)
    scaling = [read_first(ctx, tensor, INT32, count) for tensor in (multipliers, shifts)]
    multiplier, shift = scaling if count > 1 else (part.item() for part in scaling)
    return by_multiplier(ctx, multiplier, shift, zero_point)


def first_zero_point(ctx: KernelRuntimeContext, weight_zero_point: Tensor | None) -> int:
    """No release's linear layers read more than one."""
    return 0 if weight_zero_point is None else int(read_first(ctx, weight_zero_point, INT32).item())


def quantized_linear_per_tensor(
    ctx: KernelRuntimeContext,
    src: Tensor,
    weight: Tensor,
    bias: Tensor,
    src_zero_point: int,
    weight_zero_point: int,
    out_multiplier: int,
    out_shift: int,
    out_zero_point: int,
    offset: Tensor | None = None,
    *,
    out: Tensor,
    types: tuple[DType, ...],
    fully_connected: bool,
) -> None:
    check_product_types(ctx, src, weight, types)
    ctx.check_rank(weight, 2)
    requantization = by_multiplier(ctx, out_multiplier, out_shift, out_zero_point)
    kernel = IntegerProduct(requantization, int32(src_zero_point), int32(weight_zero_point))
    emit_linear(ctx, kernel, src, _weights(ctx, src, weight, fully_connected), bias, out)


for _suffix, _types in (("", _ALL_TYPES), ("_asym8sxasym8s_asym8s", (INT8,)), ("_asym8uxasym8u_asym8u", (UINT8,))):
    for _name, _traits in (("linear", LINEAR), ("fully_connected", _FULLY_CONNECTED)):
        _fixed = {"types": _types, "fully_connected": _traits is _FULLY_CONNECTED}
        op(f"cadence::quantized_{_name}{_suffix}.per_tensor_out", traits=_traits, fixed=_fixed)(
            quantized_linear_per_tensor
        )


@op("cadence::quantized_linear.out", traits=LINEAR, fixed={"fully_connected": False})
@op("cadence::quantized_fully_connected.out", traits=_FULLY_CONNECTED, fixed={"fully_connected": True})
def quantized_linear(
    ctx: KernelRuntimeContext,
    src: Tensor,
    weight: Tensor,
    bias: Tensor,
    src_zero_point: int,
    weight_zero_point: Tensor | None,
    out_multiplier: Tensor,
    out_shift: Tensor,
    out_zero_point: int,
    offset: Tensor | None = None,
    *,
    out: Tensor,
    fully_connected: bool,
) -> None:
    check_weight_zero_point(ctx, weight_zero_point)
    check_product_types(ctx, src, weight)
    ctx.check_rank(weight, 2)
    release = ctx.target.release
    if out_multiplier.size != 1 and not release.linear_scales_per_channel:
        ctx.fail(f"ExecuTorch {release.name} takes one out_multiplier, found {out_multiplier}")
    requantization = scaling_by_channel(ctx, out_multiplier, out_shift, out_zero_point, weight.shape[0])
    zero_points = int32(src_zero_point), first_zero_point(ctx, weight_zero_point)
    float_sum: Literal["channels last"] | None = None
    if release.linear_sums_in_float32 and not fully_connected:
        float_sum = "channels last"
        check_float_sum_zero_points(ctx, src_zero_point, zero_points[1])
    kernel = IntegerProduct(requantization, *zero_points, float_sum=float_sum)
    emit_linear(ctx, kernel, src, _weights(ctx, src, weight, fully_connected), bias, out)
