"""The result of `check`: plain records that can be pickled."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from dspsim.analysis.report.terminal import wrapped
from dspsim.analysis.report.wording import counted, numbered, percent
from dspsim.errors import printable
from dspsim.text.tables import table_lines

Severity = Literal["error", "warning"]
_SATURATION_ROWS = 20


class Finding(NamedTuple):
    instruction: int | None  # None where it concerns the whole method
    operator: str
    severity: Severity
    rule: str  # a stable name
    message: str
    details: dict[str, Any] = {}  # noqa: RUF012 - the figures in the message, which depend on the rule


class Saturation(NamedTuple):
    """Summed over all executions of the instruction."""

    instruction: int
    operator: str
    clamped: int
    elements: int

    @property
    def share(self) -> float:
        return self.clamped / self.elements


@dataclass(repr=False)
class Findings:
    """What `check` found. It is true if there is no error, and `str` gives the report."""

    method: str
    target: str
    findings: list[Finding]
    arena_sizes: list[int]  # of arenas 1, 2, ...
    saturation: list[Saturation] = field(default_factory=list)  # of each quantizing instruction, if inputs were given
    notes: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Findings: {self._summary()}>"

    def __str__(self) -> str:
        groups: dict[tuple[str, str, str, str], list[int | None]] = {}
        for item in sorted(self.findings, key=lambda finding: finding.severity):
            if item.rule != "saturation":
                groups.setdefault((item.severity, item.rule, item.operator, item.message), []).append(item.instruction)
        blocks = [[self._summary()]]
        for (severity, rule, operator, message), instructions in groups.items():
            place = "" if instructions == [None] else f" at {numbered('instruction', instructions)}"
            named = f": {operator!r}".replace("'", "") * bool(operator)
            blocks.append([f"{severity} [{rule}]{place}{named}", *wrapped(message, "  ")])
        blocks += [self._saturation_lines(), [line for note in self.notes for line in wrapped(note)]]
        return printable("\n\n".join("\n".join(block) for block in blocks if block))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "ok": self.ok,
            "summary": self._summary(),
            "method": self.method,
            "target": self.target,
            "findings": [dict(zip(Finding._fields[:-1], item, strict=False)) | item.details for item in self.findings],
            "arena_sizes": self.arena_sizes,
            "saturation": [item._asdict() for item in self.saturation],
            "notes": self.notes,
        }

    def _summary(self) -> str:
        counts = f"{counted(len(self.errors), 'error')}, {counted(len(self.findings) - len(self.errors), 'warning')}"
        return f"{'OK' if self.ok else 'FAILED'}: {counts} in method {self.method!r} on {self.target}"

    def _saturation_lines(self) -> list[str]:
        warned = {finding.instruction for finding in self.findings if finding.rule == "saturation"}
        worst = sorted((item for item in self.saturation if item.clamped), key=lambda item: -item.share)
        if not worst:
            return ["No value saturates on these inputs."] * bool(self.saturation)
        if not warned:
            return [f"Few values saturate: at most {percent(worst[0].share)}, at instruction {worst[0].instruction}."]
        rows = [
            (item.instruction, item.operator, f"{item.clamped:,} of {item.elements:,}", percent(item.share))
            for item in sorted(worst[: min(len(warned), _SATURATION_ROWS)])
        ]
        header = ("instruction", "operator", "clamped", "share")
        return [
            f"warning [saturation] at {numbered('instruction', warned)}",
            "  Values are clamped to their type's range: the calibration did not cover these inputs.",
            *(f"  {line}" for line in table_lines(header, rows, header[2:])),
        ]
