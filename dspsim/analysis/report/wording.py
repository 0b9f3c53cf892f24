"""The sentences of a verdict, which the terminal, the page and the JSON share."""

import math

from dspsim.analysis.comparison.differences import EXACT, Difference
from dspsim.analysis.report.records import OPAQUE, Comparison, KnownDefect, VerdictRecord
from dspsim.errors import source_suffix
from dspsim.targets.target import Label
from dspsim.text.words import MOST_LISTED, counted, listed, numbered, one_line, percent, plural

_LABELS = {
    Label.MODELLED: "Modelled from published sources, and never checked on a device",
    Label.APPROXIMATE: "Approximate, since the last bits depend on a maths library or a compiler",
    Label.USER: "Computed by your own kernel",
}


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
        return f"{steps} {plural(difference.unit, difference.steps)}"
    return f"{difference.largest:.3g}"


def extent(difference: Difference) -> str:
    if difference.checksums or difference.count is None:
        return "the checksums differ" + " ({:08x} simulated, {:08x} observed)".format(*difference.checksums or (0, 0))
    far, plain = how_far(difference), f"{difference.largest:.3g}"
    if difference.largest != difference.steps and far != plain:
        far += f" ({plain})"
    verb = "differs" if difference.count == 1 else "differ"
    share = percent(difference.count / difference.elements)
    text = f"{how_many(difference)} elements {verb} ({share}), by at most {far}"
    if difference.failing not in (0, difference.count):
        text += f"; {difference.failing:,} outside the tolerance"
    return text


def headline(verdict: VerdictRecord) -> str:
    """It begins with the worst that was found, and holds all that qualifies a match."""
    clauses = []
    if verdict.failure:
        clauses.append(f"FAILED: {verdict.failure}")
        if verdict.mismatches:
            clauses.append(f"Also, {verdict.target} and {verdict.against} differ {_where_they_differ(verdict)}")
    elif verdict.mismatches:
        clauses.append(_mismatch_headline(verdict))
    if verdict.defects:
        defects = f"{verdict.target} has a known defect at {_defect_places(verdict.defects)}"
        clauses.append(defects if clauses else f"FAILED: {defects}, so its bits cannot be predicted")
    clauses = clauses or [_match_headline(verdict)]
    if verdict.strayed_outputs and not verdict.ok:
        clauses.append(f"End to end, {_strayed_clause(verdict)}")
    if allowed := [step for step in verdict.steps if step.allowed]:
        clauses.append(f"As allowed, the generic kernel stood in at {_defect_places(allowed)}")
    return one_line(". ".join(clauses))


def _defect_places(steps: list[Comparison]) -> str:
    rules = dict.fromkeys(step.defect.rule for step in steps if step.defect)
    return f"{numbered('instruction', (step.instruction for step in steps))} [{', '.join(rules)}]"


def _strayed_clause(verdict: VerdictRecord) -> str:
    outputs = verdict.strayed_outputs
    farthest = max((item.drift for item in outputs if item.drift), key=lambda drift: drift.largest or 0)
    subject = f"{numbered('output', (item.output for item in outputs))} {'end' if len(outputs) > 1 else 'ends'} up"
    return f"{subject} outside the tolerance, with differences of up to {how_far(farthest)}"


def _match_headline(verdict: VerdictRecord) -> str:
    sides, word = f"{verdict.target} and {verdict.against}", "MATCH as far as checked" if verdict.partial else "MATCH"
    if not _has_results(verdict) and not verdict.of_outputs:
        sides = f"the outputs of {sides}"
    if not any(item.status == "tolerated" for item in (*verdict.steps, *verdict.outputs)):
        return f"{word}: {sides} agree {verdict.precision}"
    if verdict.bounded and not verdict.tolerance:
        place = numbered("instruction", (item.instruction for item in verdict.bounded))
        exact = f". --target {verdict.matching_targets[0]} needs no bounds" if verdict.matching_targets else ""
        agreement = f"{sides} agree only within the operators' bounds at {place}, and {verdict.precision} elsewhere"
        return f"{word} within bounds: {agreement}{exact}"
    if verdict.strayed_outputs:
        agreement = f"Given the same inputs at each instruction, {sides} agree within {verdict.tolerance}"
        return f"{word} for each instruction alone, NOT end to end: {_strayed_clause(verdict)}. {agreement}"
    others = f", as {listed(verdict.matching_targets)} would" if verdict.matching_targets else ""
    return f"{word}: {sides} agree within {verdict.tolerance}, but not {verdict.precision}{others}"


def _mismatch_headline(verdict: VerdictRecord) -> str:
    place = _where_they_differ(verdict)
    if closest := verdict.closest_build:
        agrees = f"agrees with {verdict.against}"
        if verdict.tolerance != EXACT:
            agrees += f" within {verdict.tolerance}"
        if not closest.mismatches:
            build = closest.target
            return f"MISMATCH, but {build} {agrees}. {verdict.target} differs {place}. Use --target {build}"
        left = numbered("instruction", (item.instruction for item in closest.mismatches))
        return f"MISMATCH at {left}: with --target {closest.target}, all else that can be checked {agrees}"
    if not verdict.matching_targets:
        return f"MISMATCH: {verdict.target} and {verdict.against} differ {place}"
    verb = "agree" if len(verdict.matching_targets) > 1 else "agrees"
    agreement = f"{listed(verdict.matching_targets)} {verb} with {verdict.against} {verdict.precision}"
    return f"MISMATCH, but {agreement}. {verdict.target} differs {place}. Use --target {verdict.matching_targets[0]}"


def harmless_rest(verdict: VerdictRecord) -> list[str]:
    """The one line for the mismatches that the closest build does not have."""
    if not (closest := verdict.closest_build):
        return []
    count = counted(len(closest.explained), "other instruction" if closest.mismatches else "instruction")
    passes = "gives every bit" if verdict.tolerance == EXACT else "passes"
    return [f"Harmless: {verdict.target} differs at {count}, where {closest.target} {passes}."]


def next_dump(verdict: VerdictRecord) -> list[str]:
    if not (advice := verdict.next_dump):
        return []
    aim = f"narrow the {counted(len(advice.suspects), 'suspect')} down" if advice.suspects else "check the outputs"
    lines = [f"To {aim}, stop after instruction {advice.after} and add these bytes to the evidence:"]
    for instruction, result, arena, offset, length in advice.ranges:
        option = f"--tensor {instruction}.{result}=FILE" if result else f"--tensor {instruction}=FILE"
        if advice.whole_arena:
            lines.append(f"  all of arena {arena}, as --arena {arena}=FILE --after {advice.after}")
        elif arena:
            lines.append(f"  arena {arena}, offset {offset}, length {length}, as {option}")
        else:
            lines.append(f"  the application's buffer for that result, length {length}, as {option}")
    return lines


def _where_they_differ(verdict: VerdictRecord) -> str:
    instructions = [item.instruction for item in verdict.mismatches if item.output is None]
    outputs = [item.output for item in verdict.mismatches]
    place = f"at {numbered('instruction', instructions)}" if instructions else f"in {numbered('output', outputs)}"
    if verdict.tolerance.approximate and any(item.bound and _is_bare_checksum(item) for item in verdict.mismatches):
        return f"{place}; a checksum cannot be bounded, so make the header with `dspsim golden --approximate`"
    if not verdict.tolerance:
        return place
    if any(difference.checksums for item in verdict.mismatches for difference in item.differences):
        return f"{place}; a checksum cannot show how far, so the tolerance does not apply"
    return f"by more than {verdict.tolerance} {place}"


def _is_bare_checksum(item: Comparison) -> bool:
    """Where the board itself has compared the values, there is a reason that says what it found."""
    return not item.reason and any(difference.checksums for difference in item.differences)


def _has_results(verdict: VerdictRecord) -> bool:
    return any(step.status != "unchecked" for step in verdict.steps)


def tally(verdict: VerdictRecord) -> str:
    counts, tolerance = verdict.counts, f"within {verdict.tolerance}"
    words = {"match": "equal", "tolerated": tolerance, "mismatch": "different", "unchecked": "unchecked"}
    parts = ", ".join(f"{count:,} {words[status]}" for status, count in counts.items() if count)
    loosened = "The comparison is exact." if verdict.tolerance == EXACT else f"Tolerance: {verdict.tolerance}."
    total = counted(len(verdict.steps), "instruction")
    if verdict.steps and not _has_results(verdict):
        return f"Method {verdict.method!r}, outputs only: {total} unchecked. {loosened}"
    if parts:
        total += f": {parts}"
    return f"Method {verdict.method!r}, {total}. {loosened}"


def title(item: Comparison) -> str:
    operator = f"{item.operator} ({item.label})" if item.label in _LABELS else item.operator
    if item.output is None:
        return f"Instruction {item.instruction}: {operator}, {item.tensor}{source_suffix(item.site)}"
    if item.site is None:
        return f"Output {item.output}: {item.tensor}"
    writer = f"instruction {item.instruction}: {operator}{source_suffix(item.site)}"
    return f"Output {item.output}: {item.tensor}, written by {writer}"


def details(item: Comparison) -> list[str]:
    """The sentences under an item's title."""
    lines = [
        _sentence(f"in result {found.result}, {extent(found)}" if item.results > 1 else extent(found))
        for found in item.differences
    ]
    if item.explanation and item.explanation.explained:
        lines.append(f"Explained, in every bit: {item.explanation.text}.")
    elif item.explanation and len(item.candidates) > 1:
        lines.append(f"{len(item.candidates)} candidates each give every bit: {item.explanation.text}.")
    elif item.explanation and item.explanation.candidate:
        lines.append(f"Only a candidate, though it gives every bit: {item.explanation.text}.")
    elif item.explanation:
        lines.append(f"Not explained: {item.explanation.text}.")
    if item.bound and item.status == "mismatch" and item.difference and item.difference.failing:
        lines.append(f"That is outside its bound, by the rule {item.bound!r}.")
    if item.suspects:
        lines.append(f"The fault may lie earlier, in the unchecked {numbered('instruction', item.suspects)}.")
    if item.reason:
        lines.append(_sentence(item.reason))
    return lines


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
    if why is None:
        return ""
    if len(item.candidates) > 1:
        return f"{' or '.join(dict.fromkeys(other.cause for other in item.candidates))} (candidates)"
    if why.candidate:
        return f"{why.cause} (candidate)"
    return why.cause if why.explained or why.cause == "unknown" else f"{why.cause} (pattern)"


def caveats(verdict: VerdictRecord) -> list[str]:
    """What was not checked, and which operators' bits are less than sure."""
    defects: dict[KnownDefect, list[int | None]] = {}
    for step in verdict.steps:
        if step.defect:
            defects.setdefault(step.defect, []).append(step.instruction)
    lines = [
        f"At {numbered('instruction', instructions)}, the generic kernel stood in for the known defect {rule}: {why}."
        for (rule, why), instructions in list(defects.items())[:MOST_LISTED]
    ]
    lines += _bounded_lines(verdict)
    if verdict.allowed:
        lines.append(f"Allowed: {', '.join(verdict.allowed)}.")
    if steps := [step for step in verdict.steps if not step.registered and step.site]:
        names = list(dict.fromkeys(step.operator for step in steps))
        lines.append(f"The stock build of {verdict.target} lacks {listed(names)}; yours may have another kernel.")
    reasons: dict[tuple[bool, str], list[int | None]] = {}
    has_results = _has_results(verdict)
    for step in verdict.steps:
        if (has_results or step.label == OPAQUE) and step.reason and step.status != "mismatch":
            reasons.setdefault((step.status == "unchecked", step.reason), []).append(step.instruction)
    for (unchecked, reason), instructions in list(reasons.items())[:MOST_LISTED]:
        place = numbered("instruction", instructions)
        lines.append(f"Unchecked: {place} ({reason})." if unchecked else f"At {place}, {reason.rstrip('.')}.")
    for label, meaning in _LABELS.items():
        if steps := [step for step in verdict.steps if step.label == label]:
            names = list(dict.fromkeys(step.site.short_name for step in steps if step.site))
            lines.append(f"{meaning}: {listed(names)}, at {numbered('instruction', (s.instruction for s in steps))}.")
    if verdict.release:
        lines.append(f"Release: ExecuTorch {verdict.release}, for {verdict.target}.")
    return lines


def _bounded_lines(verdict: VerdictRecord) -> list[str]:
    lines = []
    for rule in dict.fromkeys(item.bound for item in verdict.bounded):
        items = [item for item in verdict.bounded if item.bound == rule]
        names = listed(list(dict.fromkeys(item.site.short_name for item in items if item.site)))
        place = numbered("instruction", (item.instruction for item in items))
        lines.append(f"Only bounded, by the rule {rule!r}: {names}, at {place}.")
    earlier = {step.instruction for step in verdict.steps if step.bound}
    if hidden := earlier.intersection(at for item in verdict.mismatches for at in item.suspects):
        place = numbered("instruction", hidden)
        lines.append(f"No bound could be applied at {place}, which may differ: the evidence lacks the values there.")
    return lines


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
