"""The page's plot of the error along the network, as inline SVG."""

import math
from collections.abc import Callable, Container
from html import escape

from dspsim.analysis.comparison.differences import Difference
from dspsim.analysis.pages.charts import legend
from dspsim.analysis.report import wording
from dspsim.analysis.report.records import Comparison
from dspsim.errors import source_suffix
from dspsim.text.words import percent

_WIDTH, _LEFT, _RIGHT = 1200, 64, 16
_PANEL, _HEADING, _STRIP = 120, 34, 12
_COLUMNS = 1000  # more instructions than this share their columns
_SEVERITY = ("match", "unchecked", "tolerated", "mismatch")

Measure = Callable[[Difference], float | None]


def error_plot(steps: list[Comparison], linked: Container[int]) -> str:
    """A column links to the element `s<index>` if its index in `steps` is in `linked`."""
    if all(step.status == "unchecked" for step in steps):
        return ""
    size = -(-len(steps) // _COLUMNS)
    columns = [steps[start : start + size] for start in range(0, len(steps), size)]
    width = (_WIDTH - _LEFT - _RIGHT) / len(columns)
    parts, top = [], 0.0
    panels: list[tuple[str, Measure, Callable[[float], str]]] = [
        ("Share of the elements that differ", _share, percent),
        ("Largest difference, in steps of the quantization scale", _steps, "{:,.0f}".format),
    ]
    for heading, measure, label in panels:
        if drawn := _panel(columns, width, top + _HEADING, measure, label):
            parts += [f'<text x="{_LEFT}" y="{top + _HEADING - 12}">{heading}</text>', *drawn]
            top += _HEADING + _PANEL
    top += 8
    tick = next(n * 10**e for e in range(8) for n in (1, 2, 5) if n * 10**e * width >= 48)
    for place, column in enumerate(columns):
        offset, worst = max(enumerate(column), key=lambda pair: _SEVERITY.index(pair[1].status))
        parts.append(_bar(worst.status, place, width, top, _STRIP))
        if place % tick == 0:
            middle = _LEFT + (place + 0.5) * width
            parts.append(f'<text x="{middle:.1f}" y="{top + 28}" text-anchor="middle">{column[0].instruction}</text>')
        area = f'x="{_LEFT + place * width:.1f}" width="{width:.2f}" height="{top + _STRIP}"'
        hit, index = f'<rect class="hit" {area}><title>{escape(_tip(worst))}</title></rect>', place * size + offset
        parts.append(f'<a href="#s{index}">{hit}</a>' if index in linked else hit)
    keys = {"own": "the instruction's own difference", "drift": "accumulated from the inputs on"} if top > 8 else {}
    keys |= {status: status for status in _SEVERITY[:3] if any(step.status == status for step in steps)}
    frame = f'viewBox="0 0 {_WIDTH} {top + 36}" role="img" aria-label="The error at each instruction"'
    return f"<svg {frame}>{''.join(parts)}</svg>{legend(keys)}"


def _share(difference: Difference) -> float | None:
    return difference.count and difference.count / difference.elements


def _steps(difference: Difference) -> float | None:
    return difference.steps if difference.unit == "step" and 1 <= (difference.steps or 0) < math.inf else None


def _panel(
    columns: list[list[Comparison]], width: float, top: float, measure: Measure, label: Callable[[float], str]
) -> list[str]:
    """Bars on a logarithmic scale: the accumulated difference behind, the own one in front."""

    def highest(differences: list[Difference | None]) -> float:
        return max((measure(difference) or 0 for difference in differences if difference), default=0)

    own = [highest([step.difference for step in column]) for column in columns]
    drift = [highest([step.drift for step in column]) for column in columns]
    values = [value for value in own + drift if value]
    if not values:
        return []
    low = math.floor(math.log10(min(values)))
    high = max(math.ceil(math.log10(max(values))), min(low + 1, 0) if measure is _share else 1)

    def height(value: float) -> float:
        return _PANEL * (math.log10(value) - low + 0.4) / (high - low + 0.4)

    parts = [f'<path class="grid" d="M{_LEFT} {top + _PANEL}H{_WIDTH - _RIGHT}"/>']
    for exponent in range(high, low - 1, -1 - (high - low) // 7):
        y = top + _PANEL - height(10.0**exponent)
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_WIDTH - _RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{escape(label(10.0**exponent))}</text>')
    for series in (drift, own):
        for place, (value, column) in enumerate(zip(series, columns, strict=True)):
            if value:
                kind = "drift" if series is drift else max((step.status for step in column), key=_SEVERITY.index)
                parts.append(_bar(kind, place, width, top + _PANEL - height(value), height(value)))
    return parts


def _bar(kind: str, place: int, width: float, top: float, height: float) -> str:
    left, drawn = _LEFT + place * width, width - 1 if width > 5 else width
    return f'<rect class="{kind}" x="{left:.2f}" y="{top:.1f}" width="{drawn:.2f}" height="{height:.1f}"/>'


def _tip(step: Comparison) -> str:
    figures = {"own": step.difference, "accumulated": step.drift}
    lines = [f"{name}: {wording.extent(difference)}" for name, difference in figures.items() if difference]
    return "\n".join([f"{step.instruction} {step.operator}{source_suffix(step.site)}: {step.status}", *lines])
