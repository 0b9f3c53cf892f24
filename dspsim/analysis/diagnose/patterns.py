"""Describes a difference that no hypothesis reproduces. A pattern is named only where chance would hardly give it."""

from collections.abc import Iterator, Sequence
from math import inf, prod

import numpy as np

from dspsim.analysis.comparison.differences import Checksum, compare, in_memory_order, reproduces, unsaturated
from dspsim.analysis.comparison.pieces import PIECE_ELEMENTS, in_pieces
from dspsim.analysis.diagnose.case import Case, Focus, any_along, indices_along
from dspsim.analysis.diagnose.conversions import UNDEFINED_CONVERSION, undefined_conversion_pattern
from dspsim.analysis.diagnose.excerpts import excerpt_of
from dspsim.analysis.diagnose.roundings import distance_from_ties
from dspsim.analysis.report.records import Explanation
from dspsim.program.dtypes import Array, is_floating
from dspsim.text.words import counted, listed

_CHANCE = 0.01
_NEAR_TIE = 1 / 64  # of a step
_LAST_BITS = 16  # ulps
_WIDEST_BORDER = 8


def pattern_of(case: Case) -> Explanation:
    if text := undefined_conversion_pattern(case):
        return Explanation(UNDEFINED_CONVERSION, False, text)
    if case.focus is None:
        if any(isinstance(item, Checksum) for item in case.observed):
            text = "no hypothesis fits the checksum. To see the values, add a dump of this result with --tensor"
        else:
            text = "no hypothesis fits, and a few decimals cannot show a pattern"
        return Explanation("unknown", False, text)
    found = [*_in_values(case, case.focus), *_in_places(case, case.focus)]
    texts = [text for _, text in found[:2]] or ["no hypothesis fits, and the differences show no pattern"]
    if not found and (gain := _gain(case, case.focus)):
        suspects = _suspect(case, "a multiplier, shift or scale")
        texts = [f"the results are about {gain:.3g} times what they should be{suspects}"]
    elif case.focus.mask.size >= 64 and case.focus.mask.mean() > 0.5 and not found and not case.inputs_known:
        texts = ["most elements differ"]
    elif case.focus.mask.size >= 64 and case.focus.mask.mean() > 0.5 and not found:
        texts = ["most elements differ, as if its weights or parameters were others, or its memory were overwritten"]
    return Explanation(found[0][0] if found else "unknown", False, "; ".join(texts + _direction(case.focus)))


def _suspect(case: Case, what: str) -> str:
    """Behind unchecked instructions, the pattern may have come in with the input."""
    return f": suspect {what}" if case.inputs_known else ""


def _channel_suspects(case: Case) -> str:
    trial = case.trial
    if trial.roles.weight not in trial.inputs:
        return ""
    is_grouped = trial.arguments.get("groups", 1) != 1
    return _suspect(case, "its weights, its bias or its part of the input" if is_grouped else "its weights or its bias")


def _span_of(flags: Array) -> tuple[int, int]:
    """The first and the last that is set."""
    return int(flags.argmax()), len(flags) - 1 - int(flags[::-1].argmax())


def _in_values(case: Case, focus: Focus) -> Iterator[tuple[str, str]]:
    ours, theirs, mask = focus.simulated, focus.observed, focus.mask
    difference = compare(ours, theirs, ())
    assert difference is not None and difference.steps is not None and difference.largest is not None
    if is_floating(ours.dtype):
        spacing = abs(float(np.nextafter(ours.dtype.type(1), ours.dtype.type(2))) - 1)
        scale = max(_largest_finite(piece) for (piece,) in in_pieces(ours))
        if difference.steps <= _LAST_BITS or difference.largest <= _LAST_BITS * spacing * scale:
            library = "another C library, " if case.trial.operator.libm or case.trial.operator.maths else ""
            yield (
                "last-bits",
                f"only the last bits differ, as with {library}a fused multiply-add or another order of sums",
            )
    elif difference.steps == 1 and (farthest := _farthest_from_ties(case)) <= _NEAR_TIE:
        near = f"within {farthest:.1g} of a step from a tie" if farthest else "exactly on a tie"
        yield "ties", f"only ties differ: before rounding, each differing value lies {near}"
    if is_floating(ours.dtype) and _columns_are_offset(focus, difference.largest):
        yield "offset", "each column is off by about a constant, as from a stray bias"
    if np.count_nonzero(mask) >= 8 and reproduces(theirs, np.broadcast_to(theirs.flat[0], theirs.shape), ()):
        yield "constant", f"every element is {theirs.flat[0]}, as if the output had been filled, or never written"


def _largest_finite(values: Array) -> float:
    values = values.astype(np.float64)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _farthest_from_ties(case: Case) -> float:
    """Of the differing elements. A large result is looked at only if those of an excerpt lie near."""
    if case.is_large and ((excerpt := excerpt_of(case)) is None or _farthest_from_ties(excerpt) > _NEAR_TIE):
        return inf
    distances = distance_from_ties(case)
    return inf if distances is None or case.focus is None else float(distances[case.focus.mask].max())


def _columns_are_offset(focus: Focus, largest_gap: float) -> bool:
    """Within the rounding of float sums, which no hypothesis can then match in every bit."""
    if not focus.mask.ndim:
        return False
    axis = -1 if focus.axes.channel is None else focus.axes.channel
    ours, theirs = (np.moveaxis(a, axis, -1).reshape(-1, a.shape[axis]) for a in (focus.simulated, focus.observed))
    if len(ours) < 3:
        return False
    low, high, step = inf, -inf, max(PIECE_ELEMENTS // ours.shape[1], 1)
    for start in range(0, len(ours), step):
        gaps = theirs[start : start + step].astype(np.float64) - ours[start : start + step]
        low, high = np.minimum(low, gaps.min(0)), np.maximum(high, gaps.max(0))
    return bool(np.max(high - low) < 1e-3 * largest_gap)


def _gain(case: Case, focus: Focus) -> float | None:
    """The one factor, if there is any, that takes quantized results to the observed ones within their rounding."""
    zero_point = case.trial.arguments.get(case.trial.roles.output_zero_point)
    if focus.simulated.dtype.kind not in "iu" or type(zero_point) is not int:
        return None

    def centred(sides: Sequence[Array]) -> list[Array]:
        free = unsaturated(*sides)
        return [side[free].astype(np.float64) - zero_point for side in sides]

    sides, step = (focus.simulated, focus.observed), focus.mask.size // PIECE_ELEMENTS | 1 if case.is_large else 1
    ours, theirs = centred([side.reshape(-1)[::step] for side in sides])  # a sample gives the factor
    if not ours.any() or np.count_nonzero(ours != theirs) < 3 or np.abs(theirs - ours).max() < 2:
        return None
    gain = float((ours * theirs).sum() / (ours * ours).sum())
    pieces = map(centred, in_pieces(*sides))
    return (
        gain if all((np.abs(theirs - gain * ours) <= 0.75 * (1 + abs(gain))).all() for ours, theirs in pieces) else None
    )


def _in_places(case: Case, focus: Focus) -> Iterator[tuple[str, str]]:
    mask, count, (channel, spatial) = focus.mask, int(np.count_nonzero(focus.mask)), focus.axes
    if case.trial.operator.schema.returns_scalar:  # a number has no place in memory
        yield "element", "a single element differs"
        return
    if count == 1:
        yield "element", f"a single element differs: {_bytes_words(case, focus)}"
        return
    confined = [dim for dim, size in enumerate(mask.shape) if _unlikely(1 / size, count - 1)]
    confined = [dim for dim in confined if np.count_nonzero(any_along(mask, dim)) == 1]
    if channel in confined:
        suspects = _channel_suspects(case)
        yield "channel", f"only channel {indices_along(mask, channel)[0]} of {mask.shape[channel]} differs{suspects}"
    if width := _border_width(mask, spatial, count):
        # Damaged rows at the top or the bottom of the input spoil one border too.
        suspects = "the padding" if _lies_all_round(mask, spatial, width) else "the padding, or the input at that side"
        yield "borders", f"only the borders differ, {counted(width, 'element')} deep{_suspect(case, suspects)}"
    elif others := [dim for dim in confined if dim != channel]:
        index = ", ".join(str(indices_along(mask, dim)[0]) if dim in others else ":" for dim in range(mask.ndim))
        yield "channel" if channel is None and others == [1] else "slice", f"only the slice [{index}] differs"
    if channel is not None and channel not in confined:
        channels, size = indices_along(mask, channel), mask.shape[channel]
        if len(channels) <= size / 2 and count >= 4 * len(channels) and _unlikely(len(channels) / size, count // 2):
            yield "channels", f"only channels {listed(channels)} of {size} differ"
    first, last = _span_of(in_memory_order(mask, case.dim_orders[focus.result]))
    span = last - first + 1
    if not confined and span <= min(mask.size / 2, 2 * count) and _unlikely(span / mask.size, count - 2):
        text = f"only elements {first:,} to {last:,} in memory differ, as if overwritten or skipped"
        yield "block", f"{text}: {_bytes_words(case, focus)}"


def _bytes_words(case: Case, focus: Focus) -> str:
    (first, last), size = _span_of(in_memory_order(focus.mask, case.dim_orders[focus.result])), focus.simulated.itemsize
    stretch = first * size, (last + 1) * size
    return case.memory.words("the output", case.trial.results[focus.result], [stretch])


def _border_width(mask: Array, spatial: tuple[int, ...], count: int) -> int:
    sides = [dim for dim in spatial if mask.shape[dim] > 1]
    for width in range(1, _WIDEST_BORDER + 1) if sides else ():
        interior = mask[tuple(slice(width, -width) if dim in sides else slice(None) for dim in range(mask.ndim))]
        if not interior.any():
            return width if _unlikely(1 - interior.size / prod(mask.shape), count) else 0
    return 0


def _lies_all_round(mask: Array, spatial: tuple[int, ...], width: int) -> bool:
    """Whether no single side holds all the differences."""
    along = ((indices_along(mask, dim), mask.shape[dim]) for dim in spatial if mask.shape[dim] > 1)
    return not any(found[-1] < width or found[0] >= size - width for found, size in along)


def _unlikely(share: float, count: int) -> bool:
    """Whether so many elements, if they were scattered, would hardly all fall into that share of the tensor."""
    return count > 0 and share**count < _CHANCE


def _direction(focus: Focus) -> list[str]:
    if focus.simulated.dtype.kind not in "iu" or np.count_nonzero(focus.mask) < 8:
        return []
    low, high = inf, -inf
    for ours, theirs, mask in in_pieces(focus.simulated, focus.observed, focus.mask):
        if len(gaps := theirs[mask].astype(np.float64) - ours[mask]):
            low, high = min(low, gaps.min()), max(high, gaps.max())
            if low * high <= 0:
                return []
    amount = f"{abs(low):.0f} " if low == high else ""
    return [f"all that differ are {amount}too {'high' if low > 0 else 'low'}"]
