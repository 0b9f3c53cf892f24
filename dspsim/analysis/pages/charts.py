"""Bar charts as inline SVG."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from dspsim.analysis.pages.frame import escaped

_WIDTH, _LEFT, _RIGHT = 1200, 64, 16
_HEADING, _HEIGHT, _FOOT = 34, 130, 24
_LINES = 4  # of the grid, above the axis
_LEAST_BAR = 1.5  # pixels, so that a bar of no height still shows that there is a figure


class Bar(NamedTuple):
    kind: str  # its colour: a status, "plain", or the paler "drift"
    low: float
    high: float
    columns: int = 1  # it may reach over those to its right


class ChartColumn(NamedTuple):
    label: str
    tip: str
    bars: Sequence[Bar]  # from back to front


def bar_chart(
    heading: str, columns: Sequence[ChartColumn], top: float, axis_label: Callable[[float], str] = "{:g}".format
) -> str:
    """On a linear scale from 0 to `top`."""
    if not columns or top <= 0:
        return ""
    width, bottom = (_WIDTH - _LEFT - _RIGHT) / len(columns), _HEADING + _HEIGHT
    parts = [f'<text x="{_LEFT}" y="{_HEADING - 12}">{escaped(heading)}</text>']
    for line in range(_LINES + 1):
        y, label = bottom - _HEIGHT * line / _LINES, escaped(axis_label(top * line / _LINES))
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_WIDTH - _RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{label}</text>')
    labelled_every, gap = int(36 // width) + 1, width / 8 if width > 3 else 0
    for place, column in enumerate(columns):
        left = _LEFT + place * width
        for bar in column.bars:
            height = max(_HEIGHT * (bar.high - bar.low) / top, _LEAST_BAR)
            y = bottom - _HEIGHT * bar.low / top - height
            area = f'x="{left + gap:.2f}" y="{y:.1f}" width="{bar.columns * width - 2 * gap:.2f}" height="{height:.1f}"'
            parts.append(f'<rect class="{bar.kind}" {area}/>')
        if place % labelled_every == 0:
            position = f'x="{left + width / 2:.1f}" y="{bottom + 16}"'
            parts.append(f'<text {position} text-anchor="middle">{escaped(column.label)}</text>')
        area = f'x="{left:.2f}" y="{_HEADING}" width="{width:.2f}" height="{_HEIGHT}"'
        parts.append(f'<rect class="hit" {area}><title>{escaped(column.tip)}</title></rect>')
    frame = f'viewBox="0 0 {_WIDTH} {bottom + _FOOT}" role="img" aria-label="{escaped(heading)}"'
    return f"<svg {frame}>{''.join(parts)}</svg>"


def legend(keys: Mapping[str, str]) -> str:
    """From the kinds of bar to what they mean."""
    entries = "".join(f'<span><i class="{kind}"></i>{escaped(words)}</span>' for kind, words in keys.items())
    return f'<p class="legend">{entries}</p>'
