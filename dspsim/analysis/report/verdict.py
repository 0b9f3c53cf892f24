"""The public result of `verify` and `diff`: the records, with each way to show them."""

from typing import Any

from dspsim.analysis.pages.frame import for_notebook
from dspsim.analysis.report.records import VerdictRecord
from dspsim.analysis.report.terminal import verdict_text
from dspsim.analysis.report.wording import caveats, headline


class Verdict(VerdictRecord):
    """What `verify` or `diff` found. It is true if nothing failed, and `str` gives the report."""

    def __repr__(self) -> str:
        return f"<Verdict: {headline(self)}>"

    def __str__(self) -> str:
        return verdict_text(self)

    def _repr_html_(self) -> str:
        return for_notebook(self.to_html())

    def to_html(self) -> str:
        """One page that needs no other file."""
        from dspsim.analysis.report.page import verdict_page  # most runs need no page

        return verdict_page(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "ok": self.ok,
            "summary": headline(self),
            "failure": self.failure,
            "partial": self.partial,
            "allowed": self.allowed,
            "method": self.method,
            "target": self.target,
            "release": self.release,
            "against": self.against,
            "tolerance": {name: float(value) for name, value in self.tolerance.limits.items()},
            "approximate": bool(self.tolerance.approximate),
            "bounded": sorted({item.instruction for item in self.bounded if item.instruction is not None}),
            "matching_targets": self.matching_targets,
            "closest_build": self.closest_build.to_dict() if self.closest_build else None,
            "next_dump": self.next_dump.to_dict() if self.next_dump else None,
            "counts": self.counts,
            "mismatches": [item.to_dict() for item in self.mismatches],
            "outputs": [item.to_dict() for item in self.outputs],
            "notes": [*self.notes, *caveats(self)],
            "steps": [item.to_dict() for item in self.steps],
        }
