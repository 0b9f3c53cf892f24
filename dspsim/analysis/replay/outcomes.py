"""What a verdict on one more sample would count, found without a replay.

In a *steady* call no shape, parameter or jump depends on data. All such calls with the same input shapes run the same
instructions at the same scales, so one verdict gives the `Outline` of them all, and only the values need comparing.
"""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import Tolerance, compare, differing
from dspsim.analysis.report.verdict import Verdict
from dspsim.errors import Site
from dspsim.program.dtypes import Array
from dspsim.runtime.interpreter import Interpreter


class Outcome(NamedTuple):
    """What a data set's totals take from one sample."""

    mismatches: tuple[Site | None, ...] = ()
    defects: tuple[tuple[Site | None, str], ...] = ()  # each with its rule
    has_failure: bool = False
    partial: bool = False
    bounded: bool = False
    verdict: Verdict | None = None  # only if the sample may be the one that is shown

    @classmethod
    def of(cls, verdict: Verdict) -> "Outcome":
        mismatches = tuple(item.site for item in verdict.mismatches)
        defects = tuple((step.site, step.defect.rule) for step in verdict.defects if step.defect)
        return cls(mismatches, defects, bool(verdict.failure), verdict.partial, bool(verdict.bounded))

    @property
    def ok(self) -> bool:
        return not (self.mismatches or self.defects or self.has_failure)


class _Slot(NamedTuple):
    site: Site | None
    scale: float | None


class Outline(NamedTuple):
    steps: list[_Slot]
    outputs: list[_Slot]
    tolerance: Tolerance
    common: Outcome  # that of a sample without a mismatch

    @classmethod
    def of(cls, verdict: Verdict) -> "Outline | None":
        """None if more than the values decides, as operators' bounds do, which depend on their inputs."""
        if verdict.failure or verdict.tolerance.approximate:
            return None
        steps, outputs = ([_Slot(item.site, item.scale) for item in side] for side in (verdict.steps, verdict.outputs))
        return cls(steps, outputs, verdict.tolerance, Outcome.of(verdict)._replace(mismatches=()))

    def of_outputs(self, ours: Sequence[Any], theirs: Sequence[Array | None]) -> Outcome | None:
        """An output that is not recorded is None in `theirs`. Gives None if only a verdict can tell."""
        if not len(ours) == len(theirs) == len(self.outputs):
            return None
        known = (found for found in zip(self.outputs, ours, theirs, strict=True) if found[2] is not None)
        return self._outcome((slot, own, other) for slot, own, other in known if not same(own, other))

    def of_results(self, differences: Iterable[tuple[int, Any, Any]]) -> Outcome | None:
        """Takes what `in_lockstep` yields."""
        return self._outcome((self.steps[step], ours, theirs) for step, ours, theirs in differences)

    def _outcome(self, differences: Iterable[tuple[_Slot, Any, Any]]) -> Outcome | None:
        """It takes all of `differences` even once it cannot tell, since making them runs the method."""
        sites, is_known = [], True
        for slot, ours, theirs in differences:
            is_known = is_known and _are_alike(ours, theirs)
            if is_known and self._fails(ours, theirs, slot.scale):
                sites.append(slot.site)
        return self.common._replace(mismatches=tuple(sites)) if is_known else None

    def _fails(self, ours: Array, theirs: Array, scale: float | None) -> bool:
        if not self.tolerance:
            return bool(differing(ours, theirs).any())
        difference = compare(ours, theirs, (), scale, self.tolerance)
        return difference is not None and difference.failing != 0


def in_lockstep(ours: Interpreter, theirs: Interpreter, inputs: Sequence[Any]) -> Iterable[tuple[int, Any, Any]]:
    """Runs both, and yields each result whose bytes differ, with the number of its step. Ours then becomes theirs."""
    for step, sides in enumerate(zip_longest(ours.results(inputs), theirs.results(inputs), fillvalue=())):
        for first, second in zip_longest(*sides):
            if not same(first, second):
                yield step, first, second
                if _are_alike(first, second):
                    np.copyto(first, second)


def same(first: Any, second: Any) -> bool:
    """In type, shape and every byte."""
    if isinstance(first, list) or isinstance(second, list) or first is None or second is None:
        return False
    first, second = np.asarray(first), np.asarray(second)
    return bool(first.dtype == second.dtype and first.shape == second.shape and first.tobytes() == second.tobytes())


def _are_alike(first: Any, second: Any) -> bool:
    are_arrays = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    return are_arrays and (first.dtype, first.shape) == (second.dtype, second.shape)
