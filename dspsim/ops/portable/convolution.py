"""ATen's convolution, in one to three dimensions."""

from itertools import groupby

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import resize_like
from dspsim.ops.common.moves import constant, converted, flipped, joined, positions, reshaped, store, taken
from dspsim.ops.common.promotion import NUMBERS, check_kernel_type, check_type, is_short_float
from dspsim.ops.common.releases import require
from dspsim.ops.common.windows import Axis, axes_of, by_group, channels_last, convolve, output_lengths, per_axis
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_CONVOLUTION = Traits(
    Family.CONVOLUTION,
    Layout.CHANNELS_FIRST,
    Roles(input="input", weight="weight", bias="bias", padding="padding", groups="groups"),
)


@op("aten::convolution.out", traits=_CONVOLUTION, upstream=portable_file("op_convolution.cpp"), contracts=True)
def convolution(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    *,
    out: Tensor,
) -> None:
    check_kernel_type(ctx, input, NUMBERS)
    ctx.check_dtype(weight, [input.dtype])
    ctx.check_rank(input, 3, 4, 5)
    if input.rank == 5:
        require(ctx, lambda release: release.convolution_takes_3d, f"input must have rank 3 or 4, found {input}")
    release = ctx.target.release
    ctx.check_rank(weight, input.rank)
    ctx.check_same_dim_order(input, out)
    if not (transposed and release.transposed_weights_take_any_dim_order):
        ctx.check_default_or_channels_last(weight)
    count, channels = input.rank - 2, input.shape[1]
    steps = [
        per_axis(ctx, name, values, count, least)
        for name, values, least in (("stride", stride, 1), ("padding", padding, 0), ("dilation", dilation, 1))
    ]
    axes = axes_of(input.shape[2:], weight.shape[2:], *steps, transposed=transposed)
    extra = per_axis(ctx, "output_padding", output_padding, count, 0) if transposed else [0] * count
    if any(amount >= max(axis.stride, axis.dilation) for amount, axis in zip(extra, axes, strict=True)):
        ctx.fail(f"output_padding must be less than the stride or the dilation, found {output_padding}")
    if not 0 < groups <= weight.shape[0] or weight.shape[0] % groups:
        ctx.fail(f"groups must divide the first dimension of weight, {weight}, found {groups}")
    sides = weight.shape[0], groups * weight.shape[1]
    expected, filters = sides if transposed else sides[::-1]
    ctx.check(channels == expected, f"input must have {expected} channels, found {input}")
    lengths = output_lengths(ctx, [axis.length() + amount for axis, amount in zip(axes, extra, strict=True)])
    resize_like(ctx, out, [input.shape[0], filters if channels else 0, *lengths], input)
    offsets = _offsets(ctx, bias, filters, input)
    if not out.size:
        return
    kernels = by_group(weight.view, groups)
    if transposed:
        kernels = flipped(ctx, kernels.permute((0, 2, 1, *range(3, input.rank + 1))), range(3, input.rank + 1))
    source, result = channels_last(input.view), channels_last(out.view)
    widens = is_short_float(out.dtype) and release.windows_widen_short_floats
    sums = Operand.temporary(FLOAT32, result.shape) if widens else result
    if transposed:
        ascending = release.transposed_conv_sums_by_ascending_tap
        axes = [axis._replace(backwards=ascending) for axis in axes]
        convolve(ctx, axes, source, kernels, offsets, sums, taps_outermost=True, bias_last=ascending)
    elif count == 3:
        _convolve_by_planes(ctx, axes, source, kernels, offsets, sums)
    else:
        convolve(ctx, axes, source, kernels, offsets, sums, bias_last=True)
    if widens:
        store(ctx, sums, result)


def _convolve_by_planes(
    ctx: KernelRuntimeContext, axes: list[Axis], source: Operand, kernels: Operand, offsets: Operand, out: Operand
) -> None:
    """Sums by depth tap, then channel, row and column, as a 2-D convolution whose channels are the taps' planes.

    The output planes whose windows have the same taps inside the input are computed together.
    """
    (batch, _, height, width, _), (groups, filters, depth, _, *window) = source.shape, kernels.shape
    taps, pieces = axes[0].taps(out.shape[1]), []
    for (count, first_tap), rows in groupby(taps.table.tolist(), lambda row: row[1:]):
        starts = np.array([row[0] for row in rows])
        table = Operand.of(starts[:, None] + positions(count) * taps.step)
        planes = taken(ctx, source, 1, table).reshape((batch, len(starts), count, height, width, groups, depth))
        shape = (batch * len(starts), height, width, groups * count * depth)
        images = reshaped(ctx, planes.permute((0, 1, 3, 4, 5, 2, 6)), shape)
        weights = kernels.narrow(3, first_tap, count).permute((0, 1, 3, 2, 4, 5))
        weights = reshaped(ctx, weights, (groups, filters, count * depth, *window))
        result = Operand.temporary(out.dtype, (shape[0], *out.shape[2:]))
        convolve(ctx, axes[1:], images, weights, offsets, result, bias_last=True)
        pieces.append(result.reshape((batch, len(starts), *out.shape[2:])))
    joined(ctx, pieces, 1, out)


def _offsets(ctx: KernelRuntimeContext, bias: Tensor | None, filters: int, input: Tensor) -> Operand:
    if bias is None:  # a sum that begins with +0.0 is never -0.0, so adding zero changes nothing
        return constant(0, input.dtype).broadcast_to((filters,))
    check_type(ctx, bias, NUMBERS)
    ctx.check(bias.rank == 1 and bias.size >= filters, f"bias must have the shape [{filters}], found {bias}")
    return converted(ctx, bias.raw.narrow(0, 0, filters), input.dtype)
