"""Compares a simulated tensor with what is known of another party's: its values, its checksum or a few decimals."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.maps import DifferenceMap
from dspsim.analysis.comparison.pieces import in_pieces
from dspsim.errors import Error, ErrorCode
from dspsim.program.dtypes import Array, is_floating
from dspsim.program.records import Shape

_SHOWN_ELEMENTS = 8
_LOST_LINES = 2  # the most that a log may lack; if more could be, a wrong value might match a later element
_WHOLE_STEP = 0.02  # dequantizing rounds, so a difference this near to a whole number of steps is that number


class Interval(NamedTuple):
    """The least and the greatest value that each element may have. Where they are not apart, it must be exact."""

    low: Array
    high: Array


class BoardCheck(NamedTuple):
    """A golden header compared a result within its bound, and put the golden values in its place."""

    golden: int  # their checksum
    outside: int  # elements


class Checksum(NamedTuple):
    value: int
    accepted: bool = False  # the golden header that printed it found it right
    board_check: BoardCheck | None = None


class Printed(NamedTuple):
    """The first elements in memory. Floats are rounded to six decimals."""

    values: list[float]
    complete: bool  # if not, lines may be missing anywhere
    size: int | None = None  # of the tensor, where the log tells it
    significant: bool = False  # floats have six significant digits instead
    tail: int = 0  # so many of the values are the last elements instead


class Absent(NamedTuple):
    reason: str


Observation = Array | Checksum | Printed | Absent


@dataclass(frozen=True)
class Tolerance:
    """An element passes if it is within `atol + rtol * |simulated|`, or within `lsb` steps."""

    atol: float = 0
    rtol: float = 0
    lsb: float = 0
    approximate: bool = False  # it also passes within its operator's bound

    def __post_init__(self) -> None:
        for name, value in self.limits.items():
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise Error(ErrorCode.InvalidArgument, f"{name} must be a finite number, 0 or more; found {value!r}")
        if not isinstance(self.approximate, bool | np.bool_):
            raise Error(ErrorCode.InvalidArgument, f"approximate must be True or False; found {self.approximate!r}")

    @property
    def limits(self) -> dict[str, float]:
        return {"atol": self.atol, "rtol": self.rtol, "lsb": self.lsb}

    def __bool__(self) -> bool:
        """Whether it has a limit that holds for all operators."""
        return any(self.limits.values())

    def __str__(self) -> str:
        limits = ", ".join(f"{name} {value:g}" for name, value in self.limits.items() if value)
        if self.approximate:
            return f"{limits} or the operators' bounds" if limits else "the operators' bounds"
        return limits or "exact"


EXACT = Tolerance()


class Element(NamedTuple):
    position: tuple[int, ...]
    simulated: Any
    observed: Any


@dataclass(frozen=True)
class Difference:
    """How two tensors differ. Where only a checksum is known, every figure but `elements` is None.

    `failing` is then 0 if the board itself found all elements within their bound.
    """

    elements: int  # compared
    count: int | None = None  # of those that differ
    failing: int | None = None  # of those, how many lie outside the tolerance
    largest: float | None = None
    steps: float | None = None  # `largest` in units of `unit`
    unit: str | None = None  # "step" of the quantization scale, or without one "ulp" or the printed "decimal"
    rms: float | None = None
    first: tuple[Element, ...] = ()  # the first that fail, or if none does the first that differ
    checksums: tuple[int, int] | None = None  # simulated and observed
    result: int = 0  # which of its instruction's results this is
    maps: tuple[DifferenceMap, ...] = field(default=(), repr=False, compare=False)


def in_memory_order(array: Array, dim_order: Shape) -> Array:
    return np.ascontiguousarray(array.transpose(dim_order)).reshape(-1)


def crc32(array: Array, dim_order: Shape) -> int:
    """Of the bytes as they lie in a device's memory."""
    return zlib.crc32(in_memory_order(array, dim_order).view(np.uint8).data)


def differing(first: Array, second: Array) -> Array:
    """Where the bits differ. Any NaN equals any NaN, since CPUs choose its sign and payload freely."""
    bits = f"u{first.itemsize}"
    mask: Array = np.asarray(first.view(bits) != second.view(bits))
    if is_floating(first.dtype) and mask.any():
        with np.errstate(all="ignore"):
            mask = np.asarray(mask & ~(np.isnan(first) & np.isnan(second)))
    return mask


def reproduces(simulated: Array, observed: Observation, dim_order: Shape) -> bool:
    if isinstance(observed, np.ndarray):
        is_alike = simulated.shape == observed.shape
        return is_alike and not any(differing(*piece).any() for piece in in_pieces(simulated, observed))
    return compare(simulated, observed, dim_order) is None


def compare(
    simulated: Array,
    observed: Observation,
    dim_order: Shape,
    scale: float | None = None,
    tolerance: Tolerance = EXACT,
    bound: Interval | None = None,
) -> Difference | None:
    """None if nothing that is known differs. `scale` is that of a float tensor which holds dequantized values."""
    if isinstance(observed, Absent):
        return None
    if isinstance(observed, Checksum):
        own = crc32(simulated, dim_order)
        passes = bound is not None and observed.board_check == BoardCheck(own, outside=0)
        found = Difference(simulated.size, failing=0 if passes else None, checksums=(own, observed.value))
        return None if own == observed.value else found
    if isinstance(observed, Printed):
        return _compare_printed(simulated, observed, dim_order, scale, tolerance, bound)
    measurer, start = _Measurer(simulated, scale, tolerance), 0
    ends = [end.reshape(simulated.shape) for end in bound or ()]
    for ours, theirs, *own_ends in in_pieces(simulated, observed, *ends):
        if count := np.count_nonzero(mask := differing(ours, theirs)):
            chosen = slice(None) if count == len(mask) else np.flatnonzero(mask)
            inside = _inside(theirs[chosen], chosen, Interval(*own_ends)) if bound else None
            measurer.add(ours[chosen], theirs[chosen], partial(_places, mask, start), inside)
        start += len(mask)
    return measurer.difference()


def count_differing(first: Array, second: Array) -> int:
    return sum(int(np.count_nonzero(differing(*piece))) for piece in in_pieces(first, second))


def _places(mask: Array, start: int) -> Array:
    return start + np.flatnonzero(mask)


def _inside(values: Array, places: Array | slice, bound: Interval, slack: float | Array = 0) -> Array:
    low, high = (end.reshape(-1)[places].astype(np.float64) for end in bound)
    found = values.astype(np.float64)
    return np.asarray((low < high) & (low - slack <= found) & (found <= high + slack))


def _compare_printed(
    simulated: Array,
    printed: Printed,
    dim_order: Shape,
    scale: float | None,
    tolerance: Tolerance,
    bound: Interval | None,
) -> Difference | None:
    places = in_memory_order(np.arange(simulated.size).reshape(simulated.shape), dim_order)
    if printed.tail:
        places = np.concatenate([places[: len(printed.values) - printed.tail], places[-printed.tail :]])
    floating, style = is_floating(simulated.dtype), ".6g" if printed.significant else ".6f"
    rounded = simulated.reshape(-1)[places[: len(printed.values) + _LOST_LINES]].tolist()
    if floating:
        rounded = [float(format(value, style)) + 0.0 for value in rounded]
    remaining = iter(rounded)
    if not printed.complete and all(value in remaining for value in printed.values):
        return None
    theirs = np.array(printed.values, np.float64 if floating else simulated.dtype)
    if floating:
        theirs += 0.0  # C libraries disagree about the sign of a printed zero
    ours = np.array(rounded[: len(theirs)], theirs.dtype)
    mask = differing(ours, theirs)
    if not mask.any():
        return None
    places = places[: len(mask)][mask]
    slack = 5e-6 * np.abs(theirs[mask].astype(np.float64)) if printed.significant else 0.5e-6  # printing rounds
    measurer = _Measurer(simulated, scale or 1e-6, tolerance)
    measurer.add(
        ours[mask], theirs[mask], lambda: places, _inside(theirs[mask], places, bound, slack) if bound else None
    )
    found = measurer.difference()
    assert found is not None and found.rms is not None
    rms = found.rms * math.sqrt(simulated.size / len(mask))
    return replace(found, elements=len(mask), rms=rms, unit="step" if scale or not floating else "decimal")


class _Measurer:
    """Adds up the differing elements of a tensor, which may come in several pieces."""

    def __init__(self, whole: Array, scale: float | None, tolerance: Tolerance) -> None:
        self._shape, self._size, self._scale, self._tolerance = whole.shape, whole.size, scale, tolerance
        self._unit = "ulp" if is_floating(whole.dtype) and not scale else "step"
        self._count = self._failing = 0
        self._largest = self._steps = self._squares = 0.0
        self._first: dict[bool, list[Element]] = {True: [], False: []}  # by whether they fail

    def add(self, ours: Array, theirs: Array, places: Callable[[], Array], inside: Array | None) -> None:
        """Takes differing elements, and a maker of their row-major places. Those `inside` their bound pass."""
        tolerance = self._tolerance
        with np.errstate(all="ignore"):
            distance, steps = self._distances(ours, theirs)
            failing = np.ones(len(ours), bool) if inside is None else ~inside
            if tolerance:
                is_near = distance <= tolerance.atol + tolerance.rtol * np.abs(ours.astype(np.float64))
                failing &= ~((is_near & (distance < np.inf)) | (steps <= np.float64(tolerance.lsb)))
            self._squares += float(np.square(distance, dtype=np.float64).sum())
        fails = bool(failing.any())
        if room := _SHOWN_ELEMENTS - len(self._first[fails]):
            found = places()
            for i in np.flatnonzero(failing == fails)[:room]:
                position = tuple(map(int, np.unravel_index(found[i], self._shape)))
                self._first[fails].append(Element(position, _number(ours[i]), _number(theirs[i])))
        self._count += len(ours)
        self._failing += int(np.count_nonzero(failing))
        self._largest, self._steps = max(self._largest, float(distance.max())), max(self._steps, float(steps.max()))

    def _distances(self, ours: Array, theirs: Array) -> tuple[Array, Array]:
        """As they are, and in steps."""
        if not is_floating(ours.dtype):
            return (gap := _gap(ours, theirs)), gap
        distance = np.abs(theirs.astype(np.float64) - ours.astype(np.float64))
        distance[np.isnan(distance)] = np.inf
        if self._scale:
            steps = _whole_if_near(distance / self._scale)
        else:
            steps = _gap(_ordinal(ours), _ordinal(theirs)).astype(np.float64)
        steps[np.isinf(distance)] = np.inf
        return distance, steps

    def difference(self) -> Difference | None:
        if not self._count:
            return None
        rms, first = math.sqrt(self._squares / self._size), tuple(self._first[True] or self._first[False])
        return Difference(self._size, self._count, self._failing, self._largest, self._steps, self._unit, rms, first)


def _gap(first: Array, second: Array) -> Array:
    """|first - second| for integers of any width, without overflow."""
    unsigned = f"u{first.itemsize}"
    gap: Array = np.maximum(first, second).view(unsigned) - np.minimum(first, second).view(unsigned)
    return gap


def _ordinal(values: Array) -> Array:
    """Numbers the floats in ascending order, neighbours one apart."""
    bits = values.view(f"i{values.itemsize}")
    return np.where(bits < 0, ~(bits & np.iinfo(bits.dtype).max), bits)


def _whole_if_near(steps: Array) -> Array:
    whole = np.rint(steps)
    return np.where((whole > 0) & (np.abs(steps - whole) < _WHOLE_STEP), whole, steps)


def _number(value: Any) -> Any:
    """A float32 becomes the shortest decimal that identifies it."""
    return float(str(value)) if value.dtype == np.float32 else value.item()


def unsaturated(*arrays: Array) -> Array:
    """Where none of the arrays is at a limit of its type."""
    free = np.ones(arrays[0].shape, bool)
    for array in arrays:
        if array.dtype.kind in "iu":
            free &= (array > np.iinfo(array.dtype).min) & (array < np.iinfo(array.dtype).max)
        else:
            free &= np.isfinite(array)
    return free
