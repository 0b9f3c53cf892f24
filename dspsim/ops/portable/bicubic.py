"""Antialiased bicubic resizing. It filters along the width and then along the height, as PyTorch does."""

from typing import NamedTuple

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.reductions import Fold
from dspsim.ops.common.arguments import replaced
from dspsim.ops.common.folds import fold
from dspsim.ops.common.moves import along, computed, converted, positions, store, taken
from dspsim.ops.common.promotion import FLOATS, check_kernel_type, compute_type
from dspsim.ops.common.releases import label_at_best
from dspsim.ops.common.terms import Term
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.portable.upsampling import RESAMPLING, resize_image
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT64, INT32, INT64, UINT8, Array, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.targets.target import Label

_MOST_BITS = 22


class _Filter(NamedTuple):
    """Each has a row for each output along one axis, and a column for each tap of the widest window."""

    places: Array
    inside: Array  # false for a tap past the end of this output's window
    weights: Array


@op(
    "aten::_upsample_bicubic2d_aa.out",
    traits=RESAMPLING.with_roles(input="self"),
    upstream=portable_file("op_upsample_bicubic2d_aa.cpp"),
    contracts=True,
)
def upsample_bicubic_antialiased(
    ctx: KernelRuntimeContext,
    self: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None = None,
    scales_w: float | None = None,
    *,
    out: Tensor,
) -> None:
    check_kernel_type(ctx, self, (*FLOATS, "uint8"))
    resize_image(ctx, self, output_size, None, out)
    for factor in (scales_h, scales_w):
        ctx.check(
            not factor or factor < 0 or factor > 2**-31, f"scales_h and scales_w must not be tiny, found {factor}"
        )
    if not out.size:
        return
    result = converted(ctx, self.view, compute_type(self.dtype))
    for dim, factor in ((3, scales_w), (2, scales_h)):
        size, length = self.shape[dim], out.shape[dim]
        if length != size:
            pitch = _pitch(size, length, factor, align_corners, FLOAT64 if self.dtype == UINT8 else result.dtype)
            apply = _filtered_in_fixed_point if self.dtype == UINT8 else _filtered
            result = apply(ctx, result, dim, _filter(size, length, pitch))
    if ctx.fuses(compute_type(self.dtype)):  # how a compiler would fuse the sums is not modelled
        label_at_best(ctx, Label.APPROXIMATE)
    store(ctx, result, out.view)


def _pitch(size: int, length: int, factor: float | None, align_corners: bool, dtype: DType) -> Array:
    """The distance between outputs, in input pixels."""
    if align_corners:
        return np.array((size - 1) / (length - 1) if length > 1 else 0, dtype)
    return np.array(1 / factor if factor and factor > 0 else size / length, dtype)


def _filter(size: int, length: int, pitch: Array) -> _Filter:
    dtype, stretch = pitch.dtype, np.maximum(pitch, 1)
    centres = pitch * (positions(length).astype(dtype) + 0.5)
    starts, ends = ((centres + side * stretch + 0.5).astype(INT64).clip(0, size) for side in (-2, 2))
    widest = max(int((ends - starts).max()), 1)
    places = starts[:, None] + positions(length * widest).reshape(length, widest) % widest
    inside = places < ends[:, None]
    weights = np.where(inside, _cubic((places.astype(dtype) - centres[:, None] + 0.5) * (1 / stretch)), 0)
    totals = weights.cumsum(1)[:, -1:]
    weights = np.where(totals != 0, weights / totals, weights).astype(dtype)
    return _Filter(places.clip(0, size - 1), inside, weights)


def _filtered(ctx: KernelRuntimeContext, source: Operand, dim: int, taps: _Filter) -> Operand:
    (places, inside, weights), dtype = taps, source.dtype
    pixels = taken(ctx, source, dim, Operand.of(places))
    factors, used = (Term(along(Operand.of(table), dim, pixels.shape)) for table in (weights, inside))
    terms = computed(ctx, (Term(pixels) * factors).where(used, 0))
    taps_last = terms.permute([*(axis for axis in range(5) if axis != dim + 1), dim + 1])
    sums = Operand.temporary(dtype, replaced(source.shape, dim, len(places)))
    return fold(ctx, Fold.SUM, taps_last, sums, dtype, from_zero=True)


def _filtered_in_fixed_point(ctx: KernelRuntimeContext, source: Operand, dim: int, taps: _Filter) -> Operand:
    """The weights get as many fraction bits as int16 leaves them, and the result is rounded to uint8's range."""
    largest = taps.weights.max()
    bits = next((bits for bits in range(1, _MOST_BITS) if int(0.5 + largest * 2 ** (bits + 1)) >= 2**15), _MOST_BITS)
    weights = (taps.weights * 2**bits + np.copysign(0.5, taps.weights)).astype(INT32)
    sums = Term(_filtered(ctx, converted(ctx, source, INT32), dim, taps._replace(weights=weights)))
    return computed(ctx, (sums + (1 << bits - 1)).binary("right_shift", bits).clamp(0, 255))


def _cubic(distances: Array) -> Array:
    """Keys's kernel, with a = -0.5."""
    x = abs(distances)
    near, far = (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5
    return np.where(x < 1, near, np.where(x < 2, far, 0))
