"""The one convolution behind all quantized overloads."""

from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import ErrorCode
from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.gemm.encoding import integer_range, wrapped
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization
from dspsim.ops.common.quantized import (
    check_float_sum_zero_points,
    check_product_types,
    first_elements,
    float32,
    int32,
    inverse,
    read_bytes_as,
)
from dspsim.ops.common.releases import label_at_best, require
from dspsim.program.dtypes import FLOAT32, INT8, INT16, INT32, INT64, DType, describe
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.targets.target import Label

_LARGEST = 2**15 - 1  # upstream narrows strides, padding, dilation and groups to int16


class Overload(NamedTuple):
    channels_last: bool
    types: tuple[DType, ...]
    ranks: tuple[int, ...] = (3, 4)
    last_elements: bool = False  # one dimension's stride is the list's last element, not its second
    depthwise: bool = False  # the weights may be [..., output channels], and the input's zero point is not narrowed
    byte_weight_zero: bool = False  # upstream aborts unless the weights' zero point fits int8
    typed_1d: bool = False  # one of the typed conv1d overloads that ExecuTorch had up to 1.2
    by_channel: bool = True  # where the release has parameters for each channel, this kernel reads them


class Geometry(NamedTuple):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int


class ZeroPoints(NamedTuple):
    input: int
    weight: int | Tensor
    out: int


class Scaling(NamedTuple):
    bias_scale: float | Tensor
    out_scale: float
    multiplier: int  # the host kernels ignore these two
    shift: int


def convolve(
    ctx: KernelRuntimeContext,
    overload: Overload,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    geometry: Geometry,
    zero_points: ZeroPoints,
    scaling: Scaling,
    out: Tensor,
) -> None:
    groups = geometry.groups
    check_product_types(ctx, input, weight, overload.types)
    ctx.check_rank(input, *overload.ranks)
    image = _channels_last(input.raw, overload)
    channels = image.shape[3]
    depthwise_layout = weight.rank < input.rank and (
        overload.depthwise or (overload.channels_last and channels == groups)
    )
    if depthwise_layout:
        cause = f"weight must have rank {input.rank}, found {weight}"
        require(ctx, lambda release: release.depthwise_weights_can_be_channels_last, cause)
    ctx.check_rank(weight, input.rank - 1 if depthwise_layout else input.rank)
    if depthwise_layout:
        weights = weight.raw.reshape((*weight.shape[:-1], *(1,) * (4 - input.rank), weight.shape[-1], 1))
        weights = weights.permute([2, 0, 1, 3])
    else:
        weights = _channels_last(weight.raw, overload)
    columns = weights.shape[0]
    if not (1 <= groups <= _LARGEST and channels == groups * weights.shape[3] and columns % groups == 0):
        ctx.fail(f"input, {input}, and weight, {weight}, do not fit {groups} group(s)")
    ctx.check(0 not in weights.shape[1:3], f"weight, {weight}, has an empty kernel")

    window = _window(ctx, overload, geometry, input.rank)
    sizes = [(image.shape[1 + a] + 2 * window.padding[a] - window.extent(a, weights.shape[1 + a])) for a in (0, 1)]
    ctx.check(min(sizes) >= 0, f"the kernel of weight, {weight}, is larger than input, {input}, with its padding")
    spatial = [size // stride + 1 for size, stride in zip(sizes, window.stride, strict=True)][: input.rank - 2]
    shape = (input.shape[0], *spatial, columns) if overload.channels_last else (input.shape[0], columns, *spatial)
    result = _channels_last(ctx.expect(out, shape, input.dtype), overload)
    ctx.check(out.shape == shape, f"out must be {describe(input.dtype, shape)}, found {out}")

    if 1 < groups == channels < columns:  # with each channel repeated, this is plain depthwise too
        repeated = Operand.temporary(image.dtype, (*image.shape, columns // channels))
        ctx.emit(Copy(), [image.unsqueeze(4).broadcast_to(repeated.shape)], [repeated])
        image, groups = repeated.reshape((*image.shape[:3], columns)), columns
    prescales = _by_channel(ctx, overload, scaling.bias_scale, FLOAT32, columns)
    input_zero = wrapped(zero_points.input, INT32 if overload.depthwise else input.dtype)
    given_zeros = _by_channel(ctx, overload, zero_points.weight, INT32, columns)
    weight_zeros = _narrowed(ctx, overload, given_zeros, input.dtype, weight.dtype)
    check_float_sum_zero_points(ctx, input_zero, int(max(weight_zeros, key=abs)))
    if len(weight_zeros) > 1:
        weights, weight_zeros = _centred(ctx, weights, weight_zeros), [0]
    can_round = _products_can_round((input.dtype, weights.dtype), (input_zero, weight_zeros[0]))
    kernel = IntegerProduct(
        _requantization(ctx, scaling, prescales, wrapped(zero_points.out, input.dtype)),
        input_zero,
        weight_zeros[0],
        window,
        groups,
        "channels last" if overload.channels_last else "channels first",
        fused=can_round and ctx.fuses(FLOAT32),
    )
    ctx.emit(kernel, [image, weights, first_elements(ctx, bias, INT32, columns)], [result])


def _products_can_round(dtypes: tuple[DType, DType], zeros: tuple[int, int]) -> bool:
    """In float32. Where none can, fusing them with the additions changes nothing."""
    sizes = [max(abs(end - zero) for end in integer_range(dtype)) for dtype, zero in zip(dtypes, zeros, strict=True)]
    return sizes[0] * sizes[1] > 2**24


def _channels_last(operand: Operand, overload: Overload) -> Operand:
    """As [count, height, width, channels]. One spatial dimension is the height."""
    if not overload.channels_last:
        operand = operand.permute([0, *range(2, len(operand.shape)), 1])
    return operand if len(operand.shape) == 4 else operand.unsqueeze(2)


def _window(ctx: KernelRuntimeContext, overload: Overload, geometry: Geometry, rank: int) -> Window:
    pairs = []
    needed = 1 if overload.last_elements else 2
    lists = ("stride", geometry.stride, 1), ("padding", geometry.padding, 0), ("dilation", geometry.dilation, 1)
    for name, values, lowest in lists:
        ctx.check(len(values) >= needed, f"{name} must have {needed} element(s), found {values}")
        if overload.typed_1d and values[0] != values[-1] and ctx.target.release.typed_conv1d_reads_first_elements:
            cause = f"this release's kernel takes the first element of {name}, {values}, and so reads the wrong inputs"
            ctx.fail(cause, ErrorCode.NotSupported)
        used = values[-1:] if overload.last_elements else values[:2]
        ctx.check(
            all(lowest <= v <= _LARGEST for v in used), f"{name} must be from {lowest} to {_LARGEST}, found {values}"
        )
        if rank == 4:
            pairs.append((used[0], used[1]))
        else:
            ctx.check(
                name != "padding" or used[:-1] in ([], [0]), f"padding[0] must be 0 in one dimension, found {values}"
            )
            pairs.append((used[-1], lowest))
    return Window(*pairs)


def _by_channel(
    ctx: KernelRuntimeContext, overload: Overload, given: float | Tensor, dtype: DType, columns: int
) -> list[Any]:
    """A parameter's value for each output channel, or one value if all channels get the same."""
    if not isinstance(given, Tensor):
        return [given]
    count = 1
    if given.size > 1 and ctx.target.release.conv_scales_per_channel and overload.by_channel:
        ctx.check(given.size == columns, f"{ctx.name(given)} must have 1 or {columns} element(s), found {given}")
        label_at_best(ctx, Label.MODELLED)
        count = columns
    if given.dtype != dtype:
        cause = f"the bytes of {ctx.name(given)}, {given}, are read as {dtype.name}"
        ctx.note_oddity("reinterpreted-argument", cause)
    values = read_bytes_as(ctx, given, dtype, count)
    return list(values.tolist() if np.unique(values.view(INT32)).size > 1 else values[:1].tolist())


def _narrowed(
    ctx: KernelRuntimeContext, overload: Overload, zero_points: list[int], input_type: DType, weight_type: DType
) -> list[int]:
    """The weights' zero points, in the type that upstream's kernel gives them."""
    narrowed = [int32(zero) for zero in zero_points]
    if overload.byte_weight_zero and (outside := [zero for zero in narrowed if not -128 <= zero <= 127]):
        ctx.fail(f"weight_zero_point must be from -128 to 127, found {outside[0]}")
    return [wrapped(zero, INT8) for zero in narrowed] if (input_type, weight_type) == (INT16, INT8) else narrowed


def _centred(ctx: KernelRuntimeContext, weights: Operand, zero_points: list[int]) -> Operand:
    """The GEMM takes one zero point, so each channel's own is subtracted beforehand."""
    differences = ctx.read(weights).astype(INT64) - np.reshape(zero_points, (-1, 1, 1, 1))
    for dtype in (INT8, INT16):
        if np.array_equal(narrow := differences.astype(dtype, order="C"), differences):
            return Operand.of(narrow)
    ctx.fail("the weights, less their channels' zero points, must fit in int16", ErrorCode.NotSupported)


def _requantization(
    ctx: KernelRuntimeContext, scaling: Scaling, prescales: list[float], zero_point: int
) -> Requantization:
    scale = inverse(float32(scaling.out_scale))
    prescale = np.array(prescales, FLOAT32) if len(prescales) > 1 else float32(prescales[0])
    multiplier, shift = int32(scaling.multiplier), int32(scaling.shift)
    return Requantization(ctx.target.release.quantizer_rounding, scale, zero_point, multiplier, shift, prescale)
