"""The public result of `accuracy`: the record, with each way to show it."""

from typing import Any

from dspsim.analysis.accuracy import wording
from dspsim.analysis.accuracy.records import AccuracyRecord
from dspsim.analysis.pages.frame import for_notebook
from dspsim.errors import printable, source_text
from dspsim.text.tables import table_lines
from dspsim.text.words import counted, paragraph

_ROWS = 40


class Accuracy(AccuracyRecord):
    """What `accuracy` found. `str` gives the report, and a notebook shows the page."""

    def __repr__(self) -> str:
        return f"<Accuracy: {wording.headline(self)}>"

    def __str__(self) -> str:
        return accuracy_text(self)

    def _repr_html_(self) -> str:
        return for_notebook(self.to_html())

    def to_html(self) -> str:
        """One page that needs no other file."""
        from dspsim.analysis.accuracy.page import accuracy_page  # most runs need no page

        return accuracy_page(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        blame = self.blame
        return {
            "summary": wording.headline(self),
            **self.provenance._asdict(),
            "reference": self.reference,
            "samples": self.samples,
            "top1": self.top1,
            "top5": self.top5,
            "reference_top1": self.reference_top1,
            "reference_top5": self.reference_top5,
            "agreement": self.agreement,
            "close": self.close,
            "outputs": [output._asdict() for output in self.outputs],
            "worst": self.worst,
            "cause": blame.cause if blame else None,
            "evidence": blame.evidence if blame else None,
            "remedy": wording.remedy(blame) if blame else None,
            "suspects": blame.suspects if blame else [],
            "layers": [layer.to_dict() for layer in self.layers],
            "notes": wording.notes(self),
        }


def accuracy_text(record: AccuracyRecord, everything: bool = False) -> str:
    """Of a long network, only the layers that lose or saturate most are listed, unless with `everything`."""
    about = f"{record.provenance.subject}, {counted(record.samples, 'sample')}"
    blocks = [[wording.headline(record), about], wording.totals(record)]
    if blame := record.blame:
        sentences = [source_text(blame.layer.site), *wording.blame_sentences(blame)]
        blocks.append([wording.blame_title(blame), *(line for text in sentences for line in paragraph(text, "  "))])
    ranked = sorted(record.layers, key=lambda layer: (layer.loss or 0, layer.saturation or 0), reverse=True)
    shown = sorted(ranked if everything else ranked[:_ROWS], key=lambda layer: layer.instruction)
    if shown:
        rows = [wording.layer_cells(layer, record.reference is not None) for layer in shown]
        columns = [column for column in zip(wording.LAYER_HEADER, *rows, strict=True) if any(map(str, column[1:]))]
        header, *body = zip(*columns, strict=True)
        blocks.append(table_lines(header, body, wording.LAYER_HEADER[2:-1]))
        if len(shown) < len(ranked):
            blocks[-1].append(f"... and {len(ranked) - len(shown):,} more that lose less; --all lists them")
    blocks.append([line for note in wording.notes(record) for line in paragraph(note)])
    return printable("\n\n".join("\n".join(block) for block in blocks if block))
