"""The one convolution behind all quantized overloads."""

from typing import NamedTuple

from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.gemm.encoding import wrapped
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
)
from dspsim.program.dtypes import INT8, INT16, INT32, DType, describe
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

_LARGEST = 2**15 - 1  # upstream narrows strides, padding, dilation and groups to int16


class Overload(NamedTuple):
    channels_last: bool
    types: tuple[DType, ...]
    ranks: tuple[int, ...] = (3, 4)
    last_elements: bool = False  # one dimension's stride is the list's last element, not its second
    depthwise: bool = False  # the weights are [..., output channels], and the input's zero point is not narrowed
    byte_weight_zero: bool = False  # upstream aborts unless the weights' zero point fits int8


class Geometry(NamedTuple):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int


class ZeroPoints(NamedTuple):
    input: int
    weight: int
    out: int


class Scaling(NamedTuple):
    bias_scale: float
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
    depthwise_layout = overload.depthwise or (
        overload.channels_last and channels == groups and weight.rank < input.rank
    )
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
    kernel = IntegerProduct(
        _requantization(ctx, scaling, wrapped(zero_points.out, input.dtype)),
        *_narrowed(ctx, overload, zero_points, input.dtype, weight.dtype),
        window,
        groups,
        "channels last" if overload.channels_last else "channels first",
    )
    ctx.emit(kernel, [image, weights, first_elements(ctx, bias, INT32, columns)], [result])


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


def _narrowed(
    ctx: KernelRuntimeContext, overload: Overload, zero_points: ZeroPoints, input_type: DType, weight_type: DType
) -> tuple[int, int]:
    """The zero points of the input and the weights, in the types that upstream's kernel gives them."""
    weight_zero = int32(zero_points.weight)
    if overload.byte_weight_zero and not -128 <= weight_zero <= 127:
        ctx.fail(f"weight_zero_point must be from -128 to 127, found {weight_zero}")
    if (input_type, weight_type) == (INT16, INT8):
        weight_zero = wrapped(weight_zero, INT8)
    input_zero = wrapped(zero_points.input, INT32 if overload.depthwise else input_type)
    check_float_sum_zero_points(ctx, input_zero, weight_zero)
    return input_zero, weight_zero


def _requantization(ctx: KernelRuntimeContext, scaling: Scaling, zero_point: int) -> Requantization:
    scale, prescale = inverse(float32(scaling.out_scale)), float32(scaling.bias_scale)
    multiplier, shift = int32(scaling.multiplier), int32(scaling.shift)
    return Requantization(ctx.target.release.quantizer_rounding, scale, zero_point, multiplier, shift, prescale)
