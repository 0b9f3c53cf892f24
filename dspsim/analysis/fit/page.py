"""A fit report as one HTML page."""

from collections.abc import Callable

from dspsim.analysis.fit import wording
from dspsim.analysis.fit.records import BEFORE, ArenaUse, FitRecord, LayerCost
from dspsim.analysis.pages.charts import Bar, ChartColumn, bar_chart, legend
from dspsim.analysis.pages.frame import bullets, escaped, html_table, page
from dspsim.text.sizes import short_size


def fit_page(record: FitRecord) -> str:
    memory = wording.memory_rows(record)
    levels = ["part" if name.startswith(" ") else "" for name, _, _ in memory]
    kinds = [_kind(record, layer) if layer.macs else "" for layer in record.layers]
    layers = html_table(wording.LAYER_HEADER, wording.layer_rows(record, record.layers), wording.NUMERIC, kinds)
    selection = f"<p>As one list: <code>{escaped(','.join(record.operators))}</code></p>"
    operators = html_table(wording.OPERATOR_HEADER, wording.operator_rows(record))
    sections = {
        "Memory": html_table(wording.MEMORY_HEADER, memory, wording.NUMERIC, levels),
        "Not counted": bullets(record.not_counted),
        "Notes": bullets(record.notes),
        "Arenas over time": _arenas(record),
        "Bytes by layer": _bytes_by_layer(record),
        "MACs by layer": f"<p>{escaped(wording.arithmetic(record))}</p>{_macs_by_layer(record)}",
        "Layers": layers,
        "Selective build": operators and operators + selection,
    }
    return page(wording.headline(record), _status(record), record.provenance.lines, sections)


def _status(record: FitRecord) -> str:
    if record.flash_limit is None and record.ram_limit is None:
        return "unchecked"
    if not record.ok:
        return "mismatch"
    return "tolerated" if wording.is_provisional(record) else "match"


def _kind(record: FitRecord, layer: LayerCost) -> str:
    """A plain loop stands out only where the target has a library."""
    return "mismatch" if record.has_library and not layer.on_library else "plain"


def _arenas(record: FitRecord) -> str:
    sites = {layer.site.instruction: str(layer.site) for layer in record.layers}
    charts = "".join(_arena(use, sites) for use in record.arenas)
    keys = {"plain": "written by this instruction", "drift": "kept for this or a later one"}
    return charts and charts + legend(keys | ({"tolerated": "state"} if record.state_bytes else {}))


def _arena(use: ArenaUse, sites: dict[int, str]) -> str:
    """A tenancy is one wide bar, which is darker at the instruction that writes it."""
    bars: list[list[Bar]] = [[] for _ in use.live_bytes]
    for tenancy in use.tenancies:
        kind, span = "tolerated" if tenancy.is_state else "drift", tenancy.span
        bars[span.start].append(Bar(kind, tenancy.start, tenancy.end, columns=len(span)))
        if tenancy.first != BEFORE:
            bars[span.start].append(Bar("plain", tenancy.start, tenancy.end))
    tips = [f"{sites.get(at, f'instruction {at}')}: {live:,} bytes in use" for at, live in enumerate(use.live_bytes)]
    placed = [ChartColumn(str(at), tip, bars[at]) for at, tip in enumerate(tips)]
    totals = [ChartColumn(str(at), tips[at], [Bar("drift", 0, live)]) for at, live in enumerate(use.live_bytes)]
    heading = f"Arena {use.arena}, of {use.nbytes:,} bytes"
    places = bar_chart(f"{heading}: the offsets in use during each instruction", placed, use.nbytes, short_size)
    return places + bar_chart(f"{heading}: the bytes in use, at most {use.peak:,}", totals, use.nbytes, short_size)


def _by_layer(
    heading: str,
    layers: list[LayerCost],
    amount: Callable[[LayerCost], int | None],
    kind: Callable[[LayerCost], str] = lambda _: "plain",
    axis_label: Callable[[float], str] = short_size,
) -> str:
    amounts = [amount(layer) or 0 for layer in layers]
    columns = [
        ChartColumn(str(layer.site.instruction), f"{layer.site}: {size:,}", [Bar(kind(layer), 0, size)] if size else [])
        for layer, size in zip(layers, amounts, strict=True)
    ]
    return bar_chart(heading, columns, max(amounts, default=0), axis_label)


def _bytes_by_layer(record: FitRecord) -> str:
    return (
        _by_layer("Constants, in flash", record.layers, lambda layer: layer.constant_bytes)
        + _by_layer("Results, in the arenas", record.layers, lambda layer: layer.result_bytes)
        + _by_layer("Temporary memory, as far as it is known", record.layers, lambda layer: layer.temporary_bytes)
    )


def _macs_by_layer(record: FitRecord) -> str:
    chart = _by_layer("MACs", record.layers, lambda layer: layer.macs, lambda layer: _kind(record, layer), _short_count)
    keys = {"plain": "the vendor's library", "own": "plain loops"}
    return chart + legend(keys) if chart and record.has_library else chart


def _short_count(count: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:.3g}{unit}"
    return f"{count:.3g}"
