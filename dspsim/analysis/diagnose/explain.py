"""Finds out why an instruction's results differ: tests hypotheses, and failing those describes the pattern."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from dspsim.analysis.diagnose.bit_flips import flipped_bit
from dspsim.analysis.diagnose.case import Case, Hypothesis
from dspsim.analysis.diagnose.hypotheses import changed_arguments, other_layouts, other_zero_points, unwritten
from dspsim.analysis.diagnose.patterns import pattern_of
from dspsim.analysis.diagnose.roundings import LastStep, other_requantizations, requantization_of, rounding_words
from dspsim.analysis.diagnose.trial import Results
from dspsim.analysis.report.records import Explanation
from dspsim.errors import DefectError, Error
from dspsim.kernels.quantize.requantization import Requantization
from dspsim.targets.target import TARGETS, Target
from dspsim.text.words import listed

_FEW = 2
_ROUNDING = ("rounding", "ties")
# Tried group by group, from the cheap and likely to the costly. Within a group, a rival cause is named too.
_HYPOTHESES = (
    [unwritten, other_requantizations, changed_arguments],
    [other_layouts],
    [flipped_bit],
    [other_zero_points],
)


class Diagnosis(NamedTuple):
    explanation: Explanation
    reproduced: Results | None  # the observed results, if a hypothesis gave them


def explain(case: Case, likely_targets: Callable[[], Sequence[str]] = tuple) -> Diagnosis:
    """The first hypothesis that reproduces every bit is taken. Of several targets that do, a likely one is named."""
    diagnosis = _as_other_target(case, likely_targets) or _diagnose(case)
    defect = case.defect
    if defect is None and not diagnosis.explanation.targets:
        defect = _defect_of_another_target(case)
    hints = [f"This call meets a known defect: {defect}"] if defect else []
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
    if case.trial.calls:
        for group in _HYPOTHESES:
            fitting = (found for family in group for found in family(case) if case.reproduced_by(found.results))
            if first := next(fitting, None):
                return _explained_by(case, first, fitting if len(group) > 1 else ())
    return Diagnosis(pattern_of(case), None)


def _explained_by(case: Case, hypothesis: Hypothesis, also_fitting: Iterable[Hypothesis]) -> Diagnosis:
    text = hypothesis.text
    same_cause = _ROUNDING if hypothesis.cause in _ROUNDING else (hypothesis.cause,)
    if rival := next((found for found in also_fitting if found.cause not in same_cause), None):
        text += f". These bits would also result if {rival.text}"
    if case.focus and case.focus.mask.sum() <= _FEW:
        text += ". With so few differing elements, that may be chance"
    return Diagnosis(Explanation(hypothesis.cause, True, text), hypothesis.results)


def _as_other_target(case: Case, likely_targets: Callable[[], Sequence[str]]) -> Diagnosis | None:
    others = [target for target in TARGETS.values() if target != case.trial.target and case.trial.calls]
    results = {target: case.trial.run(target=target) for target in others}
    if not (matching := [target for target in others if case.reproduced_by(results[target])]):
        return None
    matching.sort(key=lambda target: target.name not in likely_targets())
    return Diagnosis(_by_targets(case, matching), results[matching[0]])


def _by_targets(case: Case, targets: list[Target]) -> Explanation:
    """The cause is the rounding only if the other target's last step, put after our own sums, gives the bits."""
    first, *others = names = tuple(target.name for target in targets)
    verb = "gives" if len(others) == 1 else "give"
    also = f". {listed(others)} {verb} the same bits here" if others else ""
    context, step = case.trial.prepare(target=targets[0])[0], LastStep.of(case.trial)
    theirs = [found for call in context.calls if (found := requantization_of(call))]
    if (
        step
        and len(theirs) == 1
        and _fits(theirs[0], step)
        and case.reproduced_by(step.giving(step.unclamped(theirs[0])))
    ):
        their_way, our_way = rounding_words(theirs[0]), rounding_words(step.requantization)
        contrast = f", which {their_way}, while {case.trial.target.name} {our_way}" if their_way != our_way else ""
        return Explanation("rounding", True, f"the rounding is that of {first}{contrast}{also}", names)
    oddity = f", where {context.oddities[0].message}" if context.oddities else ""
    return Explanation("target", True, f"it is computed as on {first}{oddity}{also}", names)


def _fits(requantization: Requantization, step: LastStep) -> bool:
    return not requantization.per_channel or step.requantization.per_channel


def _defect_of_another_target(case: Case) -> str | None:
    for target in TARGETS.values():
        try:
            case.trial.prepare(target=target)
        except DefectError as defect:
            return defect.cause
        except Error:
            continue
    return None
