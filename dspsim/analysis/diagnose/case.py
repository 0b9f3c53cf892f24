"""A mismatch at one instruction, as the hypotheses and the patterns see it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dspsim import limits
from dspsim.analysis.comparison.differences import (
    Checksum,
    Observation,
    compare,
    count_differing,
    differing,
    reproduces,
)
from dspsim.analysis.comparison.pieces import in_pieces
from dspsim.analysis.diagnose.places import MemoryMap
from dspsim.analysis.diagnose.trial import Results, Trial
from dspsim.program.dtypes import Array
from dspsim.program.records import Shape
from dspsim.runtime.traits import Axes


class Hypothesis(NamedTuple):
    cause: str
    text: str
    results: Results | None  # what the instruction gives if it holds, or None if it cannot hold
    bits: tuple[str, ...] = ()  # see Comparison
    freedom: float = 0  # bits that a search chose to make it fit: log2 of the number of others like it
    subject: str = ""  # what it blames. The same cause with another subject is a rival
    doubt: str = ""  # why it is only a candidate, however well it fits
    by_place: bool = False  # any values would fit it, so it is offered for its place alone, and only as a last resort


@dataclass
class Allowance:
    """The work, as `Trial.work` counts it, that the mismatches of a run may still spend on the wider searches."""

    left: int = 15 * 10**8


class Focus(NamedTuple):
    """The first result that differs."""

    result: int
    simulated: Array
    observed: Array
    mask: Array
    axes: Axes


@dataclass
class Case:
    trial: Trial
    simulated: Results
    observed: list[Observation]
    stale: Results  # what lay in the results' memory before
    dim_orders: list[Shape]
    reads_inputs: bool
    reads_state: bool
    defect: str | None  # of the simulated target, for which the generic kernel stood in
    memory: MemoryMap
    inputs_known: bool  # no unchecked instruction fed it
    allowance: Allowance
    excerpts: list["Case | None"] = field(default_factory=list, init=False)  # the cache of `excerpt_of`
    leads: list[str] = field(default_factory=list)  # places that searches suspect, though they could not give the bits

    def reproduced_by(self, results: Results | None) -> bool:
        return results is not None and all(map(reproduces, results, self.observed, self.dim_orders))

    def support(self, results: Results) -> int:
        """How many elements speak for results that reproduce the observation: those known to differ from ours."""
        count = 0
        for ours, theirs, observed, order in zip(self.simulated, results, self.observed, self.dim_orders, strict=True):
            known = theirs if isinstance(observed, Checksum) else observed
            if isinstance(known, np.ndarray):
                count += count_differing(ours, known)
            elif difference := compare(ours, known, order):
                count += difference.count or 0
        return count

    def information(self, results: Results, enough: float) -> float:
        """A low estimate of the bits that it takes to write down how these results differ from ours.

        It may stop counting once it has `enough`.
        """
        total = 0.0
        for ours, theirs, observed in zip(self.simulated, results, self.observed, strict=True):
            if not isinstance(observed, np.ndarray | Checksum):
                return 4.0 * self.support(results)
            bits = 0.0
            for piece in in_pieces(ours, theirs):
                if (bits := bits + _bits_between(*piece)) >= enough:
                    break
            total += min(bits, 32) if isinstance(observed, Checksum) else bits
        return total

    def knowing(self, results: Results) -> "Case":
        """The same case, with values in the place of the checksums that they reproduce."""
        pairs = zip(results, self.observed, strict=True)
        return replace(self, observed=[ours if isinstance(other, Checksum) else other for ours, other in pairs])

    def with_result(self, index: int, values: Array) -> Results:
        return [*self.simulated[:index], values, *self.simulated[index + 1 :]]

    @cached_property
    def is_large(self) -> bool:
        """Whether searches that widen or number every element would take too much time and memory."""
        return sum(result.nbytes for result in self.simulated) > limits.SEARCHED_BYTES.value

    @cached_property
    def is_slight(self) -> bool:
        """Whether the differences are as small as another rounding or order of sums makes them."""
        if (focus := self.focus) is None:
            return False
        ours, theirs = (array[focus.mask].astype(np.float64) for array in (focus.simulated, focus.observed))
        if focus.simulated.dtype.kind != "f":
            return bool((abs(ours - theirs) <= 2).all())
        scale = abs(focus.simulated[np.isfinite(focus.simulated)]).max(initial=0)
        return bool((abs(ours - theirs) <= 16 * np.finfo(focus.simulated.dtype).eps * scale).all())

    @cached_property
    def focus(self) -> Focus | None:
        """None if its values are not known in full."""
        for index, (ours, theirs) in enumerate(zip(self.simulated, self.observed, strict=True)):
            if isinstance(theirs, np.ndarray) and (mask := differing(ours, theirs)).any():
                axes = self.trial.operator.traits.result_axes(self.trial.arguments, ours.ndim)
                return Focus(index, ours, theirs, mask, axes)
        return None


def any_along(mask: Array, axis: int) -> Array:
    """For each index along the axis, whether its slice has an element that is set."""
    return np.asarray(mask.any(tuple(dim for dim in range(mask.ndim) if dim != axis)))


def indices_along(mask: Array, axis: int) -> list[int]:
    return list(np.flatnonzero(any_along(mask, axis)).tolist())


def _bits_between(ours: Array, theirs: Array) -> float:
    mask = differing(ours, theirs)
    if ours.dtype.kind == "f":
        ours, theirs = (array.view(f"i{array.itemsize}") for array in (ours, theirs))
    gaps = abs(ours[mask].astype(np.float64) - theirs[mask].astype(np.float64))
    return float(np.minimum(np.log2(1 + 2 * gaps), 16).sum())
