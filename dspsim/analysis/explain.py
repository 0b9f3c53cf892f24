"""Finds out why an instruction's results differ: tests hypotheses, and failing those describes the pattern."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dspsim.analysis.bit_flips import flipped_bit
from dspsim.analysis.case import Case
from dspsim.analysis.hypotheses import changed_arguments, other_layouts, unwritten
from dspsim.analysis.patterns import pattern_of
from dspsim.analysis.roundings import other_requantizations, rounding_of, rounding_words
from dspsim.analysis.trial import Results
from dspsim.analysis.verdict import Explanation
from dspsim.analysis.wording import listed
from dspsim.errors import Error
from dspsim.targets import TARGETS, Target

_ROUNDING = ("rounding", "ties")


class Diagnosis(NamedTuple):
    explanation: Explanation
    reproduced: Results | None  # the observed results, if a hypothesis gave them


def explain(case: Case, likely_targets: Callable[[], Sequence[str]] = tuple) -> Diagnosis:
    """The first hypothesis that reproduces every bit is taken. Of several targets that do, a likely one is named."""
    diagnosis = _as_other_target(case, likely_targets) or _diagnose(case)
    hints = [f"{case.trial.target.name} has a known defect here: {case.defect}"] if case.defect else []
    if not hints and diagnosis.explanation.cause not in ("rounding", "target"):
        hints = list(_defects_of_other_targets(case))[:1]
    if case.reads_inputs and not diagnosis.explanation.explained:
        hints.append("It reads the method's inputs, so make sure that both sides had the same")
    if case.reads_state and not diagnosis.explanation.explained:
        hints.append("It reads state, which the simulation starts from its initial value")
    text = ". ".join([diagnosis.explanation.text, *(hint.rstrip(".") for hint in hints)])
    return diagnosis._replace(explanation=diagnosis.explanation._replace(text=text))


def explain_as_target(target: Target, case: Case) -> Diagnosis:
    """For results that are known to come from `target`."""
    return Diagnosis(_by_targets(case, [target]), None)


def _diagnose(case: Case) -> Diagnosis:
    """Within a group, other causes that fit as well are named too. Later groups cost more, and are less likely."""
    groups = [unwritten, other_requantizations, changed_arguments], [other_layouts], [flipped_bit]
    for group in groups if case.trial.calls else ():
        fitting = (found for family in group for found in family(case) if case.reproduced_by(found.results))
        if first := next(fitting, None):
            same = _ROUNDING if first.cause in _ROUNDING else (first.cause,)
            rival = next((found for found in fitting if found.cause not in same), None) if group[1:] else None
            text = first.text + (f". These bits would also result if {rival.text}" if rival else "")
            return Diagnosis(Explanation(first.cause, True, text), first.results)
    return Diagnosis(pattern_of(case), None)


def _as_other_target(case: Case, likely_targets: Callable[[], Sequence[str]]) -> Diagnosis | None:
    others = [target for target in TARGETS.values() if target != case.trial.target and case.trial.calls]
    results = {target: case.trial.run(target=target) for target in others}
    if not (matching := [target for target in others if case.reproduced_by(results[target])]):
        return None
    matching.sort(key=lambda target: target.name not in likely_targets())
    return Diagnosis(_by_targets(case, matching), results[matching[0]])


def _by_targets(case: Case, targets: list[Target]) -> Explanation:
    ours, theirs = rounding_of(case.trial.calls), rounding_of(case.trial.prepare(target=targets[0])[0])
    first, *others = names = tuple(target.name for target in targets)
    also = f". {listed(others)} give{'s' * (len(others) == 1)} the same bits here" if others else ""
    if ours is None or theirs is None or ours == theirs:
        return Explanation("target", True, f"it is computed as on {first}{also}", names)
    rules = f"{rounding_words(theirs)}, while {case.trial.target.name} {rounding_words(ours)}"
    return Explanation("rounding", True, f"the rounding is that of {first}, which {rules}{also}", names)


def _defects_of_other_targets(case: Case) -> Iterator[str]:
    for target in TARGETS.values():
        try:
            case.trial.prepare(target=target)
        except Error as error:
            if hasattr(error, "rule"):
                yield f"On {target.name} this call meets a known defect: {error.message}"
