"""A verdict as plain text, for the terminal and for a failed assertion."""

from dspsim.analysis.report import wording
from dspsim.analysis.report.records import Comparison, VerdictRecord
from dspsim.errors import printable, source_text
from dspsim.text.tables import table_lines
from dspsim.text.words import one_line, paragraph, percent

_ROWS, _DETAILS, _ELEMENTS, _OUTPUTS = 30, 3, 5, 12


def verdict_text(verdict: VerdictRecord, everything: bool = False) -> str:
    """With `everything`, each instruction has a row and each mismatch its details."""
    differing = [step for step in verdict.steps if step.status == "mismatch"]
    differing = differing or [step for step in verdict.steps if step.differences]
    closest = None if everything else verdict.closest_build
    if closest:
        differing = [item for item in closest.mismatches if item.output is None]
    rows = verdict.steps if everything else differing[:_ROWS]
    blocks = [[wording.headline(verdict), wording.tally(verdict)]]
    if everything or len(rows) > 1 or (rows and verdict.ok):
        blocks.append(_table(rows, everything))
        if len(differing) > len(rows):
            blocks[-1].append(f"... and {len(differing) - len(rows):,} more; --all lists them")
    if closest:
        blocks += [_details(item, closest.target, verdict.observer) for item in closest.mismatches]
    else:
        detailed = verdict.mismatches if everything else _distinct_mismatches(verdict)
        blocks += [_details(item, verdict.target, verdict.observer) for item in detailed]
    blocks.append(wording.harmless_rest(verdict))
    outputs = [f"Output {item.output}, {item.tensor}: {wording.outcome(item)}" for item in verdict.outputs]
    if any(item.drift for item in verdict.outputs):
        blocks.append(["End to end:", *(f"  {line}" for line in outputs[:_OUTPUTS])])
    elif any(item.status != "mismatch" and (item.reason or item.differences) for item in verdict.outputs):
        blocks.append(outputs[:_OUTPUTS])
    blocks.append(wording.next_dump(verdict))
    blocks.append([line for note in (*verdict.notes, *wording.caveats(verdict)) for line in paragraph(note)])
    return printable("\n\n".join("\n".join(map(one_line, block)) for block in blocks if block))


def _distinct_mismatches(verdict: VerdictRecord) -> list[Comparison]:
    """The first few mismatches, leaving out those that repeat an explanation."""
    chosen: dict[object, Comparison] = {}
    for item in verdict.mismatches:
        explanation = item.explanation
        chosen.setdefault(explanation.text if explanation and explanation.explained else id(item), item)
    return list(chosen.values())[:_DETAILS]


def _table(steps: list[Comparison], with_status: bool) -> list[str]:
    columns: dict[str, list[object]] = {
        "instruction": [step.instruction for step in steps],
        "operator": [step.operator for step in steps],
        "status": [step.status if with_status else "" for step in steps],
        "differing": [wording.how_many(step.difference) for step in steps],
        "largest": [wording.how_far(step.difference) for step in steps],
        "accumulated": [_accumulated(step) for step in steps],
        "cause": [wording.cause(step) for step in steps],
        "source": [source_text(step.site) for step in steps],
    }
    shown = {name: cells for name, cells in columns.items() if name == "instruction" or any(cells)}
    return table_lines(list(shown), zip(*shown.values(), strict=True), ("differing", "largest", "accumulated"))


def _accumulated(step: Comparison) -> str:
    if step.drift is None or step.drift.count is None:
        return ""
    return f"{percent(step.drift.count / step.drift.elements)}, {wording.how_far(step.drift)}"


def _details(item: Comparison, target: str, observer: str) -> list[str]:
    lines = [wording.title(item), *(line for sentence in wording.details(item) for line in paragraph(sentence, "  "))]
    if item.difference and item.difference.first:
        rows = [(list(at), str(ours), str(theirs)) for at, ours, theirs in item.difference.first[:_ELEMENTS]]
        header = ("position", target, observer)
        lines += [f"    {line}" for line in table_lines(header, rows, header[1:])]
    return lines
