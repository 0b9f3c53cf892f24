"""Finds from where on a tensor that is filled in place, such as the result of a map, needs its memory."""

from collections import defaultdict
from collections.abc import Sequence

from dspsim.analysis.checks.accesses import Access
from dspsim.analysis.checks.flow import Flow
from dspsim.program.records import MethodSpec


class Fillings:
    def __init__(self, spec: MethodSpec, accesses: Sequence[Access], flow: Flow) -> None:
        self._accesses, self._flow = accesses, flow
        self._last_reads = {value: position for position, access in enumerate(accesses) for value in access.reads}
        self._integer_writes: dict[int, list[int]] = defaultdict(list)  # positions, by value
        for position, access in enumerate(accesses):
            for value in access.results:
                if isinstance(spec.values[value], int):
                    self._integer_writes[value].append(position)

    def start(self, tensor: int, first_use: int) -> int:
        """A tensor is kept through all loops around its first use, but for those that fill it anew in each iteration.

        Such a loop resets the index with which an inner loop fills the tensor, and holds the tensor's last read.
        """
        loops = [loop for loop in self._flow.loops if first_use in loop]
        resets, last_read = self._index_resets(first_use), self._last_reads.get(tensor, first_use)
        keeping = [loop for loop in loops if last_read not in loop or not any(reset in loop for reset in resets)]
        if keeping == loops:
            return self._flow.around(first_use).start
        return min(loop.start for loop in keeping)

    def _index_resets(self, position: int) -> list[int]:
        """The writes, outside the innermost loop, to the integers that this loop counts and the instruction reads."""
        loop = self._flow.innermost_loop(position) or range(0)
        writes = (self._integer_writes.get(value, []) for value in self._accesses[position].reads)
        counted = (positions for positions in writes if any(write in loop for write in positions))
        return [write for positions in counted for write in positions if write not in loop]
