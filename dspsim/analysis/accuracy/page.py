"""An accuracy report as a page."""

import numpy as np

from dspsim.analysis.accuracy import wording
from dspsim.analysis.accuracy.records import AccuracyRecord, Blame, LayerFigures
from dspsim.analysis.pages.charts import Bar, ChartColumn, bar_chart, legend
from dspsim.analysis.pages.frame import bullets, escaped, html_table, page
from dspsim.errors import source_suffix, source_text
from dspsim.text.words import counted

_TOP = 60.0  # dB at which the charts end
_MOST_CHANNELS = 512  # more than this share their columns


def accuracy_page(record: AccuracyRecord) -> str:
    compared = record.reference is not None
    paired = [layer for layer in record.layers if layer.paired_with]
    rows = [wording.layer_cells(layer, compared) for layer in record.layers]
    classes = [_status(layer, record) for layer in record.layers]
    sections = {
        "Results": bullets(wording.totals(record)),
        "The layer that loses most": _card(record.blame) if record.blame else "",
        "Error along the network": _errors(record) if paired else "",
        "Channels": _channels(record) if paired else "",
        "Ranges": _ranges(record),
        "Layers": html_table(wording.LAYER_HEADER, rows, wording.LAYER_HEADER[2:-1], classes),
        "Notes": bullets(wording.notes(record)),
    }
    status = {True: "match", False: "mismatch", None: "unchecked"}[record.close]
    return page(
        wording.headline(record), status, [counted(record.samples, "sample"), *record.provenance.lines], sections
    )


def _status(layer: LayerFigures, record: AccuracyRecord) -> str:
    return "mismatch" if record.blame and layer is record.blame.layer else ""


def _clamped(value: float | None) -> float:
    return min(max(value or 0, 0), _TOP)


def _column(layer: LayerFigures, figures: str, bars: list[Bar]) -> ChartColumn:
    tip = f"{layer.instruction} {layer.site.operator}{source_suffix(layer.site)}\n{figures}"
    return ChartColumn(str(layer.instruction), tip, bars)


def _card(blame: Blame) -> str:
    source = source_text(blame.layer.site)
    code = f"<p><code>{escaped(source)}</code></p>" if source else ""
    sentences = "".join(f"<p>{escaped(line)}</p>" for line in wording.blame_sentences(blame))
    summary = f"<summary>{escaped(wording.blame_title(blame))}<em>{blame.cause}</em></summary>"
    return f'<details class="mismatch" open>{summary}{code}{sentences}{_each_channel(blame.layer)}</details>'


def _each_channel(layer: LayerFigures) -> str:
    """Channels that share a column show their worst."""
    size = -(-len(layer.channel_sqnr) // _MOST_CHANNELS)
    columns = []
    for start in range(0, len(layer.channel_sqnr), size):
        known = [value for value in layer.channel_sqnr[start : start + size] if value is not None]
        tip = f"channel {start}: {wording.decibel_text(min(known)) if known else 'constant'}"
        columns.append(ChartColumn(str(start), tip, [Bar("mismatch", 0, _clamped(min(known)))] if known else []))
    return bar_chart("SQNR of each channel, in dB", columns, _TOP)


def _errors(record: AccuracyRecord) -> str:
    levels, losses = [], []
    for layer in record.layers:
        if layer.paired_with is None:
            levels.append(_column(layer, "unpaired", []))
            losses.append(levels[-1])
            continue
        kind, text = _status(layer, record) or "plain", wording.decibel_text
        figures = f"SQNR {text(layer.sqnr)}, median channel {text(layer.median_channel_sqnr)}, loss {text(layer.loss)}"
        bars = [Bar("drift", 0, _clamped(layer.sqnr)), Bar(kind, 0, _clamped(layer.median_channel_sqnr))]
        levels.append(_column(layer, figures, bars))
        losses.append(_column(layer, figures, [Bar(kind, 0, _clamped(layer.loss))]))
    keys = {"drift": "the whole tensor", "plain": "the median channel"}
    if record.blame:
        keys["own"] = "the layer that loses most"
    return (
        bar_chart("SQNR by instruction, in dB", levels, _TOP)
        + legend(keys)
        + bar_chart("The loss that each adds, in dB", losses, 40)
    )


def _channels(record: AccuracyRecord) -> str:
    columns = []
    for layer in record.layers:
        values = [_clamped(value) for value in layer.channel_sqnr if value is not None]
        if not values:
            columns.append(_column(layer, "no figures", []))
            continue
        worst, low, high, best = np.percentile(values, [0, 25, 75, 100]).tolist()
        bars = [Bar("drift", worst, best), Bar(_status(layer, record) or "plain", low, high)]
        columns.append(_column(layer, f"{counted(len(values), 'channel')}, from {worst:.1f} to {best:.1f} dB", bars))
    keys = {"drift": "from the worst channel to the best", "plain": "the middle half"}
    return bar_chart("SQNR of the channels by instruction, in dB", columns, _TOP) + legend(keys)


def _ranges(record: AccuracyRecord) -> str:
    if not any(layer.extent for layer in record.layers):
        return ""
    columns = []
    for layer in record.layers:
        if layer.extent is None or layer.saturation is None:
            columns.append(_column(layer, "not quantized", []))
            continue
        low, high = (100 * share for share in layer.extent)
        bars = [Bar("drift", low, high)]
        if layer.saturation:
            bars.append(Bar("tolerated", 0, 100 * layer.saturation))
        columns.append(
            _column(layer, f"uses {layer.range_used:.1%} of its range; {layer.saturation:.2%} saturated", bars)
        )
    keys = {"drift": "the part of the type's range that it uses", "tolerated": "the share of its values that saturate"}
    return bar_chart("By instruction, in percent", columns, 100) + legend(keys)
