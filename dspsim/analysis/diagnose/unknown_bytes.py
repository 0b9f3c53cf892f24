"""Stretches of an operand that hold any other bytes. Values for them are solved for, and must then give the bits."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf

import numpy as np

from dspsim.analysis.comparison.differences import differing, unsaturated
from dspsim.analysis.diagnose.case import Case, Focus, Hypothesis
from dspsim.analysis.diagnose.damaged_operands import MOST_BYTES, Argument, factors_of, operands_of, sources_of
from dspsim.analysis.diagnose.layer import Factor, unrounded_results
from dspsim.analysis.diagnose.least_squares import LONGEST, Equations, likeliest_stretch, whole_changes
from dspsim.analysis.diagnose.places import Stretch, compact_stretches, freedom_of
from dspsim.program.dtypes import Array

_WINDOW = 2 * LONGEST  # elements
_TO_LOCATE, _TO_SOLVE = 10**6, 2 * 10**6  # effects of an element on a result
_WORK_PER_EFFECT, _WORK_TO_SOLVE = 150, 5 * 10**7


def overwritten_elements(case: Case) -> Iterator[Hypothesis]:
    """Where each result comes from one element of the operand."""
    if (focus := case.focus) is None or case.is_slight or focus.mask.mean() > 1 / 4:
        return
    for operand in operands_of(case):
        if operand.is_bias or (sources := sources_of(case, focus, operand)) is None:
            continue
        needed, size = np.zeros(len(operand.values), bool), operand.values.itemsize
        needed[sources[focus.mask]] = True
        if found := compact_stretches(needed):
            where = operand.words([(start * size, end * size) for start, end in found], may_be_wider=True)
            results = operand.run(_inverted(focus, operand, sources[focus.mask]))
            text = f"{where} held other values"
            yield Hypothesis(operand.cause, text, results, freedom=inf, subject=operand.name, by_place=True)


def _inverted(focus: Focus, operand: Argument, elements: Array) -> Array:
    """Bisects, for all differing results at once, on the bits of the elements that they come from."""
    values, wanted, width = operand.values.copy(), focus.observed[focus.mask], operand.values.itemsize
    unsigned, kind = np.dtype(f"u{width}"), values.dtype.kind
    top, quarter = unsigned.type(1 << 8 * width - 1), unsigned.type(1 << 8 * width - 2)

    def results_at(ranks: Array) -> Array:
        """A rank counts the type's values from the lowest."""
        bits = ranks if kind == "u" else ranks ^ top if kind == "i" else np.where(ranks & top, ranks ^ top, ~ranks)
        values.view(unsigned)[elements] = bits
        return (operand.run(values) or [focus.simulated] * (focus.result + 1))[focus.result][focus.mask]

    ranks = np.zeros(len(elements), unsigned)
    rises = results_at(ranks + quarter) <= results_at(ranks + top + quarter)
    for bit in reversed(range(8 * width)):
        found = results_at(higher := ranks | unsigned.type(1 << bit))
        ranks = np.where(np.where(rises, found <= wanted, found >= wanted), higher, ranks)
    results_at(ranks)
    return values


def overwritten_factors(case: Case) -> Iterator[Hypothesis]:
    """In a product. Where no values are found, the place is left as a lead."""
    for focus, operand, side in factors_of(case):
        with suppress(np.linalg.LinAlgError):  # large effects that repeat leave float64 too few digits to solve with
            yield from _in_factor(case, focus, operand, side)


def _in_factor(case: Case, focus: Focus, operand: Argument, side: Factor) -> Iterator[Hypothesis]:
    wrong = focus.mask.reshape(-1)
    telling = wrong | unsaturated(focus.observed).reshape(-1)
    start, end = side.feeding(wrong)
    lead, size = "", operand.values.itemsize
    if start < end <= start + side.size / 2 and wrong.sum() >= 0.3 * telling[side.reach(start, end)].sum():
        bounds = case.memory.place_words(operand.name, operand.tensor, [(start * size, end * size)])
        lead = f"if {operand.name} is damaged, that lies within {bounds}"
    exact = unrounded_results(case.trial, side) if size == 1 and start < end else None
    if exact is not None and end - start > _WINDOW:
        gaps = np.where(wrong, focus.observed.reshape(-1) - focus.simulated.reshape(-1).astype(np.float32), 0)
        gains = np.cumsum(side.correlation(gaps)[start:end] ** 2 / (side.energy(telling)[start:end] + 1e-9))
        middle = start + int(np.argmax(gains[64:] - gains[:-64])) + 32
        start = min(max(middle - _WINDOW // 2, start), end - _WINDOW)
        end = start + _WINDOW
    if exact is not None and _reaches_all(side, (start, end), wrong):
        (first, last), is_close = likeliest_stretch(_equations(case, side, exact, (start, end), _TO_LOCATE))
        start, end = start + first, start + last
        if _reaches_all(side, (start, end), wrong):
            lead = f"other values in about {operand.words([(start, end)])} fit to within rounding" if is_close else lead
            yield from _solved(case, operand, _equations(case, side, exact, (start, end), _TO_SOLVE), start)
    if lead:
        case.leads.append(lead)


def _reaches_all(side: Factor, stretch: Stretch, wrong: Array) -> bool:
    return bool(wrong[side.reach(*stretch)].sum() == wrong.sum())


def _equations(case: Case, side: Factor, exact: Array, stretch: Stretch, most: int) -> Equations:
    """For the results that the stretch reaches. Of too many, the wrong ones are kept first."""
    assert case.focus is not None
    observed, wrong, limits = case.focus.observed, case.focus.mask, np.iinfo(case.focus.observed.dtype)
    count = most // (stretch[1] - stretch[0])
    effects, results = side.effects(*stretch, [wrong.reshape(-1), ~wrong.reshape(-1)], [count, count // 2])
    case.trial.work += _WORK_PER_EFFECT * effects.size
    values = observed.reshape(-1)[results]
    gaps = values - exact[results]
    low, high = np.where(values > limits.min, gaps - 0.5, -np.inf), np.where(values < limits.max, gaps + 0.5, np.inf)
    return Equations(effects.astype(np.float64), low, high)


def _solved(case: Case, operand: Argument, equations: Equations, start: int) -> Iterator[Hypothesis]:
    values, limits = operand.values.copy(), np.iinfo(operand.values.dtype)
    own = values[start : start + equations.effects.shape[1]].astype(np.float64)
    case.trial.work += _WORK_TO_SOLVE
    if (changes := whole_changes(equations, limits.min - own, limits.max - own)) is None:
        return
    values[start : start + len(own)] = own + changes
    changed, results = np.flatnonzero(differing(values, operand.values)).tolist(), operand.run(values)
    if not (changed and results):
        return
    if len(changed) <= MOST_BYTES:
        yield operand.bytes_changed(values, changed, results)
    else:
        stretch = changed[0], changed[-1] + 1
        source = case.memory.source_of(values[slice(*stretch)].view(np.uint8), case.trial.results[0])
        text = f"about {operand.words([stretch])} are overwritten with {source or 'bytes of unknown origin'}"
        freedom = 8 * len(changed) + freedom_of([stretch], len(values))
        yield Hypothesis(operand.cause, text, results, freedom=freedom, subject=operand.name)
