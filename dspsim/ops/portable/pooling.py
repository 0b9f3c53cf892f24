"""ATen's pooling of images, with or without a batch dimension."""

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.spatial.pooling import AveragePool, MaximumPool
from dspsim.kernels.spatial.taps import Taps
from dspsim.ops.common.arguments import check_contiguous, resize_like
from dspsim.ops.common.moves import compute, converted, positions, store
from dspsim.ops.common.promotion import FLOATS, NUMBERS, check_kernel_type, compute_type
from dspsim.ops.common.windows import Axis, axes_of, channels_last, output_lengths, per_axis
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT64, Array
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_AS_KERNEL: list[int] = []  # an empty stride means the kernel's size
_ZERO, _ONE = [0], [1]
_POOLING = Traits(Family.POOLING, Layout.PLANES, Roles(input="self"))
_WINDOWED = _POOLING.with_roles(padding="padding")


def _check_images(ctx: KernelRuntimeContext, self: Tensor) -> None:
    ctx.check_rank(self, 3, 4)
    ctx.check(all(self.shape[-3:]), f"self may be empty in its batch alone, found {self}")
    ctx.check_default_or_channels_last(self)


def _pixels(operand: Operand) -> Operand:
    """As [batch, height, width, channels]."""
    return channels_last(operand if len(operand.shape) == 4 else operand.unsqueeze(0))


def _axes(
    ctx: KernelRuntimeContext,
    self: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> list[Axis]:
    _check_images(ctx, self)
    kernel = per_axis(ctx, "kernel_size", kernel_size, 2, 1)
    strides, pads = per_axis(ctx, "stride", stride or kernel, 2, 1), per_axis(ctx, "padding", padding, 2, 0)
    if any(amount > size // 2 for amount, size in zip(padding, kernel, strict=False)):
        ctx.fail(f"padding must be at most half of kernel_size, {kernel}, found {padding}")
    dilations = per_axis(ctx, "dilation", dilation or _ONE, 2, 1)
    return axes_of(self.shape[-2:], kernel, strides, pads, dilations)


def _slide(ctx: KernelRuntimeContext, self: Tensor, axes: list[Axis], ceil_mode: bool, out: Tensor) -> list[int]:
    """Resizes the output, and gives its height and width."""
    lengths = output_lengths(ctx, [axis.length(ceil_mode) for axis in axes])
    for axis, length in zip(axes, lengths, strict=True):
        inside = axis.padding < axis.kernel and (length - 1) * axis.stride < axis.size + axis.padding
        ctx.check(inside, "a window holds padding alone, and upstream writes nothing for it")
    ctx.check_default_or_channels_last(out)
    resize_like(ctx, out, [*self.shape[:-2], *lengths], self)
    return lengths


@op("aten::max_pool2d_with_indices.out", traits=_WINDOWED, upstream=portable_file("op_max_pool2d_with_indices.cpp"))
def max_pool2d(
    ctx: KernelRuntimeContext,
    self: Tensor,
    kernel_size: list[int],
    stride: list[int] = _AS_KERNEL,
    padding: list[int] = _ZERO,
    dilation: list[int] = _ONE,
    ceil_mode: bool = False,
    *,
    out: Tensor,
    indices: Tensor,
) -> None:
    check_kernel_type(ctx, self, NUMBERS)
    ctx.check_dtype(indices, [INT64])
    axes = _axes(ctx, self, kernel_size, stride, padding, dilation)
    lengths = _slide(ctx, self, axes, ceil_mode, out)
    ctx.resize(indices, out.shape, INT64)
    if out.size:
        rows, columns = map(Axis.taps, axes, lengths)
        source = converted(ctx, _pixels(self.view), FLOAT32 if self.dtype.itemsize < 4 else working_dtype(self.dtype))
        places = indices.raw.strided(out.shape, out.view.strides)  # upstream lays them out as it does the values
        compute(ctx, MaximumPool(rows, columns), [source], _pixels(out.view))
        # A call of its own, which the optimiser drops if nothing reads the indices.
        ctx.emit(MaximumPool(rows, columns, gives_positions=True), [source], [_pixels(places)])


@op("aten::avg_pool2d.out", traits=_WINDOWED, upstream=portable_file("op_avg_pool2d.cpp"))
def avg_pool2d(
    ctx: KernelRuntimeContext,
    self: Tensor,
    kernel_size: list[int],
    stride: list[int] = _AS_KERNEL,
    padding: list[int] = _ZERO,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor,
) -> None:
    check_kernel_type(ctx, self, (*FLOATS, "int64"))
    check_contiguous(ctx, self, out)
    ctx.check(divisor_override != 0, "divisor_override must not be 0")
    axes = _axes(ctx, self, kernel_size, stride, padding, _ONE)
    lengths = _slide(ctx, self, axes, ceil_mode, out)
    if out.size:
        rows, columns = map(Axis.taps, axes, lengths)
        heights, widths = map(_padded_extents, axes, lengths) if count_include_pad else (rows.counts, columns.counts)
        precision = compute_type(self.dtype) if ctx.target.release.windows_widen_short_floats else self.dtype
        kernel = AveragePool(rows, columns, heights, widths, precision, -0.0, divisor_override or 0)
        compute(ctx, kernel, [converted(ctx, _pixels(self.raw), working_dtype(self.dtype))], _pixels(out.raw))


def _padded_extents(axis: Axis, length: int) -> Array:
    """The size of each window with the padding, but without what `ceil_mode` adds beyond it."""
    return (axis.size + axis.padding - axis.origins(length)).clip(0, axis.kernel)


@op("aten::_adaptive_avg_pool2d.out", traits=_POOLING, upstream=portable_file("op__adaptive_avg_pool2d.cpp"))
def adaptive_avg_pool2d(ctx: KernelRuntimeContext, self: Tensor, output_size: list[int], *, out: Tensor) -> None:
    check_kernel_type(ctx, self, (*FLOATS, "int64"))
    _check_images(ctx, self)
    check_contiguous(ctx, self, out)
    if len(output_size) != 2 or min(output_size) < 1:
        ctx.fail(f"output_size must have two positive entries, found {output_size[:8]}")
    resize_like(ctx, out, [*self.shape[:-2], *output_size], self)
    if out.size:
        rows, columns = [_adaptive_taps(ctx, self.shape[dim], out.shape[dim]) for dim in (-2, -1)]
        source = converted(ctx, _pixels(self.raw), FLOAT64 if self.dtype == FLOAT64 else FLOAT32)
        kernel = AveragePool(rows, columns, rows.counts, columns.counts, FLOAT32, 0.0)
        means = compute(ctx, kernel, [source], Operand.temporary(FLOAT32, _pixels(out.raw).shape))
        store(ctx, means, _pixels(out.raw))


def _adaptive_taps(ctx: KernelRuntimeContext, size: int, length: int) -> Taps:
    edges = (positions(length + 1) * size).astype(FLOAT32) / np.float32(length)
    starts, ends = np.floor(edges[:-1]).astype(INT64), np.ceil(edges[1:]).astype(INT64)
    ctx.check(ends[-1] <= size, f"upstream's float32 puts the last of {length} windows past the size {size}")
    return Taps(np.stack([starts, ends - starts, np.zeros_like(starts)], 1))
