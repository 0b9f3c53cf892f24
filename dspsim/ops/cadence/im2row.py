"""Lays each window of an image out as a row, so that a convolution becomes a matrix product."""

from math import prod

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.moves import converted, padded, positions, store, taken
from dspsim.ops.common.quantized import bytes_as
from dspsim.ops.common.terms import number
from dspsim.ops.common.windows import Axis, axes_of, leading, output_lengths
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT8, INT32, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_LEAST = {"kernel_size": 1, "stride": 1, "padding": 0, "dilation": 1, "output_padding": 0}
_IM2ROW = Traits(
    Family.MOVEMENT,
    Layout.CHANNELS_FIRST,
    Roles("input", input_zero_point="in_zero_point", padding="padding", channel_last="channel_last"),
    result_layout=Layout.UNKNOWN,
    upstream=generic("im2row"),
)
_TRANSPOSED = _IM2ROW.with_roles(padding="")  # its padding crops the result


def zero_points(ctx: KernelRuntimeContext, tensor: Tensor, count: int) -> Operand:
    """Upstream reads the bytes as int32, whatever the tensor's type."""
    if tensor.dtype != INT32:
        ctx.note_oddity("reinterpreted-argument", f"the bytes of in_zero_point, {tensor}, are read as int32")
    return bytes_as(ctx, tensor, INT32, count)


def _fills(ctx: KernelRuntimeContext, input: Tensor, zero_point: Tensor) -> Operand:
    """One for all, or one for each image."""
    ctx.check_rank(input, 3, 4)
    count = 1 if zero_point.size == 1 else input.shape[0]
    return converted(ctx, zero_points(ctx, zero_point, count), input.dtype).reshape((count, 1, 1, 1))


def _spread(
    ctx: KernelRuntimeContext, images: Operand, dim: int, axis: Axis, length: int, fill: Operand
) -> tuple[Operand, int, int]:
    """The images with all that the windows read along `dim`, and the steps between windows and between taps."""
    stride = 1 if axis.transposed else axis.stride
    span, reads = (length - 1) * stride + axis.reach + 1, length * axis.kernel
    start = int(axis.origins(1)[0])
    if axis.spread == 1 and start <= 0 and span <= reads + axis.size and -start <= span:
        pad = (-start, max(span + start - axis.size, 0))
        return padded(ctx, images, dim, pad, fill) if any(pad) else images, stride, axis.dilation
    if span <= reads:
        places, steps = positions(span) + start, (stride, axis.dilation)
    else:
        window, tap = np.divmod(positions(reads), axis.kernel)
        places, steps = axis.origins(length)[window] + tap * axis.dilation, (axis.kernel, 1)
    inputs, between = np.divmod(places, axis.spread)
    table = np.where((between == 0) & (inputs >= 0) & (inputs < axis.size), inputs, axis.size)
    return taken(ctx, padded(ctx, images, dim, (0, 1), fill), dim, Operand.of(table)), *steps


def _unfold(
    ctx: KernelRuntimeContext,
    input: Tensor,
    lists: dict[str, list[int]],
    fill: Operand,
    channel_last: bool,
    taps_outermost: bool,
    out: Tensor,
) -> None:
    """`lists` has the kernel's size, stride, padding and dilation, and if it is transposed the output padding."""
    ctx.check_rank(input, 3, 4)
    first, channel = (1, 3) if channel_last else (2, 1)  # the dimensions of the rows and of the channels
    images = input.raw if input.rank == 4 else input.raw.unsqueeze(first)
    pairs = [leading(ctx, name, values, 2, _LEAST[name], bits=32) for name, values in lists.items()]
    transposed, extra = len(pairs) > 4, pairs[4] if len(pairs) > 4 else [0, 0]
    axes = axes_of(images.shape[first : first + 2], *pairs[:4], transposed=transposed)
    height, width = output_lengths(ctx, [axis.length() + amount for axis, amount in zip(axes, extra, strict=True)])
    batch, channels, kernel = images.shape[0], images.shape[channel], pairs[0]
    result = ctx.expect(out, (batch, height * width, channels * prod(kernel)), input.dtype)
    if not result.size:
        return
    images, column_step, across = _spread(ctx, images, first + 1, axes[1], width, fill)
    images, row_step, down = _spread(ctx, images, first, axes[0], height, fill)
    (row, column), shape = images.strides[first : first + 2], (batch, height, width, channels, *kernel)
    strides = (
        images.strides[0],
        row * row_step,
        column * column_step,
        images.strides[channel],
        row * down,
        column * across,
    )
    windows = images.strided(shape, tuple(step if size > 1 else 0 for size, step in zip(shape, strides, strict=True)))
    windows = windows.permute((0, 1, 2, 4, 5, 3)) if taps_outermost else windows
    store(ctx, windows, result.reshape(windows.shape))


def _im2row(
    ctx: KernelRuntimeContext,
    input: Tensor,
    lists: dict[str, list[int]],
    fill: Operand,
    channel_last: bool,
    out: Tensor,
) -> None:
    ctx.check_dtype(input, [FLOAT32, UINT8, INT8])
    taps_outermost = channel_last and ctx.target.release.im2row_keeps_channels_last
    _unfold(ctx, input, lists, fill, channel_last, taps_outermost, out)


@op("cadence::im2row.out", traits=_IM2ROW)
def im2row(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
    in_zero_point: Tensor,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    lists = dict(kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation)
    _im2row(ctx, input, lists, _fills(ctx, input, in_zero_point), channel_last, out)


@op("cadence::im2row.per_tensor_out", traits=_IM2ROW)
def im2row_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
    in_zero_point: int,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    lists = dict(kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation)
    _im2row(ctx, input, lists, number(in_zero_point, INT32).to(input.dtype).operand, channel_last, out)


@op("cadence::transposed_im2row.out", traits=_TRANSPOSED, upstream=generic("transposed_im2row"))
def transposed_im2row(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
    output_padding: list[int],
    in_zero_point: Tensor,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    ctx.check_dtype(input, [FLOAT32, UINT8])
    lists = dict(
        kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation, output_padding=output_padding
    )
    _unfold(ctx, input, lists, _fills(ctx, input, in_zero_point), channel_last, channel_last, out)
