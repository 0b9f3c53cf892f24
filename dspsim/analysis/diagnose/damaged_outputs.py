"""Results whose bytes are stale, zeroed, overwritten, shifted or swapped."""

import zlib
from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from dspsim.analysis.comparison.differences import Checksum, differing, in_memory_order
from dspsim.analysis.comparison.pieces import in_pieces
from dspsim.analysis.diagnose.case import Case, Hypothesis
from dspsim.analysis.diagnose.damaged_operands import operands_of, sources_of
from dspsim.analysis.diagnose.layer import product_of
from dspsim.analysis.diagnose.places import (
    GAP,
    SHIFTS,
    Stretch,
    byte_swaps,
    compact_stretches,
    ends_on,
    freedom_of,
    is_distinctive,
    loose_stretches,
    patched,
    row_sizes,
    shift_words,
    stretches_over,
)
from dspsim.analysis.diagnose.trial import Results
from dspsim.program.dtypes import Array

DAMAGED_OUTPUT = "damaged-output"
_INPUT_DOUBT = "Damaged bytes in its input could give the same"
_MOST_STRETCHES = 256
_LINES, _LONGEST_TAIL, _MOST_CHECKSUMMED_BYTES = (32, 64), 64, 2 * 10**7


class _Output:
    """The bytes of the first result that differs, in memory order."""

    def __init__(self, case: Case) -> None:
        self._case, self._index = case, case.focus.result if case.focus else 0
        self.tensor = case.trial.results[self._index]
        self.ours, self.stale = self._bytes(case.simulated[self._index]), self._bytes(case.stale[self._index])
        self.theirs = self._bytes(case.focus.observed) if case.focus else None

    def _bytes(self, values: Array) -> Array:
        return in_memory_order(values, self._case.dim_orders[self._index]).view(np.uint8)

    def giving(self, data: Array) -> Results:
        ours, order = self._case.simulated[self._index], self._case.dim_orders[self._index]
        stored = data.view(ours.dtype).reshape([ours.shape[dim] for dim in order])
        return self._case.with_result(self._index, stored.transpose(np.argsort(order)))

    def taken_from(self, other: Array) -> list[Stretch]:
        """The stretches in which the device has the other bytes, if that is all that differs."""
        if self.theirs is None:
            return self._behind_checksum(other)
        if any(((a != b) & (a != c)).any() for a, b, c in in_pieces(self.theirs, self.ours, other)):
            return []
        possible = self.theirs == other
        found = stretches_over(self.theirs != self.ours, possible)
        if found and possible[found[-1][1] :].all() and len(other) - found[-1][1] < GAP:
            found[-1] = (found[-1][0], len(other))
        return found if len(found) <= _MOST_STRETCHES else []

    def _behind_checksum(self, other: Array) -> list[Stretch]:
        """All of it, a tail, or one line."""
        observed, size = self._case.observed[self._index], len(other)
        if not isinstance(observed, Checksum):
            return []
        tried = [(0, size), *((size - tail, size) for tail in range(1, min(_LONGEST_TAIL + 1, size)))]
        for line in _LINES:
            starts = range(-(self.tensor.offset % line), size, line)
            tried += [(max(start, 0), min(start + line, size)) for start in starts]
        for start, end in tried[: 1 + _MOST_CHECKSUMMED_BYTES // max(size, 1)]:
            head = zlib.crc32(other[start:end].tobytes(), zlib.crc32(self.ours[:start].data))
            if zlib.crc32(self.ours[end:].data, head) == observed.value:
                return [(start, end)]
        return []

    def hypothesis(
        self, other: Array, stretches: Sequence[Stretch], what: str, freedom: float = 0, cause: str = DAMAGED_OUTPUT
    ) -> Hypothesis:
        data = patched(self.ours, other, stretches)
        where = self._case.memory.words(
            "the output", self.tensor, stretches, lambda wider: np.array_equal(patched(self.ours, other, wider), data)
        )
        freedom += freedom_of(stretches, len(data))
        return Hypothesis(cause, f"{where} {what}", self.giving(data), freedom=freedom)


def unwritten(case: Case) -> Iterator[Hypothesis]:
    output = _Output(case)
    if case.reproduced_by(case.stale):
        whole = [(0, len(output.ours))]
        owners, place = case.memory.earlier_owners(output.tensor, whole), case.memory.place(output.tensor)
        where = f" ({place.name}, from {place.offset:#x})" if place.name else ""
        text = f"the output was never written: it holds what lay in its memory before{where}, {owners}"
        yield Hypothesis("unwritten", text, case.stale)
    elif stretches := output.taken_from(output.stale):
        owners = case.memory.earlier_owners(output.tensor, stretches)
        what = f"were never written: they hold what lay in their memory before, {owners}"
        yield _doubted_behind_pool(case, output.hypothesis(output.stale, stretches, what, cause="unwritten"))


def blanked_output(case: Case) -> Iterator[Hypothesis]:
    output = _Output(case)
    for byte, what in ((0, "are zeroed"), (0xFF, "are filled with 0xff")):
        other = np.broadcast_to(np.uint8(byte), output.ours.shape)
        if stretches := output.taken_from(other):
            yield _doubted_behind_pool(case, output.hypothesis(other, stretches, what))


def _doubted_behind_pool(case: Case, found: Hypothesis) -> Hypothesis:
    """A pool passes zeros or stale bytes on from its input, where no search can place them."""
    assert found.results is not None
    known = case.knowing(found.results)
    if case.is_large or case.trial.operator.traits.is_weighted_layer or (focus := known.focus) is None:
        return found
    for operand in operands_of(known):
        if sources_of(known, focus, operand) is not None:
            continue
        for _, filler in operand.fillers():
            results = operand.run(filler)
            if results and not differing(results[focus.result], focus.observed)[focus.mask].any():
                return found._replace(doubt=_INPUT_DOUBT)
    return found


def rearranged_output(case: Case) -> Iterator[Hypothesis]:
    output = _Output(case)
    for words, data in byte_swaps(output.ours):
        yield Hypothesis(DAMAGED_OUTPUT, f"the output is {words}", output.giving(data), freedom=2)
    for distance in (distance for distance in SHIFTS if 2 * abs(distance) < len(output.ours)):
        data, edge = np.roll(output.ours, distance), slice(distance) if distance > 0 else slice(distance, None)
        data[edge] = output.stale[edge]
        freedom = 4.0
        if output.theirs is not None:
            freedom += 8 * int((data[edge] != output.theirs[edge]).sum())
            data[edge] = output.theirs[edge]
        text = f"the output is written {shift_words(distance)}"
        yield Hypothesis(DAMAGED_OUTPUT, text, output.giving(data), freedom=freedom)


def overwritten_output(case: Case) -> Iterator[Hypothesis]:
    """With one repeated word, or with bytes that are found elsewhere, or with any bytes in a few stretches."""
    output = _Output(case)
    if (theirs := output.theirs) is None or output.taken_from(output.stale):
        return
    stretches = loose_stretches(output.ours != theirs)
    start, end = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    for width in (1, 4):
        word = np.roll(theirs[start : start + width], start % width)
        other = np.tile(word, -(-len(theirs) // len(word)))[: len(theirs)]
        if end - start > width and (found := output.taken_from(other)):
            what = f"are filled with 0x{word[::-1].tobytes().hex()}"
            yield output.hypothesis(other, found, what, 8 * width)._replace(doubt=_input_doubt(case))
            return
    sources = [_source_of(case, output, theirs[start:end]) for start, end in stretches[:4]]
    if len(sources) == len(stretches) and all(sources):
        what = f"are overwritten with {', and '.join(sources)}"
        yield output.hypothesis(theirs, stretches, what, 24 * len(stretches))
    elif _are_whole_lines(case, output, stretches) and not _input_doubt(case):
        yield output.hypothesis(theirs, stretches, "are overwritten with bytes of unknown origin")
    elif compact_stretches(output.ours != theirs) and not case.is_slight:
        what = "holds another value" if stretches == [(start, start + 1)] else "hold other values"
        yield output.hypothesis(theirs, stretches, what)._replace(
            freedom=inf, by_place=_spares_operands(case, stretches)
        )


def _spares_operands(case: Case, stretches: list[Stretch]) -> bool:
    """Whether damage to an operand would have been found as well, or could not look like this."""
    assert case.focus is not None
    lengths = [end - start for start, end in stretches]
    if lengths == [1] and case.focus.observed.itemsize > 1:
        return True
    if product := product_of(case.trial.calls):
        # A damaged weight may spoil a few scattered results, and a depthwise layer's input a short stretch.
        is_apart = lengths == [1] or (max(lengths) >= GAP and product[1].groups == 1)
        return is_apart and not case.leads and case.inputs_known
    if case.is_large or not case.inputs_known:
        return False
    return all(sources_of(case, case.focus, operand) is not None for operand in operands_of(case))


def _are_whole_lines(case: Case, output: _Output, stretches: list[Stretch]) -> bool:
    """Unknown bytes fit anything, so only their place counts: few, dense stretches that begin and end on a line.

    Whole rows do not count, since a damaged operand spoils those.
    """
    place = case.memory.place(output.tensor)
    is_aligned = place.name and ends_on(stretches, _LINES[0], place.offset)
    are_rows = ends_on(stretches, row_sizes(output.tensor)[0])
    return bool(is_aligned and not are_rows and compact_stretches(output.ours != output.theirs, density=0.9))


def _input_doubt(case: Case) -> str:
    mixes = case.trial.operator.traits.is_weighted_layer
    return "" if mixes or not case.trial.inputs else _INPUT_DOUBT


def _source_of(case: Case, output: _Output, wanted: Array) -> str:
    if is_distinctive(wanted) and (found := output.ours.tobytes().find(wanted.tobytes())) >= 0:
        return f"its own from byte {found:,}"
    return case.memory.source_of(wanted, output.tensor)
