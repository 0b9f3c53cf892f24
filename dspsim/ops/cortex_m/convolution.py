"""Plain, depthwise and transposed convolutions of int8 images, with a multiplier and a shift for each channel."""

from dataclasses import replace
from typing import NamedTuple

from dspsim import limits
from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.gemm.products import IntegerProduct, zero_bias
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import replaced
from dspsim.ops.common.clamping import emit_clamped
from dspsim.ops.common.moves import constant, flipped, padded, reshaped
from dspsim.ops.common.quantized import first_elements, int32
from dspsim.ops.cortex_m._common import check_int8, checked_pair, cortex_m_file, image_of, requantizer, result_image
from dspsim.ops.cortex_m._convolution_paths import (
    ConvolutionShapes,
    check_convolution,
    check_depthwise,
    check_transposed,
)
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8, INT32, Array
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values

_ROLES = Roles(
    "input",
    input_zero_point="input_offset",
    weight="weight",
    bias="bias",
    output_zero_point="output_offset",
    multiplier="requantize_multipliers",
    shift="requantize_shifts",
    padding="padding",
)
_PLAIN = Traits(
    Family.CONVOLUTION,
    Layout.CHANNELS_FIRST,
    _ROLES,
    Values.QUANTIZED,
    unread=("scratch", "output_scratch"),
    upstream=cortex_m_file("quantized_conv2d"),
)
_DEPTHWISE = _PLAIN._replace(weight_channel_axis=3, upstream=cortex_m_file("quantized_depthwise_conv2d"))
_TRANSPOSED = _PLAIN.with_roles(padding="")._replace(
    family=Family.TRANSPOSED_CONVOLUTION, upstream=cortex_m_file("quantized_transpose_conv2d")
)
_NCHW, _NHWC = {"nhwc": False}, {"nhwc": True}


class _ChannelScaling(NamedTuple):
    input_offset: int
    output_offset: int
    multipliers: Tensor
    shifts: Tensor
    activation_min: int
    activation_max: int


@op("cortex_m::quantized_conv2d.out", traits=_PLAIN, fixed=_NCHW)
@op("cortex_m::quantized_conv2d_nhwc.out", traits=_PLAIN._replace(layout=Layout.CHANNELS_LAST), fixed=_NHWC)
def quantized_conv2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    input_offset: int,
    output_offset: int,
    requantize_multipliers: Tensor,
    requantize_shifts: Tensor,
    activation_min: int,
    activation_max: int,
    scratch: Tensor | None = None,
    *,
    out: Tensor,
    nhwc: bool,
) -> None:
    """The weight is [output channels, rows, columns, channels of a group], which implies the groups."""
    image, weights = image_of(ctx, input, nhwc), _weights(ctx, weight)
    groups, rest = divmod(image.shape[3], weights.shape[3])
    ctx.check(not rest and weights.shape[0] % groups == 0, f"input, {input}, and weight, {weight}, do not fit")
    window, shape = _sliding(ctx, image, weights, stride, padding, dilation)
    result = result_image(ctx, out, shape, nhwc, any_order=not ctx.target.release.cortex_m_conv_checks_output_order)
    if groups > 1 and bias is None:
        ctx.meet_defect("groups-without-bias", "with groups and no bias, CMSIS-NN crashes; pass a bias of zeros")
    check_convolution(ctx, ConvolutionShapes(image.shape, weights.shape, result.shape, window), scratch)
    scaling = _ChannelScaling(
        input_offset, output_offset, requantize_multipliers, requantize_shifts, activation_min, activation_max
    )
    _convolve(ctx, image, weights, bias, window, scaling, result)


@op("cortex_m::quantized_depthwise_conv2d.out", traits=_DEPTHWISE, fixed=_NCHW)
@op(
    "cortex_m::quantized_depthwise_conv2d_nhwc.out",
    traits=_DEPTHWISE._replace(layout=Layout.CHANNELS_LAST),
    fixed=_NHWC,
)
def quantized_depthwise_conv2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    depth_multiplier: int,
    input_offset: int,
    output_offset: int,
    requantize_multipliers: Tensor,
    requantize_shifts: Tensor,
    activation_min: int,
    activation_max: int,
    scratch: Tensor | None = None,
    *,
    out: Tensor,
    nhwc: bool,
) -> None:
    """The weight is [1, rows, columns, output channels]."""
    image, weights = image_of(ctx, input, nhwc), _weights(ctx, weight).permute([3, 1, 2, 0])
    channels, filters = image.shape[3], image.shape[3] * depth_multiplier
    ctx.check(image.shape[0] == 1, f"input must have a batch of 1, found {input}")
    if (weight.shape[0], weight.shape[3]) != (1, filters):
        ctx.fail(f"weight must be [1, rows, columns, {filters}], found {weight}")
    window, shape = _sliding(ctx, image, weights, stride, padding, dilation)
    result = result_image(ctx, out, shape, nhwc)
    check_depthwise(ctx, ConvolutionShapes(image.shape, weights.shape, result.shape, window), scratch)
    if 1 < channels < filters:  # with each channel repeated, it suits the depthwise micro-kernel
        repeated = image.unsqueeze(4).broadcast_to((*image.shape, depth_multiplier))
        image = reshaped(ctx, repeated, (*image.shape[:3], filters))
    scaling = _ChannelScaling(
        input_offset, output_offset, requantize_multipliers, requantize_shifts, activation_min, activation_max
    )
    _convolve(ctx, image, weights, bias, window, scaling, result)


@op("cortex_m::quantized_transpose_conv2d.out", traits=_TRANSPOSED, fixed=_NCHW)
@op(
    "cortex_m::quantized_transpose_conv2d_nhwc.out",
    traits=_TRANSPOSED._replace(layout=Layout.CHANNELS_LAST),
    fixed=_NHWC,
)
def quantized_transpose_conv2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    dilation: list[int],
    input_offset: int,
    output_offset: int,
    requantize_multipliers: Tensor,
    requantize_shifts: Tensor,
    activation_min: int,
    activation_max: int,
    scratch: Tensor | None = None,
    output_scratch: Tensor | None = None,
    *,
    out: Tensor,
    nhwc: bool,
) -> None:
    """A plain convolution with the mirrored kernel, over an input whose pixels are spread apart by the stride."""
    image, weights = image_of(ctx, input, nhwc), _weights(ctx, weight)
    ctx.check(weights.shape[3] == image.shape[3], f"input, {input}, and weight, {weight}, do not fit")
    window, extra = _window(ctx, stride, padding, dilation), checked_pair(ctx, "output_padding", output_padding, 0)
    _check_input_offset(ctx, input_offset)
    lengths = [
        window.extent(a, weights.shape[1 + a], image.shape[1 + a]) - 2 * window.padding[a] + extra[a] for a in (0, 1)
    ]
    result = result_image(ctx, out, (image.shape[0], *lengths, weights.shape[0]), nhwc)
    shapes = ConvolutionShapes(image.shape, weights.shape, result.shape, window)
    if check_transposed(ctx, shapes, scratch, output_scratch):
        if any(step > 1 and taps > 1 for step, taps in zip(window.dilation, shapes.taps, strict=True)):
            ctx.note_oddity("ignored-argument", f"dilation is {dilation}, and CMSIS-NN ignores it")
        window = window._replace(dilation=(1, 1))

    before = []
    for axis, dim in enumerate((1, 2)):
        image = _spread(ctx, image, dim, window.stride[axis], constant(-int32(input_offset), INT8))
        margin = window.extent(axis, shapes.taps[axis]) - 1 - window.padding[axis]
        ctx.check(-margin < image.shape[dim], f"padding, {padding}, leaves nothing of input, {input}")
        image = image.narrow(dim, max(-margin, 0), image.shape[dim] + min(margin, 0))
        before.append(max(margin, 0))
    plain = Window(padding=(before[0], before[1]), dilation=window.dilation)
    scaling = _ChannelScaling(
        input_offset, output_offset, requantize_multipliers, requantize_shifts, activation_min, activation_max
    )
    _convolve(ctx, image, flipped(ctx, weights, [1, 2]), bias, plain, scaling, result)


def _spread(ctx: KernelRuntimeContext, image: Operand, dim: int, stride: int, fill: Operand) -> Operand:
    if stride == 1:
        return image
    limits.SCRATCH_BYTES.check(image.size * stride, "the input of a transposed convolution")
    spread = padded(ctx, image.unsqueeze(dim + 1), dim + 1, (0, stride - 1), fill)
    return spread.reshape(replaced(image.shape, dim, image.shape[dim] * stride))


def _weights(ctx: KernelRuntimeContext, weight: Tensor) -> Operand:
    ctx.check_rank(weight, 4)
    check_int8(ctx, weight)
    ctx.check(weight.size, f"weight, {weight}, is empty")
    return weight.raw


def _window(ctx: KernelRuntimeContext, stride: list[int], padding: list[int], dilation: list[int]) -> Window:
    return Window(
        checked_pair(ctx, "stride", stride, 1),
        checked_pair(ctx, "padding", padding, 0),
        checked_pair(ctx, "dilation", dilation, 1),
    )


def _sliding(
    ctx: KernelRuntimeContext,
    image: Operand,
    weights: Operand,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> tuple[Window, Shape]:
    """The window, and the result's natural shape. A `padding` of four elements is top, left, bottom and right."""
    takes_four = ctx.target.release.cortex_m_conv_takes_four_paddings or not ctx.target.release_is_known
    before, after = (padding[:2], padding[2:]) if takes_four and len(padding) == 4 else (padding, padding)
    window, ends = _window(ctx, stride, before, dilation), checked_pair(ctx, "padding", after, 0)
    slack = [image.shape[1 + a] + before[a] + ends[a] - window.extent(a, weights.shape[1 + a]) for a in (0, 1)]
    lengths = [room // step + 1 for room, step in zip(slack, window.stride, strict=True)]
    return window, (image.shape[0], *lengths, weights.shape[0])


def _check_input_offset(ctx: KernelRuntimeContext, offset: int) -> None:
    """CMSIS-NN pads with its negation, as an int8."""
    ctx.check(-127 <= int32(offset) <= 128, f"input_offset must be from -127 to 128, found {offset}")


def _convolve(
    ctx: KernelRuntimeContext,
    image: Operand,
    weights: Operand,
    bias: Tensor | None,
    window: Window,
    scaling: _ChannelScaling,
    result: Operand,
) -> None:
    filters = weights.shape[0]
    _check_input_offset(ctx, scaling.input_offset)
    inputs = [image, weights, zero_bias(INT32, filters) if bias is None else first_elements(ctx, bias, INT32, filters)]
    multipliers, shifts = (_by_channel(ctx, tensor, filters) for tensor in (scaling.multipliers, scaling.shifts))
    sums = IntegerProduct(None, -int32(scaling.input_offset), 0, window, image.shape[3] // weights.shape[3])
    last_step = requantizer(ctx, multipliers, shifts, scaling.output_offset, lambda: sums.sum_bound(inputs))
    bounds = int32(scaling.activation_min), int32(scaling.activation_max)
    emit_clamped(ctx, replace(sums, requantization=last_step), inputs, result, bounds)


def _by_channel(ctx: KernelRuntimeContext, tensor: Tensor, filters: int) -> Array:
    ctx.check(tensor.shape[:1] == (filters,), f"{ctx.name(tensor)} must have {filters} element(s), found {tensor}")
    return ctx.read(first_elements(ctx, tensor, INT32, filters)).copy()
