"""The result of `check`: plain records that can be pickled."""

from collections import Counter
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, NamedTuple

from dspsim.errors import Site, printable, site_keys, source_text
from dspsim.text.tables import SOURCE, table_lines
from dspsim.text.words import MOST_LISTED, counted, numbered, one_line, paragraph, percent

Severity = Literal["error", "warning"]
_SATURATION_ROWS = 20


class _FindingFields(NamedTuple):
    instruction: int | None  # None where it concerns the whole method
    operator: str
    severity: Severity
    rule: str  # a stable name
    message: str
    details: dict[str, Any]  # the figures in the message, which depend on the rule


class Finding(_FindingFields):
    """Users may unpack it as a tuple of six, so the site is an attribute beside the fields."""

    site: Site | None = None

    @classmethod
    def at(cls, site: Site | None, severity: Severity, rule: str, message: str, details: dict[str, Any]) -> "Finding":
        instruction, operator = (site.instruction, site.operator) if site else (None, "")
        finding = cls(instruction, operator, severity, rule, message, details)
        finding.site = site
        return finding

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "details"}
        return site_keys(self.site) | fields | self.details


class _SaturationFields(NamedTuple):
    instruction: int
    operator: str
    clamped: int
    elements: int


class Saturation(_SaturationFields):
    """Summed over all executions of the instruction. As with `Finding`, the site is no field."""

    site: Site | None = None

    @classmethod
    def at(cls, site: Site, clamped: int, elements: int) -> "Saturation":
        saturation = cls(site.instruction, site.operator, clamped, elements)
        saturation.site = site
        return saturation

    @property
    def share(self) -> float:
        return self.clamped / self.elements

    def to_dict(self) -> dict[str, Any]:
        return site_keys(self.site) | self._asdict()


@dataclass(repr=False)
class Findings:
    """What `check` found. It is true if nothing failed, and `str` gives the report."""

    method: str
    target: str
    findings: list[Finding]
    arena_sizes: list[int]  # of arenas 1, 2, ...
    saturation: list[Saturation] = field(default_factory=list)  # of each quantizing instruction, if inputs were given
    notes: list[str] = field(default_factory=list)
    strict: bool = False  # warnings fail too
    allowed: list[Finding] = field(default_factory=list)  # those of the rules that were silenced
    release: str = ""  # of ExecuTorch, as in "1.4"
    _release_words: str = ""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def ok(self) -> bool:
        return not (self.findings if self.strict else self.errors)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Findings: {self._summary()}>"

    def __str__(self) -> str:
        groups: dict[tuple[str, str, str, str], list[int | None]] = {}
        for item in sorted(self.findings, key=lambda finding: finding.severity):
            if item.rule != "saturation":
                groups.setdefault((item.severity, item.rule, item.operator, item.message), []).append(item.instruction)
        sources = {item.instruction: source_text(item.site) for item in self.findings}
        blocks = [[self._summary()]]
        for (severity, rule, operator, message), instructions in groups.items():
            place = "" if instructions == [None] else f" at {numbered('instruction', instructions)}"
            named = f": {one_line(operator)}" if operator else ""
            lines = [f"  {at}: {sources[at]}" for at in dict.fromkeys(instructions) if sources[at]][:MOST_LISTED]
            blocks.append([f"{severity} [{rule}]{place}{named}", *lines, *paragraph(message, "  ")])
        blocks += [self._saturation_lines(), [line for note in self._closing() for line in paragraph(note)]]
        return printable("\n\n".join("\n".join(block) for block in blocks if block))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "ok": self.ok,
            "summary": self._summary(),
            "method": self.method,
            "target": self.target,
            "release": self.release,
            "strict": self.strict,
            "findings": [item.to_dict() for item in self.findings],
            "allowed": [item.to_dict() for item in self.allowed],
            "arena_sizes": self.arena_sizes,
            "saturation": [item.to_dict() for item in self.saturation],
            "notes": self.notes,
        }

    def _summary(self) -> str:
        counts = f"{counted(len(self.errors), 'error')}, {counted(len(self.findings) - len(self.errors), 'warning')}"
        if self.allowed:
            counts += f", {len(self.allowed):,} allowed"
        if self.strict:
            counts += " (strict)"
        return f"{'OK' if self.ok else 'FAILED'}: {counts} in method {self.method!r} on {self.target}"

    def _closing(self) -> list[str]:
        rules = Counter(item.rule for item in self.allowed)
        allowed = [f"Allowed: {', '.join(f'{rule} ({count:,})' for rule, count in rules.items())}."] if rules else []
        release = [f"Release: {self._release_words}."] if self._release_words else []
        return [*allowed, *release, *self.notes]

    def _saturation_lines(self) -> list[str]:
        warned = {finding.instruction for finding in self.findings if finding.rule == "saturation"}
        worst = sorted((item for item in self.saturation if item.clamped), key=lambda item: -item.share)
        if not worst:
            return ["No value saturates on these inputs."] if self.saturation else []
        if any(item.rule == "saturation" for item in self.allowed):
            return []
        if not warned:
            return [f"Few values saturate: at most {percent(worst[0].share)}, at instruction {worst[0].instruction}."]
        rows = [
            (
                item.instruction,
                item.operator,
                f"{item.clamped:,} of {item.elements:,}",
                percent(item.share),
                source_text(item.site),
            )
            for item in sorted(worst[: min(len(warned), _SATURATION_ROWS)])
        ]
        header = ("instruction", "operator", "clamped", "share", SOURCE)
        return [
            f"warning [saturation] at {numbered('instruction', warned)}",
            "  Values are clamped to their type's range: the calibration did not cover these inputs.",
            *(f"  {line}" for line in table_lines(header, rows, header[2:4])),
        ]
