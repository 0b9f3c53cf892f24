"""The public result of `fit`: the record, with each way to show it."""

from heapq import nlargest
from typing import Any

from dspsim.analysis.fit import wording
from dspsim.analysis.fit.records import FitRecord, LayerCost
from dspsim.analysis.pages.frame import for_notebook
from dspsim.errors import printable
from dspsim.text.tables import table_lines
from dspsim.text.words import paragraph

_LARGEST = 12


class Fit(FitRecord):
    """What `fit` found. `str` gives the report, and a notebook shows the page."""

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Fit: {wording.headline(self)}>"

    def __str__(self) -> str:
        return fit_text(self)

    def _repr_html_(self) -> str:
        return for_notebook(self.to_html())

    def to_html(self) -> str:
        """One page that needs no other file."""
        from dspsim.analysis.fit.page import fit_page  # most runs need no page

        return fit_page(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "ok": self.ok,
            "summary": wording.headline(self),
            **self.provenance._asdict(),
            "flash_bytes": self.flash_bytes,
            "flash_limit": self.flash_limit,
            "flash": self.flash._asdict(),
            "ram_bytes": self.ram_bytes,
            "ram_limit": self.ram_limit,
            "ram": self.ram._asdict(),
            "ram_is_complete": self.ram_is_complete,
            "state_bytes": self.state_bytes,
            "method_allocator_with_temporary": self.method_allocator_with_temporary,
            "arenas": [use.to_dict() for use in self.arenas],
            "macs": self.macs,
            "plain_macs": self.plain_macs,
            "plain_share": self.plain_share,
            "layers": [layer.to_dict() for layer in self.layers],
            "operators": self.operators,
            "unregistered": self.unregistered,
            "notes": self.notes,
            "not_counted": self.not_counted,
        }


def fit_text(record: FitRecord, everything: bool = False) -> str:
    lines = [wording.headline(record), record.provenance.subject, ""]
    lines += table_lines(wording.MEMORY_HEADER, wording.memory_rows(record), wording.NUMERIC)
    lines += ["", "Not counted:", *(line for item in record.not_counted for line in paragraph(f"- {item}"))]
    lines += ["", *paragraph(wording.arithmetic(record))]
    if shown := record.layers if everything else _largest(record.layers):
        lines += ["", *table_lines(wording.LAYER_HEADER, wording.layer_rows(record, shown), wording.NUMERIC)]
    if len(shown) < len(record.layers):
        lines.append(f"{len(shown):,} of {len(record.layers):,} calls are shown; --all lists the others.")
    if record.operators:
        lines += ["", "To register in a selective build:"]
        lines += table_lines(wording.OPERATOR_HEADER, wording.operator_rows(record))
    if record.notes:
        lines += ["", *(line for note in record.notes for line in paragraph(note))]
    return printable("\n".join(lines))


def _largest(layers: list[LayerCost]) -> list[LayerCost]:
    """Those with the most MACs, and the one with the most constants and the most temporary memory."""
    chosen = [
        *nlargest(_LARGEST, (layer for layer in layers if layer.macs), key=lambda layer: layer.macs or 0),
        *nlargest(1, (layer for layer in layers if layer.constant_bytes), key=lambda layer: layer.constant_bytes),
        *nlargest(
            1, (layer for layer in layers if layer.temporary_bytes), key=lambda layer: layer.temporary_bytes or 0
        ),
    ]
    return sorted(set(chosen), key=lambda layer: layer.site.instruction)
