"""Resizing and sampling of images. Coordinates and weights are computed in float32, as upstream does."""

from functools import partial

import numpy as np

from dspsim.errors import ErrorCode
from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.spatial.grid_sample import GridSample
from dspsim.kernels.spatial.resampling import AxisWeights, Resample
from dspsim.ops.common.arguments import check_shape, resize_like
from dspsim.ops.common.moves import compute, converted, positions, taken
from dspsim.ops.common.promotion import C_FLOATS, FLOATS, NUMBERS, check_kernel_type
from dspsim.ops.common.releases import label_unknown_formula
from dspsim.ops.common.windows import channels_last
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_MANY_CHANNELS = 8  # with this many, an inner loop over the channels is the faster one
_HALF = np.float32(0.5)
RESAMPLING = Traits(Family.RESAMPLING, Layout.CHANNELS_FIRST, Roles(input="input"))


def resize_image(
    ctx: KernelRuntimeContext, input: Tensor, output_size: list[int] | None, factors: list[float] | None, out: Tensor
) -> list[float]:
    """Checks the arguments and resizes `out`. Returns the scale factors of the height and the width."""
    check_kernel_type(ctx, input, NUMBERS)
    ctx.check_rank(input, 4)
    ctx.check_same_dim_order(input, out)
    sizes, given = input.shape[2:], factors if output_size is None else output_size
    if given is None or (output_size is not None and factors is not None):
        ctx.fail("give either output_size or scale_factors")
    if len(given) != 2 or not all(0 < value < 2**31 for value in given):
        ctx.fail(f"the sizes or factors must be two positive numbers below 2**31, found {given[:8]}")
    ctx.check(all(sizes), f"input must have rows and columns, found {input}")
    lengths = output_size or [int(size * factor) for size, factor in zip(sizes, given, strict=True)]
    ctx.check(all(lengths), f"scale_factors {factors} leave nothing of {input}")
    resize_like(ctx, out, [*input.shape[:2], *lengths], input)
    return factors or [length / size for size, length in zip(sizes, lengths, strict=True)]


def _pitch(size: int, length: int, factor: float, align_corners: bool) -> np.float32:
    """The distance between outputs, in input pixels."""
    if align_corners:
        return np.float32((size - 1) / (length - 1) if length > 1 else 0)
    return np.float32(1 / np.float64(factor))


def _both_as_pixels(source: Operand, out: Operand) -> list[Operand]:
    """Both as [images, height, width, channels]. With few channels, each counts as an image of one channel."""
    batch, channels = source.shape[:2]
    if channels < _MANY_CHANNELS and source.contiguous and out.contiguous:
        return [operand.reshape((batch * channels, *operand.shape[2:], 1)) for operand in (source, out)]
    return [channels_last(source), channels_last(out)]


@op("aten::upsample_nearest2d.vec_out", traits=RESAMPLING, upstream=portable_file("op_upsample_nearest2d.cpp"))
def upsample_nearest2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    output_size: list[int] | None,
    scale_factors: list[float] | None,
    *,
    out: Tensor,
) -> None:
    factors = resize_image(ctx, input, output_size, scale_factors, out)
    if not out.size:
        return
    result, destination = _both_as_pixels(input.view, out.view)
    for dim in (2, 1):
        size, length = result.shape[dim], destination.shape[dim]
        table = (positions(length).astype(FLOAT32) * _pitch(size, length, factors[dim - 1], False)).astype(INT64)
        result = taken(ctx, result, dim, Operand.of(table.clip(0, size - 1)), destination if dim == 1 else None)


def _neighbours(
    ctx: KernelRuntimeContext, size: int, length: int, pitch: np.float32, align_corners: bool
) -> AxisWeights:
    """For each output, the two inputs that bilinear interpolation reads, and their weights."""
    steps = positions(length)
    if size == length:
        return np.stack([steps, steps], 1), np.tile(np.array([1, 0], FLOAT32), (length, 1))
    places = steps.astype(FLOAT32)
    if align_corners:
        places = pitch * places
    elif ctx.fuses(FLOAT32):  # float64 holds the product and, where it is positive, the difference
        places = np.maximum(((places + _HALF).astype(FLOAT64) * pitch - 0.5).astype(FLOAT32), 0)
    else:
        places = np.maximum(pitch * (places + _HALF) - _HALF, 0)
    first = places.astype(INT64).clip(0, size - 1)
    share = (places - first.astype(FLOAT32)).clip(0, 1)
    return np.stack([first, np.minimum(first + 1, size - 1)], 1), np.stack([1 - share, share], 1)


def _triangles(most_taps: int | None, size: int, length: int, pitch: np.float32, align_corners: bool) -> AxisWeights:
    """For each output, the start and size of its antialiasing window, and the weights.

    The weights form a triangle, which widens as the image shrinks.
    """
    centres, support = pitch * (positions(length).astype(FLOAT32) + _HALF), max(pitch, np.float32(1))
    starts = (centres - support + _HALF).astype(INT64).clip(0, size)
    counts = np.maximum((centres + support + _HALF).astype(INT64).clip(0, size) - starts, 0)
    counts = counts.clip(0, most_taps)
    widest = max(int(counts.max()), 1)
    taps = positions(length * widest).reshape(length, widest) % widest
    distances = ((starts[:, None] + taps).astype(FLOAT32) - centres[:, None] + _HALF) * (np.float32(1) / support)
    weights = np.maximum(1 - abs(distances), 0) * (taps < counts[:, None])  # 0 past the window's end
    totals = weights.cumsum(1)[:, -1]
    weights /= totals[:, None]
    vacant = ~(totals > 0)  # such an output takes the nearest input
    starts[vacant], counts[vacant], weights[vacant] = centres[vacant].astype(INT64).clip(0, size - 1), 1, 1
    return np.stack([starts, counts], 1), weights


def _resample(
    ctx: KernelRuntimeContext, source: Operand, out: Operand, factors: list[float], align_corners: bool, antialias: bool
) -> None:
    if out.size:
        axis_of = partial(_triangles, ctx.target.release.antialiasing_taps) if antialias else partial(_neighbours, ctx)
        rows, columns = [
            axis_of(size, length, _pitch(size, length, factor, align_corners), align_corners)
            for size, length, factor in zip(source.shape[2:], out.shape[2:], factors, strict=True)
        ]
        source, out = _both_as_pixels(source, out)
        source = converted(ctx, source, FLOAT64 if source.dtype == FLOAT64 else FLOAT32)
        fused = ctx.fuses(out.dtype if antialias else source.dtype)
        compute(ctx, Resample(rows, columns, out.dtype if antialias else None, fused), [source], out)


@op(
    "aten::upsample_bilinear2d.vec_out",
    traits=RESAMPLING,
    upstream=portable_file("op_upsample_bilinear2d.cpp"),
    contracts=True,
)
def upsample_bilinear2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
    *,
    out: Tensor,
) -> None:
    factors = resize_image(ctx, input, output_size, scale_factors, out)
    _resample(ctx, input.view, out.view, factors, align_corners, antialias=False)


@op(
    "aten::_upsample_bilinear2d_aa.out",
    traits=RESAMPLING.with_roles(input="self"),
    upstream=portable_file("op_upsample_bilinear2d_aa.cpp"),
    contracts=True,
)
def upsample_antialiased(
    ctx: KernelRuntimeContext,
    self: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None = None,
    scales_w: float | None = None,
    *,
    out: Tensor,
) -> None:
    check_shape(ctx, out, [*self.shape[:2], *output_size[:32]])
    factors = resize_image(ctx, self, output_size, None, out)
    if scales_h is not None and scales_w is not None:
        factors = [scales_h, scales_w]
        ctx.check(min(factors) > 2**-31, f"scales_h and scales_w must be positive, found {factors}")
    _resample(ctx, self.view, out.view, factors, align_corners, antialias=True)


@op("aten::grid_sampler_2d.out", traits=RESAMPLING, upstream=portable_file("op_grid_sampler_2d.cpp"), contracts=True)
def grid_sampler_2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    grid: Tensor,
    interpolation_mode: int,
    padding_mode: int,
    align_corners: bool,
    *,
    out: Tensor,
) -> None:
    ctx.check_rank(input, 4)
    ctx.check_default_dim_order(input)
    ctx.check_dtype(grid, [input.dtype])
    if grid.rank != 4 or grid.shape[::3] != (input.shape[0], 2):
        ctx.fail(f"grid must have the shape [{input.shape[0]}, height, width, 2], found {grid}")
    modes = [interpolation_mode, padding_mode]
    ctx.check(set(modes) <= {0, 1, 2}, f"interpolation_mode and padding_mode must be 0, 1 or 2, found {modes}")
    if input.dtype.name not in (C_FLOATS if interpolation_mode else FLOATS):
        ctx.fail(f"dspsim does not model this mode for coordinates in {input.dtype.name}", ErrorCode.NotSupported)
    label_unknown_formula(ctx, input)
    resize_like(ctx, out, input.shape[:2] + grid.shape[1:3], input)
    ctx.check(input.size or not out.size, f"input must have rows and columns, found {input}")
    operands = [converted(ctx, operand, working_dtype(input.dtype)) for operand in (input.raw, grid.view)]
    kernel = GridSample(interpolation_mode, padding_mode, align_corners, ctx.fuses(operands[0].dtype))
    compute(ctx, kernel, operands, out.view)
