"""Counts the values that quantizing instructions clamp to their type's range."""

from collections.abc import Iterator

import numpy as np

from dspsim.analysis.checks.severities import finding
from dspsim.analysis.diagnose.roundings import LastStep
from dspsim.analysis.diagnose.trial import Trial
from dspsim.analysis.report.findings import Finding, Saturation
from dspsim.errors import Site
from dspsim.text.words import percent

_WARNED_SHARE = 0.05


class SaturationCounter:
    def __init__(self) -> None:
        self._counts: dict[Site, tuple[int, int]] = {}  # clamped, and in all

    def add(self, site: Site, trial: Trial) -> None:
        """One execution of an instruction, which has not run yet."""
        step = LastStep.of(trial)
        if step is None or (values := step.unclamped()) is None:
            return
        # With the zero point at the bottom of the range, clamping there is how a ReLU is fused.
        lowest = -np.inf if step.requantization.zero_point == step.range.min else step.range.min
        self._count(site, int(np.count_nonzero((values > step.range.max) | (values < lowest))), values.size)

    def merge(self, other: "SaturationCounter") -> None:
        for item in other.totals():
            assert item.site is not None
            self._count(item.site, item.clamped, item.elements)

    def _count(self, site: Site, clamped: int, elements: int) -> None:
        before = self._counts.get(site, (0, 0))
        self._counts[site] = before[0] + clamped, before[1] + elements

    def totals(self) -> list[Saturation]:
        return [
            Saturation.at(site, clamped, elements) for site, (clamped, elements) in self._counts.items() if elements
        ]

    def findings(self) -> Iterator[Finding]:
        for item in self.totals():
            if item.share >= _WARNED_SHARE:
                message = f"{item.clamped:,} of {item.elements:,} values ({percent(item.share)}) are clamped"
                yield finding(item.site, "saturation", message, clamped=item.clamped, elements=item.elements)
