"""Inputs, weights and biases whose bytes are stale, zeroed, overwritten, shifted or swapped."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dspsim.analysis.comparison.differences import differing, unsaturated
from dspsim.analysis.diagnose.case import Case, Focus, Hypothesis, any_along
from dspsim.analysis.diagnose.element_maps import ElementMap
from dspsim.analysis.diagnose.layer import Factor, sides_of, unrounded_results
from dspsim.analysis.diagnose.places import Stretch, bytes_of, freedom_of, patched, rearranged, stretches_over
from dspsim.analysis.diagnose.trial import Results, tensor_holding
from dspsim.errors import Error
from dspsim.program.dtypes import Array
from dspsim.runtime.tensor import Tensor
from dspsim.text.words import listed

MOST_BYTES = 3  # whose values are given one by one
_MOST_OPERANDS, _MOST_STRETCHES, _MOST_ROUNDS = 3, 16, 10
_WINDOW, _MOST_WINDOWS = 640, 20  # elements, among which all stretches are compared
_WORK_PER_WINDOW, _WORK_PER_ELEMENT = 5 * 10**6, 20
_PROMISING = 0.3  # of the squared gaps in reach, which a first stretch must close for the search to go on


class Argument:
    """An argument that holds data. Arrays of its elements are flat, in memory order."""

    def __init__(self, case: Case, name: str) -> None:
        self._case, self.name, self.tensor = case, name, case.trial.inputs[name]
        self.values = self.tensor.raw.array().reshape(-1)
        roles = case.trial.roles
        self.is_bias = name in (roles.bias, roles.folded_bias)
        self.cause = "damaged-bias" if self.is_bias else "damaged-weights" if name == roles.weight else "damaged-input"

    def holding(self, data: Array) -> Tensor:
        tensor = tensor_holding(self.tensor.view.array(), self.tensor.dim_order)
        np.copyto(bytes_of(tensor), data.view(np.uint8))
        return tensor

    def run(self, data: Array) -> Results | None:
        return self._case.trial.run({self.name: self.holding(data)})

    def words(self, stretches: list[Stretch], may_be_wider: bool = False) -> str:
        return self._case.memory.words(self.name, self.tensor, stretches, lambda wider: may_be_wider)

    def fillers(self) -> Iterator[tuple[bool, Array]]:
        """What damaged stretches may hold, and whether that is stale."""
        earlier = self._case.memory.earlier(self.tensor)
        if earlier is not None and earlier.any():
            yield True, earlier.copy().view(self.values.dtype)
        for byte in (0, 0xFF) if self.values.dtype.kind in "iu" else (0,):
            yield False, np.full(self.tensor.nbytes, byte, np.uint8).view(self.values.dtype)

    def damaged(self, is_stale: bool, filler: Array, elements: list[Stretch]) -> Iterator[Hypothesis]:
        case, size = self._case, self.values.itemsize
        own, other = self.values.view(np.uint8), filler.view(np.uint8)
        stretches = [(start * size, end * size) for start, end in elements]
        if not 0 < len(stretches) <= _MOST_STRETCHES:
            return
        if not case.reproduced_by(results := self.run(patched(own, other, stretches))):
            return
        where = case.memory.words(
            self.name, self.tensor, stretches, lambda wider: case.reproduced_by(self.run(patched(own, other, wider)))
        )
        what = "are read as 0xff" if other[0] else "are read as zeros"
        if is_stale:
            owners = case.memory.earlier_owners(self.tensor, stretches)
            what = f"are stale: they are read as they were before it was written, {owners}"
        freedom = 3 + freedom_of(elements, len(self.values))
        yield Hypothesis(self.cause, f"{where} {what}", results, freedom=freedom, subject=self.name)

    def bytes_changed(self, values: Array, changed: list[int], results: Results) -> Hypothesis:
        values = self._as_one_bit(changed[0], values) if len(changed) == 1 else values
        where = self.words([(at, at + 1) for at in changed])
        now, before = listed(values[changed].tolist()), listed(self.values[changed].tolist())
        text, cause = f"{where} {'are' if changed[1:] else 'is'} read as {now} instead of {before}", self.cause
        flipped = (values ^ self.values).view(np.uint8)[changed]
        if len(changed) == 1 and int(flipped[0]).bit_count() == 1:
            text += f": bit {int(flipped[0]).bit_length() - 1} is flipped"
            cause = "flipped-bit" if cause == "damaged-weights" else cause
        freedom = len(changed) * (8 + float(np.log2(len(values))))
        return Hypothesis(cause, text, results, freedom=freedom, subject=self.name)

    def _as_one_bit(self, element: int, values: Array) -> Array:
        """Several values of the element may fit. If one differs from its own in a single bit, that one is named."""
        for bit in range(8):
            flipped = self.values.copy()
            flipped.view(np.uint8)[element] ^= 1 << bit
            if self._case.reproduced_by(self.run(flipped)):
                return flipped
        return values


def operands_of(case: Case) -> list[Argument]:
    """Those whose right values are known. Behind unchecked instructions, only the constants are."""
    roles, tensors = case.trial.roles, case.trial.inputs
    named = [roles.input, roles.other, roles.weight, roles.bias, roles.folded_bias]
    names = [name for name in named if name in tensors] or list(tensors)[:_MOST_OPERANDS]
    usable = [name for name in names if tensors[name].size and tensors[name].dtype.kind in "iuf"]
    return [Argument(case, name) for name in usable if case.inputs_known or tensors[name].raw.constant]


def rearranged_operands(case: Case) -> Iterator[Hypothesis]:
    if case.focus and case.focus.mask.mean() < 1 / 16:
        return
    for operand in operands_of(case):
        for words, data in rearranged(case.memory.place(operand.tensor), operand.tensor.nbytes):
            text = f"{operand.name} is read {words}"
            yield Hypothesis(operand.cause, text, operand.run(data), freedom=5, subject=operand.name)


def damaged_elements(case: Case) -> Iterator[Hypothesis]:
    """Where each result comes from one element of the operand, the differing results show the stretches."""
    if (focus := case.focus) is None:
        return
    for operand in operands_of(case):
        if operand.is_bias and case.trial.operator.traits.is_weighted_layer and _moves_both_ways(focus):
            continue
        if (sources := sources_of(case, focus, operand)) is None:
            continue
        needed = np.zeros(len(operand.values), bool)
        needed[sources[focus.mask]] = True
        for is_stale, filler in operand.fillers():
            if (results := operand.run(filler)) is None:
                continue
            possible = np.ones(len(needed), bool)
            possible[sources[differing(results[focus.result], focus.observed)]] = False
            is_left_out = operand.is_bias and possible.all() and not is_stale  # which has a cause of its own
            if possible[needed].all() and not is_left_out:
                yield from operand.damaged(is_stale, filler, stretches_over(needed, possible))


def _moves_both_ways(focus: Focus) -> bool:
    """Whether some channel has results that are too high and too low. No bias can do that."""
    if (axis := focus.axes.channel) is None:
        return False
    ours, theirs = focus.simulated, focus.observed
    return bool((any_along(theirs > ours, axis) & any_along(theirs < ours, axis)).any())


def sources_of(case: Case, focus: Focus, operand: Argument) -> Array | None:
    """For each result, the one element of the operand that it comes from, if there is such a one."""
    shape, channel = focus.mask.shape, focus.axes.channel
    if operand.is_bias and channel is not None and shape[channel] == len(operand.values):
        return np.broadcast_to(np.indices(shape, sparse=True)[channel], shape)
    if case.trial.operator.traits.is_weighted_layer:
        return None
    tensor = operand.holding(operand.values)
    try:
        context, outputs = case.trial.prepare({operand.name: tensor})
    except Error:
        return None
    return ElementMap(tensor.raw).through(context.calls).at(outputs[focus.result].view)


def factors_of(case: Case) -> Iterator[tuple[Focus, Argument, Factor]]:
    if (focus := case.focus) and len(case.simulated) == 1:
        sides = sides_of(case.trial, focus.mask)
        yield from ((focus, operand, sides[operand.name]) for operand in operands_of(case) if operand.name in sides)


def stretches_in_factors(case: Case) -> Iterator[Hypothesis]:
    """In a product, the gaps are about linear in the damage. So it is estimated, piece by piece, from what is left."""
    for focus, operand, side in factors_of(case):
        search = _Pursuit(case, focus, operand, side)
        for is_stale, filler in operand.fillers():
            found = search.stretches(filler)
            is_one_byte = sum(end - start for start, end in found) * operand.values.itemsize == 1
            if not is_one_byte and (hypothesis := next(operand.damaged(is_stale, filler, found), None)):
                yield hypothesis
                break


def bytes_in_factors(case: Case) -> Iterator[Hypothesis]:
    for focus, operand, side in factors_of(case):
        if operand.values.itemsize == 1:
            yield from _Pursuit(case, focus, operand, side).single_bytes()


class _Pursuit:
    """A greedy search in one factor of a product. A *gap* is an observed result less the one that was computed."""

    def __init__(self, case: Case, focus: Focus, operand: Argument, side: Factor) -> None:
        self._case, self._operand, self._side = case, operand, side
        self._observed = focus.observed
        self._first_gaps, self._first_usable = self._gaps(focus.simulated)

    @cached_property
    def _energy(self) -> Array:
        return self._side.energy(self._first_usable)

    @cached_property
    def _first_correlation(self) -> Array:
        return self._side.correlation(self._first_gaps)

    @cached_property
    def _fine_gaps(self) -> Array:
        """Without the noise of our own rounding, where neither side saturates."""
        if (exact := unrounded_results(self._case.trial, self._side)) is None:
            return self._first_gaps
        observed = self._observed.reshape(-1)
        return np.where(unsaturated(observed), observed - exact, self._first_gaps).astype(np.float32)

    def _windows(self, changes: Array, gaps: Array) -> list[Stretch]:
        """Those that cover the terms of the wrong results, if they are few. Else one, where changes gain most."""
        side = self._side
        start, end = side.feeding(gaps != 0)
        if end - start <= max(_WINDOW, min(side.size // 8, _MOST_WINDOWS * _WINDOW // 2)):
            starts = range(start, max(end - _WINDOW // 2, start + 1), _WINDOW // 2)
            return [(at, min(at + _WINDOW, end)) for at in starts if at < end]
        correlation = self._first_correlation if gaps is self._first_gaps else side.correlation(gaps)
        totals = np.r_[0, np.cumsum(changes * (2 * correlation - changes * self._energy))]
        last = int(np.argmax(totals - np.minimum.accumulate(totals)))
        start = max(min((int(np.argmin(totals[: last + 1])) + last - _WINDOW) // 2, side.size - _WINDOW), 0)
        return [(start, min(start + _WINDOW, side.size))]

    def _gaps(self, ours: Array) -> tuple[Array, Array]:
        """The gaps, and which are usable: a saturated result that agrees says nothing of its sum."""
        gaps = (self._observed.astype(np.float32) - ours.astype(np.float32)).reshape(-1)
        usable = np.isfinite(gaps) & (unsaturated(ours, self._observed).reshape(-1) | (gaps != 0))
        return np.where(usable, gaps, np.float32(0)), usable

    def stretches(self, filler: Array) -> list[Stretch]:
        """Each round puts the filler into one more stretch, or takes it out of one, as long as the gaps shrink."""
        own, side = self._operand.values, self._side
        current, gaps, usable = own, self._first_gaps, self._first_usable
        for number in range(_MOST_ROUNDS):
            moves = []
            for other in (filler, own) if number else (filler,):
                changes = np.nan_to_num(np.subtract(other, current, dtype=np.float32), copy=False)
                windows, wanted = self._windows(changes, gaps), gaps if number else self._fine_gaps
                self._case.trial.work += _WORK_PER_WINDOW * len(windows) + _WORK_PER_ELEMENT * side.size
                found = (side.best_stretch(changes, wanted, usable, gaps != 0, window) for window in windows)
                share, stretch = max(found, default=(0, (0, 0)))
                if share > (0 if number else _PROMISING):
                    tried = patched(current, other, [stretch])
                    if results := self._operand.run(tried):
                        left = self._gaps(results[0])
                        moves.append((float(left[0] @ left[0]), tried, left))
                        if moves[-1][0] == 0:
                            needed = differing(tried, own)
                            unseen = self._energy == 0 if number else False
                            return stretches_over(needed, ~differing(tried, filler) | unseen)
            if not moves or (best := min(moves, key=lambda move: move[0]))[0] >= 0.97 * float(gaps @ gaps):
                break
            _, current, (gaps, usable) = best
        return []

    def single_bytes(self) -> Iterator[Hypothesis]:
        """Each round gives one element the value that leaves the smallest gaps."""
        own, limits = self._operand.values, np.iinfo(self._operand.values.dtype)
        current, gaps, correlation = own.copy(), self._first_gaps, self._first_correlation
        for _ in range(_MOST_ROUNDS):
            best = np.clip(np.rint(current + correlation / np.maximum(self._energy, 1e-30)), limits.min, limits.max)
            gains = (best - current) * (2 * correlation - (best - current) * self._energy)
            element = int(np.argmax(gains))
            current[element] = best[element]
            changed = np.flatnonzero(current != own).tolist()
            if gains[element] <= 0.1 * (gaps @ gaps) or not 0 < len(changed) <= MOST_BYTES:
                return
            if (results := self._operand.run(current)) is None:
                return
            if self._case.reproduced_by(results):
                yield self._operand.bytes_changed(current, changed, results)
                return
            gaps = self._gaps(results[0])[0]
            correlation = self._side.correlation(gaps)
