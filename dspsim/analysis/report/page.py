"""A verdict as one HTML page, with no script and no reference to any other file."""

import base64
import struct
import zlib

import numpy as np

from dspsim.analysis.comparison.maps import DifferenceMap
from dspsim.analysis.pages.charts import legend
from dspsim.analysis.pages.frame import bullets, escaped, page
from dspsim.analysis.pages.style import MAP_COLOURS
from dspsim.analysis.report import wording
from dspsim.analysis.report.plot import error_plot
from dspsim.analysis.report.records import Comparison, VerdictRecord
from dspsim.errors import source_text

_CARDS, _OPEN_CARDS, _ROWS = 300, 3, 20_000
_MAP_SIZE = (420, 200)  # at most, in pixels


def verdict_page(verdict: VerdictRecord) -> str:
    items = [*verdict.steps, *verdict.outputs]
    differing = [index for index, item in enumerate(items) if item.differences]
    carded = sorted(sorted(differing, key=lambda index: items[index].status != "mismatch")[:_CARDS])
    if closest := verdict.closest_build:
        carded.sort(key=lambda index: items[index].instruction in closest.explained)
    cards = [_card(verdict, index, items[index], rank < _OPEN_CARDS) for rank, index in enumerate(carded)]
    if len(differing) > len(carded):
        cards.append(f"<p>The other {len(differing) - len(carded):,} are in the list below.</p>")
    outputs = [f"Output {item.output}, {item.tensor}: {wording.outcome(item)}." for item in verdict.outputs]
    advice = [" ".join(lines)] if (lines := wording.next_dump(verdict)) else []
    sections = {
        "Error along the network": error_plot(verdict.steps, set(carded)),
        "Outputs, end to end": bullets(outputs),
        "Notes": bullets([*wording.harmless_rest(verdict), *advice, *verdict.notes, *wording.caveats(verdict)]),
        "Differences": "\n".join(cards),
        "Instructions": _list(verdict.steps, set(carded)),
    }
    about = [*(verdict.provenance.lines if verdict.provenance else ()), wording.tally(verdict)]
    return page(wording.headline(verdict), "match" if verdict.ok else "mismatch", about, sections)


def _row(cells: list[object], tag: str = "td") -> str:
    return "".join(f"<{tag}>{escaped(cell)}</{tag}>" for cell in cells)


def _card(verdict: VerdictRecord, index: int, item: Comparison, opened: bool) -> str:
    difference = item.difference
    assert difference is not None
    parts = [_map(picture) for picture in difference.maps]
    if difference.first:
        rows = "".join(f"<tr>{_row([list(at), ours, theirs])}</tr>" for at, ours, theirs in difference.first)
        header = _row(["position", verdict.target, verdict.observer], "th")
        parts.insert(0, f'<table class="values"><tr>{header}</tr>{rows}</table>')
    keys = {"higher": f"{verdict.observer} is higher", "lower": "lower", "both": "both, in one cell"}
    colours = legend(keys) if difference.maps else ""
    summary = f"<summary>{escaped(wording.title(item))}<em>{escaped(wording.cause(item))}</em></summary>"
    sentences = "".join(f"<p>{escaped(line)}</p>" for line in wording.details(item))
    attributes = f'class="{item.status}" open' if opened else f'class="{item.status}"'
    figures = f'<div class="figures">{"".join(parts)}</div>'
    return f'<details {attributes}>{summary}<div id="s{index}">{sentences}{figures}{colours}</div></details>'


def _map(picture: DifferenceMap) -> str:
    rows, columns = picture.cells.shape
    zoom = max(min(_MAP_SIZE[0] // columns, _MAP_SIZE[1] // rows, 20), 1)
    caption = escaped(f"↓ {picture.rows}, → {picture.columns}")
    source = f"data:image/png;base64,{base64.b64encode(_png(picture)).decode()}"
    image = f'<img src="{source}" width="{columns * zoom}" height="{max(rows * zoom, 12)}" alt="map: {caption}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def _png(picture: DifferenceMap) -> bytes:
    """One pixel a cell, with the cell as the index of its colour. Equal cells are transparent."""
    rows, columns = picture.cells.shape
    chunks = {
        b"IHDR": struct.pack(">2I5B", columns, rows, 8, 3, 0, 0, 0),
        b"PLTE": bytes.fromhex("000000" + "".join(MAP_COLOURS)),
        b"tRNS": b"\0",
        b"IDAT": zlib.compress(np.pad(picture.cells, ((0, 0), (1, 0))).tobytes()),
        b"IEND": b"",
    }
    packed = (struct.pack(f">I4s{len(d)}sI", len(d), kind, d, zlib.crc32(kind + d)) for kind, d in chunks.items())
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


def _list(steps: list[Comparison], carded: set[int]) -> str:
    if not steps:
        return ""
    rows = []
    for index, step in enumerate(steps[:_ROWS]):
        number = f'<a href="#s{index}">{step.instruction}</a>' if index in carded else step.instruction
        own = [wording.how_many(step.difference), wording.how_far(step.difference)]
        accumulated = [wording.how_many(step.drift), wording.how_far(step.drift)]
        comment = wording.cause(step) or step.reason
        cells = _row([step.operator, step.tensor, step.label, step.status, *own, *accumulated, comment])
        source = f"<td><code>{escaped(source_text(step.site))}</code></td>" if step.site and step.site.source else ""
        rows.append(f'<tr class="{step.status}"><td>{number}</td>{cells}{source}</tr>')
    names: list[object] = ["#", "operator", "result", "label", "status", "own", "largest", "accumulated", "largest", ""]
    more = f"<p>Only the first {_ROWS:,} are listed; the JSON has all.</p>" if len(steps) > _ROWS else ""
    return (
        '<input type="checkbox" id="hide"><label for="hide">Hide those that match</label>'
        f'<div class="scroll"><table class="steps"><thead><tr>{_row(names, "th")}</tr></thead><tbody>\n'
        + "\n".join(rows)
        + f"</tbody></table></div>{more}"
    )
