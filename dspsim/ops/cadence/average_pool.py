"""Cadence's average pooling. It multiplies by the reciprocal of the count, where ATen's divides."""

from math import prod

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.spatial.pooling import AveragePool
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.cadence.im2row import zero_points
from dspsim.ops.common.arguments import check_min_rank, check_shape
from dspsim.ops.common.moves import compute, converted
from dspsim.ops.common.windows import Axis, axes_of, channels_last, leading, output_lengths
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, UINT8, Array
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_NONE: list[int] = []

_TRAITS = Traits(
    Family.POOLING,
    Layout.PLANES,
    Roles("input", input_zero_point="in_zero_point", padding="padding"),
    upstream=generic("avg_pool2d"),
)


@op("cadence::avg_pool2d.out", traits=_TRAITS)
def avg_pool2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int] = _NONE,
    padding: list[int] = _NONE,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    in_zero_point: Tensor | None = None,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    ctx.check_dtype(input, [FLOAT32, UINT8])
    check_min_rank(ctx, input, 2)
    ctx.check(not channel_last, "channel_last must be False: upstream's kernel has no such layout")
    ctx.check(divisor_override != 0, "divisor_override must not be 0")
    steps = [
        leading(ctx, name, values, 2, least, bits=16)
        for name, values, least in (("kernel_size", kernel_size, 1), ("stride", stride, 1), ("padding", padding, 0))
    ]
    axes = axes_of(input.shape[-2:], *steps, (1, 1))
    if out.declared and out.rank == input.rank:  # upstream takes these from the output, and ignores ceil_mode
        lengths = list(out.shape[-2:])
    else:
        lengths = output_lengths(ctx, [axis.length(ceil_mode) for axis in axes])
    result = ctx.expect(out, (*input.shape[:-2], *lengths), input.dtype)
    check_shape(ctx, out, result.shape)
    if not result.size:
        return
    zero_point = 0 if in_zero_point is None else ctx.read(zero_points(ctx, in_zero_point, 1)).item()
    (rows, columns), (heights, widths) = map(Axis.taps, axes, lengths), map(_extents, axes, lengths)
    area, working = axes[0].kernel * axes[1].kernel, working_dtype(input.dtype)
    if not (count_include_pad or ctx.target.release.avg_pool_always_takes_divisor):
        divisor_override = None
    divisor = divisor_override or (area if count_include_pad else 0)  # 0 divides by the count inside the input
    fill = zero_point if count_include_pad else 0
    kernel = AveragePool(rows, columns, heights, widths, working, 0.0, divisor, True, fill, area)
    compute(ctx, kernel, [converted(ctx, _pixels(input.raw), working)], _pixels(result))


def _pixels(planes: Operand) -> Operand:
    shape = (1, *planes.shape)
    return channels_last(planes.reshape((prod(shape[:-3]), *shape[-3:])))


def _extents(axis: Axis, length: int) -> Array:
    """Negative for a window that lies outside the input, as upstream's are."""
    origins = axis.origins(length)
    extents: Array = np.minimum(origins + axis.kernel, axis.size) - np.maximum(origins, 0)
    return extents
