"""Finds changes to consecutive elements from their rounded effects: first which elements, then by how much."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dspsim.analysis.diagnose.places import Stretch
from dspsim.program.dtypes import Array

LONGEST = 512  # elements
_NOISE, _SPREAD = 12**-0.5, 100  # the standard deviations of a rounding error, and of an overwritten byte's change
_STRIDE = 64  # between the starts that are tried
_MOST_ROUNDS, _MOST_EFFECTS, _MOST_STEPS = 100, 10**6, 8  # the effects count in each round; the steps are of one


class Equations(NamedTuple):
    """`low <= effects @ changes <= high`. The bounds are one step apart, but a saturated result has only one."""

    effects: Array  # [results, elements]
    low: Array
    high: Array

    def part(self, rows: Array, columns: slice = slice(None)) -> "Equations":
        return Equations(self.effects[rows, columns], self.low[rows], self.high[rows])


class Location(NamedTuple):
    stretch: Stretch
    is_close: bool  # it leaves no more than rounding would, with results to spare


def likeliest_stretch(equations: Equations) -> Location:
    """Each end in turn is moved to where the results are most probable, if the elements between hold random bytes."""
    effects, low, _ = equations.part(np.isfinite(equations.high - equations.low))
    size, columns = effects.shape[1], np.c_[effects * _SPREAD, low + 0.5] / _NOISE
    gram = columns.T @ columns + np.eye(size + 1)

    def best_prefix(order: Array) -> tuple[float, int, float]:
        """One factorization scores all prefixes. Gives the best one's log likelihood, length and squared errors."""
        factor = np.linalg.cholesky(gram[np.ix_(*[np.r_[order, size]] * 2)])
        closed = np.cumsum(factor[-1, :-1] ** 2)
        scores = closed / 2 - np.cumsum(np.log(factor.diagonal()[:-1]))
        last = int(np.argmax(scores))
        return float(scores[last]), last + 1, float(gram[-1, -1] - closed[last])

    found = set()
    for end in {at + best_prefix(np.arange(at, size)[:LONGEST])[1] for at in range(0, size, _STRIDE)}:
        start = end - best_prefix(np.arange(end)[::-1][:LONGEST])[1]
        score, length, left = best_prefix(np.arange(start, size)[:LONGEST])
        found.add((score, start, length, left))
    _, start, length, left = max(found)
    reached = int(effects[:, start : start + length].any(1).sum())
    return Location((start, start + length), left <= 1.5 * len(low) and reached >= 1.25 * length + 8)


def whole_changes(equations: Equations, least: Array, most: Array) -> Array | None:
    """Integers within their limits that meet all equations. Elements that share no result are solved for apart."""
    is_reached = equations.effects != 0
    size = is_reached.shape[1]
    lasts = size - np.argmax(is_reached[:, ::-1], 1)
    ends = np.maximum.accumulate(np.maximum((is_reached * lasts[:, None]).max(0, initial=0), np.arange(size) + 1))
    changes = np.zeros(size)
    for start, end in pairwise([0, *np.unique(ends[ends == np.arange(size) + 1])]):
        block = slice(start, end)
        found = _solved(equations.part(is_reached[:, block].any(1), block), least[block], most[block])
        if found is None:
            return None
        changes[block] = found
    return changes


def _solved(equations: Equations, least: Array, most: Array) -> Array | None:
    """Weighted least squares, in which the equations that were missed, or nearly, weigh more in the next round."""
    effects, low, high = equations
    weights, changes = np.where(np.isfinite(high - low), 1, 1e-5), np.zeros(len(least))
    given, firmness = np.zeros(len(low)), np.full(len(least), (_NOISE / _SPREAD) ** 2)
    for number in range(min(_MOST_ROUNDS, 3 + _MOST_EFFECTS // (effects.size + 1))):
        slack = np.minimum(given - low, high - given)
        if (slack > -1e-4).all():  # a result may lie on a tie
            return changes
        if number:
            weights = np.where(slack > 0, weights, np.maximum(weights, 0.3)) * np.exp(-slack.clip(-0.2, 0.5))
            weights /= weights.mean()
        weighted = effects.T * weights
        gram = weighted @ effects + np.diag(firmness)
        wanted = weighted @ given.clip(low + 0.5, high - 0.5) + firmness * changes
        real = np.linalg.solve(gram, wanted)
        firmness[(real < least) | (real > most)] *= 4
        changes = _polished(equations, _rounded(real, np.linalg.cholesky(gram).T, least, most), least, most)
        given = effects @ changes
    return None


def _polished(equations: Equations, changes: Array, least: Array, most: Array) -> Array:
    """Moves one element at a time by one, as long as that brings the results further within their bounds."""
    effects, low, high = equations
    moves = np.c_[np.zeros(len(low)), effects, -effects]
    for _ in range(_MOST_STEPS):
        given = effects @ changes
        excess = np.maximum((low - given)[:, None] - moves, (given - high)[:, None] + moves)
        penalties = ((excess + 0.05).clip(0) ** 2).sum(0)
        if not (best := int(np.argmin(np.where(np.r_[True, changes < most, changes > least], penalties, np.inf)))):
            break
        backwards, element = divmod(best - 1, len(changes))
        changes[element] += -1 if backwards else 1
    return changes


def _rounded(real: Array, factor: Array, least: Array, most: Array) -> Array:
    """Babai's nearest plane: from the last element back, each makes up for the rounding of those after it."""
    errors = np.zeros(len(real))
    for at in reversed(range(len(real))):
        best = real[at] - factor[at] @ errors / factor[at, at]
        errors[at] = min(max(round(best), least[at]), most[at]) - real[at]
    return np.asarray(np.rint(real + errors))
