"""Finds out why an instruction's results differ: tests hypotheses, and failing those describes the pattern."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from math import inf
from typing import NamedTuple

import numpy as np

from dspsim import limits
from dspsim.analysis.builds.variants import BuildResults, base_of, builds_near, is_needless
from dspsim.analysis.comparison.differences import differing, unsaturated
from dspsim.analysis.comparison.pieces import in_pieces
from dspsim.analysis.diagnose.arithmetic import (
    channel_offsets,
    integer_add_or_mul,
    narrowed,
    operand_signedness,
    other_clamps,
    result_signedness,
)
from dspsim.analysis.diagnose.bit_flips import flipped_bit
from dspsim.analysis.diagnose.case import Case, Hypothesis
from dspsim.analysis.diagnose.conversions import other_conversions
from dspsim.analysis.diagnose.damaged_operands import (
    bytes_in_factors,
    damaged_elements,
    rearranged_operands,
    stretches_in_factors,
)
from dspsim.analysis.diagnose.damaged_outputs import (
    DAMAGED_OUTPUT,
    blanked_output,
    overwritten_output,
    rearranged_output,
    unwritten,
)
from dspsim.analysis.diagnose.excerpts import excerpt_of
from dspsim.analysis.diagnose.hypotheses import changed_arguments, other_layouts
from dspsim.analysis.diagnose.parameters import other_values, other_values_in_one_channel, other_windows
from dspsim.analysis.diagnose.patterns import pattern_of
from dspsim.analysis.diagnose.roundings import (
    LastStep,
    other_requantizations,
    requantization_of,
    rounding_words,
    scales_alike,
)
from dspsim.analysis.diagnose.trial import Results, Trial
from dspsim.analysis.diagnose.unknown_bytes import overwritten_elements, overwritten_factors
from dspsim.analysis.releases import Computation, computation_of, rival_targets, usual_rivals
from dspsim.analysis.report.records import AMBIGUOUS, Candidate, Explanation
from dspsim.errors import DefectError, Error
from dspsim.runtime.context import Oddity
from dspsim.targets.target import Target, target_named
from dspsim.text.words import listed

Family = Callable[[Case], Iterator[Hypothesis]]

FEW = 3  # differing elements, which almost any cause may fit
BY_CHANCE = "With so few differing elements, that may be chance"
_TOO_LARGE = f"Not every cause was tried on so large a result; set {limits.SEARCHED_BYTES.variable} to try more"
_THIN = 16  # differing elements, up to which the later groups are searched for a rival
_SURE = 12  # bits of `_surplus`, below which a cause is only a candidate
_ROUNDING = ("rounding", "ties")
_INHERITED = ("layout", "clamp", "zero-point")  # an instruction may only pass these on from the one before


def _where(is_sparse: bool, family: Family) -> Family:
    """Damaged bytes are the likelier cause where most results are right, and a wrong parameter elsewhere."""
    return lambda case: family(case) if case.focus and (case.focus.mask.mean() < 1 / 16) == is_sparse else iter(())


# Tried group by group, from the cheap and likely to the costly. Within a group, a rival cause is named too.
# A later group's freer searches fit much that an earlier cause gives, so they are rivals only on thin evidence.
_HYPOTHESES: tuple[list[Family], ...] = (
    [
        other_conversions,
        unwritten,
        other_requantizations,
        integer_add_or_mul,
        changed_arguments,
        blanked_output,
        other_clamps,
        damaged_elements,
    ],
    [narrowed, operand_signedness, result_signedness],
    [_where(True, stretches_in_factors)],
    [other_windows],
    [other_values],
    [other_layouts, rearranged_output, rearranged_operands],
    [flipped_bit],
    [bytes_in_factors, _where(False, stretches_in_factors)],
    [channel_offsets, other_values_in_one_channel],
    [overwritten_factors, overwritten_elements, overwritten_output],
)
# Where there is an excerpt, these are tried on it first, and on the whole only if they fit there.
_OF_ARITHMETIC = (
    other_conversions,
    other_requantizations,
    integer_add_or_mul,
    changed_arguments,
    other_clamps,
    narrowed,
    operand_signedness,
    result_signedness,
    other_values,
)
# These need no more than a few copies of the result, so they are tried however large it is.
_FRUGAL = (
    unwritten,
    integer_add_or_mul,
    changed_arguments,
    blanked_output,
    other_clamps,
    other_windows,
    other_layouts,
    rearranged_output,
    flipped_bit,
)
_SPARSE = 1 << 18  # differing elements, whose places take little memory


class Diagnosis(NamedTuple):
    explanation: Explanation
    reproduced: Results | None  # the observed results, if a hypothesis gave them
    bits: tuple[str, ...] = ()  # see Comparison
    candidates: tuple[Explanation, ...] = ()  # see Comparison


def explain(case: Case, likely_targets: Callable[[], Sequence[str]] = tuple, confirmed: bool = False) -> Diagnosis:
    """The first hypothesis that reproduces every bit is taken. Of several targets that do, a likely one is named.

    With `confirmed`, enough of the whole evidence speaks for the likely targets, however little of it lies here.
    """
    diagnosis = _as_other_target(case, likely_targets, confirmed) or _diagnose(case)
    case.allowance.left -= case.trial.work
    defect = case.defect
    if defect is None and _may_be_a_defect(diagnosis.explanation):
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
    too_free: list[Hypothesis] = []  # they could fit by chance, so they are only rivals or a last resort
    for number, group in enumerate(_HYPOTHESES if case.trial.calls else ()):
        fitting = _fitting(case, [group])
        for first in fitting:
            if _surplus(case, first) >= 0:
                assert first.results is not None
                later = _weak_rivals(case, first.results, number + 1)
                return _weighed(case, first, chain(too_free, fitting, later))
            too_free.append(first)
    if placed := next((found for found in too_free if found.by_place), None):
        return _weighed(case, placed, too_free)
    pattern = pattern_of(case)
    pattern = pattern._replace(text="; ".join([pattern.text, *case.leads]))
    if case.is_large and case.trial.calls:
        pattern = pattern._replace(text=f"{pattern.text}. {_TOO_LARGE}")
    elif _is_exhausted(case):
        pattern = pattern._replace(text=f"{pattern.text}. The search for a cause stopped at its limit")
    return Diagnosis(pattern, None)


def _is_exhausted(case: Case) -> bool:
    """A mismatch may take half of what is left, so that later ones get their share."""
    return case.trial.work > case.allowance.left / 2


def _fitting(case: Case, groups: Sequence[Sequence[Family]]) -> Iterator[Hypothesis]:
    """Those that give every bit. The first group is always tried."""
    for family in chain(*groups):
        is_limited = family not in _HYPOTHESES[0]
        if (is_limited and _is_exhausted(case)) or not _is_worth_trying(case, family):
            continue
        for found in family(case):
            if found.results and case.reproduced_by(found.results):
                yield found
            if is_limited and _is_exhausted(case):
                return


def _is_worth_trying(case: Case, family: Family) -> bool:
    if family in _OF_ARITHMETIC and (excerpt := excerpt_of(case)):
        before = excerpt.trial.work
        fits = any(excerpt.reproduced_by(found.results) for found in family(excerpt))
        case.trial.work += excerpt.trial.work - before
        return fits
    if not case.is_large:
        return True
    if family is overwritten_output:
        return case.focus is not None and int(np.count_nonzero(case.focus.mask)) <= _SPARSE
    return family in _FRUGAL


def _surplus(case: Case, found: Hypothesis) -> float:
    """In bits: by chance, a search would fit this well about once in 2 to this power."""
    assert found.results is not None
    return case.information(found.results, found.freedom + _SURE + 1) - found.freedom if found.freedom else inf


def _weak_rivals(case: Case, results: Results, first_group: int) -> Iterable[Hypothesis]:
    """The costly groups are searched for a rival only where the evidence is thin enough for one to fit."""
    return _fitting(case.knowing(results), _HYPOTHESES[first_group:]) if _is_thin(case, results) else ()


def _is_thin(case: Case, results: Results) -> bool:
    """Any large error saturates the results, so those say little of which it was."""
    count = telling = 0
    for ours, theirs in in_pieces(case.simulated[0], results[0]):
        mask = differing(ours, theirs)
        count += int(np.count_nonzero(mask))
        telling += int(np.count_nonzero(mask & unsaturated(theirs)))
    return telling <= count / 16 or case.support(results) <= _THIN


def _are_rivals(first: Hypothesis, second: Hypothesis) -> bool:
    if first.cause in _ROUNDING:
        return second.cause not in _ROUNDING
    blames_another = bool(first.subject and second.subject) and first.subject != second.subject
    return first.cause != second.cause or blames_another


def _weighed(case: Case, found: Hypothesis, rivals: Iterable[Hypothesis], targets: tuple[str, ...] = ()) -> Diagnosis:
    """A cause that another one shares the bits with, or that rests on a few elements, is only a candidate."""
    assert found.results is not None
    is_few, fitting = case.support(found.results) <= FEW, [found]
    for rival in rivals:
        # If the first was itself fitted to very little, a rival counts even though it could fit by chance.
        counts = (found.freedom and (is_few or found.by_place)) or _surplus(case, rival) >= 0
        if counts and all(_are_rivals(other, rival) for other in fitting):
            fitting.append(rival)
    doubts = list(dict.fromkeys(item.doubt for item in fitting if item.doubt))
    if found.by_place:
        doubts.append("Any values would fit that, so only their place speaks for it")
        # Other values in an input and in the output look alike, and the search for either can miss them.
        if len(fitting) == 1 and case.trial.inputs and not case.trial.operator.traits.is_weighted_layer:
            doubts.append(f"Damage to {'an input' if found.cause == DAMAGED_OUTPUT else 'the output'} is not ruled out")
    elif is_few or _surplus(case, found) < _SURE:
        doubts.append(BY_CHANCE)
    elif (found.freedom or found.cause in _INHERITED) and not case.inputs_known:
        doubts.append("A fault in the unchecked instructions before it could give the same")
    is_damage = found.freedom and found.cause in (DAMAGED_OUTPUT, "unwritten")  # a damaged input may give the same
    if case.is_large and not targets and (is_damage or _is_thin(case, found.results)):
        doubts.append(_TOO_LARGE)
    causes = [Candidate(item.cause, False, item.text, targets if item is found else ()) for item in fitting]
    bits = tuple(bit for item in fitting for bit in item.bits)
    explanation = summed_up(causes, doubts, is_sure=len(bits) <= 1)
    return Diagnosis(explanation, found.results, bits, tuple(causes) if explanation.candidate else ())


def summed_up(causes: Sequence[Explanation], doubts: list[str], is_sure: bool = True) -> Explanation:
    """Of causes that all give every bit. Several are listed as equals."""
    first, *others = causes
    if not others:
        kind = Explanation if is_sure and not doubts else Candidate
        return kind(first.cause, kind is Explanation, ". ".join([first.text, *doubts]), first.targets)
    name = first.cause if all(other.cause == first.cause for other in others) else AMBIGUOUS
    text = ". Or ".join(f"({number}) {item.text}" for number, item in enumerate(causes, 1))
    return Candidate(name, False, ". ".join([text, *doubts]), first.targets)


def _as_other_target(case: Case, likely_targets: Callable[[], Sequence[str]], confirmed: bool) -> Diagnosis | None:
    if not case.trial.calls:
        return None
    own, computed = case.trial.target, BuildResults(case)
    fitting: list[Target] = []
    for build in builds_near(own, _rivals(case.trial)):
        if not is_needless(build, own, fitting) and computed.on(build):
            fitting.append(build)
    if not fitting:
        return None
    likely = [build for build in map(target_named, likely_targets()) if computed.on(build)]
    matching = list({build.name: build for build in (*likely, *fitting)}.values())
    explanation, reproduced = _by_targets(case, matching), computed.on(matching[0])
    assert reproduced is not None
    if confirmed and matching[0].name in likely_targets():
        return Diagnosis(explanation, reproduced)
    # A hypothesis that fits a target's odd result is mostly the same mechanism in other words, and so no rival.
    rivals = _weak_rivals(case, reproduced, 0) if explanation.cause in _ROUNDING else ()
    return _weighed(case, Hypothesis(explanation.cause, explanation.text, reproduced), rivals, explanation.targets)


def _rivals(trial: Trial) -> list[Target]:
    def outcome(target: Target) -> Computation | str:
        try:
            return computation_of(trial.prepare(target=target)[0])
        except Error as error:
            return error.rule

    return rival_targets(trial.target, [trial.operator.name], outcome)


def _by_targets(case: Case, targets: list[Target]) -> Explanation:
    """The cause is the rounding only if the other target scales alike, and its last step on our sums gives the bits."""
    case = (case.is_large and excerpt_of(case)) or case
    first, *others = names = tuple(target.name for target in targets)
    verb = "gives" if len(others) == 1 else "give"
    also = f". {listed(others)} {verb} the same bits here" if others else ""
    context, step = case.trial.prepare(target=targets[0])[0], LastStep.of(case.trial)
    theirs = [found for call in context.calls if (found := requantization_of(call))]
    if (
        step
        and base_of(targets[0]) != base_of(case.trial.target)
        and len(theirs) == 1
        and (step.requantization.per_channel or not theirs[0].per_channel)
        and scales_alike(theirs[0], step.requantization)
        and case.reproduced_by(step.giving(step.unclamped(theirs[0])))
    ):
        their_way, our_way = rounding_words(theirs[0]), rounding_words(step.requantization)
        contrast = f", which {their_way}, while {case.trial.target.name} {our_way}" if their_way != our_way else ""
        return Explanation("rounding", True, f"the rounding is that of {first}{contrast}{also}", names)
    where = _oddities_only_in(context.oddities, case.trial.oddities, ", where ")
    whereas = _oddities_only_in(case.trial.oddities, context.oddities, f". On {case.trial.target.name}, ")
    return Explanation("target", True, f"it is computed as on {first}{where}{whereas}{also}", names)


def _oddities_only_in(these: list[Oddity], those: list[Oddity], lead: str) -> str:
    messages = [oddity.message.rstrip(".") for oddity in these if oddity not in those]
    return lead + ". Also, ".join(messages) if messages else ""


def _may_be_a_defect(explanation: Explanation) -> bool:
    """Another target's defect adds nothing to a cause that is known, but may say why a result was not written."""
    return not explanation.targets and (not explanation.explained or explanation.cause == "unwritten")


def _defect_of_another_target(case: Case) -> str | None:
    for target in (case.trial.target, *usual_rivals(case.trial.target)):
        try:
            case.trial.prepare(target=target)
        except DefectError as defect:
            return defect.cause
        except Error:
            continue
    return None
