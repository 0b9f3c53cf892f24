"""The sentences of a verdict, which the terminal, the page and the JSON share."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

from dspsim.analysis.comparison.differences import Difference
from dspsim.analysis.report.verdict import Comparison, Verdict
from dspsim.targets.target import Label

_LISTED = 10
_LABELS = {
    Label.MODELLED: "Modelled from published sources, and never checked on a device",
    Label.APPROXIMATE: "Approximate, since the last bits depend on a maths library or a compiler",
}


def listed(items: Sequence[object]) -> str:
    words = [str(item) for item in items[:_LISTED]] + [f"{len(items) - _LISTED:,} more"] * (len(items) > _LISTED)
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def numbered(noun: str, numbers: Iterable[int | None]) -> str:
    """As in "instructions 4, 7 to 12 and 22"."""
    ordered = sorted({number for number in numbers if number is not None})
    spans: list[list[int]] = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        spans += [run] if len(run) > 2 else [[number] for number in run]
    words = [f"{span[0]}" + f" to {span[-1]}" * (len(span) > 1) for span in spans[: _LISTED - 1]]
    if rest := [number for span in spans[_LISTED - 1 :] for number in span]:
        words.append(f"{len(rest):,} more" if rest[1:] else str(rest[0]))
    return f"{noun}{'s' * (len(ordered) > 1)} {listed(words)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    if share < 0.0995:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    return ">99%" if 0.99 < share < 1 else f"{100 * share:.0f}%"


def how_many(difference: Difference | None) -> str:
    if difference is None:
        return ""
    return "checksum" if difference.count is None else f"{difference.count:,} of {difference.elements:,}"


def how_far(difference: Difference | None) -> str:
    if difference is None or difference.steps is None:
        return ""
    if difference.largest == math.inf:
        return "infinity"
    if difference.unit == "step" or (difference.unit == "ulp" and difference.steps < 1000):
        steps = f"{difference.steps:,.0f}" if difference.steps.is_integer() else f"{difference.steps:.3g}"
        return f"{steps} {difference.unit}{'s' * (difference.steps != 1)}"
    return f"{difference.largest:.3g}"


def extent(difference: Difference) -> str:
    if difference.checksums or difference.count is None:
        return "the checksums differ" + " ({:08x} simulated, {:08x} observed)".format(*difference.checksums or (0, 0))
    far, plain = how_far(difference), f"{difference.largest:.3g}"
    far += f" ({plain})" * (difference.largest != difference.steps and far != plain)
    verb = "differs" if difference.count == 1 else "differ"
    text = (
        f"{how_many(difference)} elements {verb} ({percent(difference.count / difference.elements)}), by at most {far}"
    )
    return text + f"; {difference.failing:,} outside the tolerance" * (difference.failing not in (0, difference.count))


def headline(verdict: Verdict) -> str:
    sides, mismatches = f"{verdict.target} and {verdict.against}", verdict.mismatches
    if not mismatches:
        items = (*verdict.steps, *verdict.outputs)
        partial = " as far as checked" * any(
            item.status == "unchecked" for item in verdict.steps if _has_results(verdict)
        )
        what = sides if _has_results(verdict) or "outputs" in verdict.against else f"the outputs of {sides}"
        if any(item.status == "tolerated" for item in items):
            others = f", as {listed(verdict.matching_targets)} would" * bool(verdict.matching_targets)
            return f"MATCH{partial}: {what} agree within {verdict.tolerance}, but not {verdict.precision}{others}"
        return f"MATCH{partial}: {what} agree {verdict.precision}"
    instructions = [item.instruction for item in mismatches if item.output is None]
    outputs = [item.output for item in mismatches]
    place = f"at {numbered('instruction', instructions)}" if instructions else f"in {numbered('output', outputs)}"
    beyond = f" by more than {verdict.tolerance}" * bool(verdict.tolerance)
    if verdict.matching_targets:
        others, several = listed(verdict.matching_targets), len(verdict.matching_targets) > 1
        agree = f"{others} agree{'s' * (not several)} with {verdict.against} {verdict.precision}"
        return f"MISMATCH, but {agree}. {verdict.target} differs{beyond} {place}"
    return f"MISMATCH: {sides} differ{beyond} {place}"


def _has_results(verdict: Verdict) -> bool:
    return any(step.status != "unchecked" for step in verdict.steps)


def tally(verdict: Verdict) -> str:
    counts, tolerance = verdict.counts, f"within {verdict.tolerance}"
    words = {"match": "equal", "tolerated": tolerance, "mismatch": "different", "unchecked": "unchecked"}
    parts = ", ".join(f"{count:,} {words[status]}" for status, count in counts.items() if count)
    loosened = f"Tolerance: {verdict.tolerance}." if verdict.tolerance else "The comparison is exact."
    total = counted(len(verdict.steps), "instruction")
    if verdict.steps and not _has_results(verdict):
        return f"Method {verdict.method!r}, outputs only: {total} unchecked. {loosened}"
    return f"Method {verdict.method!r}, {total}{': ' * bool(parts)}{parts}. {loosened}"


def title(item: Comparison) -> str:
    label = f" ({item.label})" * (item.label in _LABELS)
    if item.output is None:
        return f"Instruction {item.instruction}: {item.operator}{label}, {item.tensor}"
    writer = f", written by instruction {item.instruction}: {item.operator}{label}" * (item.instruction is not None)
    return f"Output {item.output}: {item.tensor}{writer}"


def findings(item: Comparison) -> list[str]:
    several = len(item.differences) > 1 or "+" in item.tensor
    lines = [_sentence(f"in result {found.result}, " * several + extent(found)) for found in item.differences]
    if item.explanation and item.explanation.explained:
        lines.append(f"Explained, in every bit: {item.explanation.text}.")
    elif item.explanation:
        lines.append(f"Not explained: {item.explanation.text}.")
    if item.suspects:
        lines.append(f"The fault may lie earlier, in the unchecked {numbered('instruction', item.suspects)}.")
    return lines + [_sentence(item.reason)] * bool(item.reason)


def outcome(item: Comparison) -> str:
    """How far an output ends up from the other side's."""
    difference = item.drift or item.difference
    if difference:
        return extent(difference) + (f", RMS {difference.rms:.3g}" if difference.rms is not None else "")
    word = "equal" if item.status == "match" else item.status
    if item.status == "unchecked":
        return item.reason
    return f"{word} ({item.reason})" if item.reason else word


def cause(item: Comparison) -> str:
    why = item.explanation
    return why.cause + " (pattern)" * (not why.explained and why.cause != "unknown") if why else ""


def caveats(verdict: Verdict) -> list[str]:
    """What was not checked, and which operators' bits are less than sure."""
    lines = []
    reasons: dict[tuple[bool, str], list[int | None]] = {}
    for step in verdict.steps if _has_results(verdict) else ():
        if step.reason and step.status != "mismatch":
            reasons.setdefault((step.status == "unchecked", step.reason), []).append(step.instruction)
    for (unchecked, reason), instructions in list(reasons.items())[:_LISTED]:
        place = numbered("instruction", instructions)
        lines.append(f"Unchecked: {place} ({reason})." if unchecked else f"At {place}, {reason.rstrip('.')}.")
    for label, meaning in _LABELS.items():
        if steps := [step for step in verdict.steps if step.label == label]:
            names = list(dict.fromkeys(step.operator.partition("::")[2].partition(".")[0] for step in steps))
            lines.append(f"{meaning}: {listed(names)}, at {numbered('instruction', (s.instruction for s in steps))}.")
    return lines


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
