"""Finds the tensors that loops fill in place, and from where on each needs its memory.

They are the rows of a `map` or `scan`, and a `scan`'s carry. No instruction has them as its result, so they look like
buffers, but they keep nothing from one call to the next.
"""

from collections import defaultdict
from collections.abc import Sequence

from dspsim.analysis.checks.accesses import Access, Action
from dspsim.analysis.checks.flow import Flow
from dspsim.program.records import MethodSpec, OperatorCall

_COPY_ROW = "executorch_prim::et_copy_index.tensor"


class Fillings:
    def __init__(self, spec: MethodSpec, accesses: Sequence[Access], flow: Flow) -> None:
        self._spec, self._accesses, self._flow = spec, accesses, flow
        self._last_reads: dict[int, int] = {}
        self._writes: dict[int, list[int]] = defaultdict(list)  # positions, by value
        fresh = set()
        for position, access in enumerate(accesses):
            if self._ignores_old_contents(position):
                fresh |= {value for value in access.results if value not in self._last_reads}
            self._last_reads |= dict.fromkeys(access.reads, position)
            for value in access.results:
                self._writes[value].append(position)
        self.tensors = {value for value in fresh if any(map(flow.innermost_loop, self._writes[value]))}

    def start(self, tensor: int, first_use: int) -> int:
        """A tensor is kept through all loops around its first use, except those that fill it anew in each iteration.

        Such a loop holds the tensor's last read, and sets the counter with which an inner loop fills it.
        """
        loops = [loop for loop in self._flow.loops if first_use in loop]
        resets, last_read = self._outer_writes_to_counter(first_use), self._last_reads.get(tensor, first_use)
        keeping = [loop for loop in loops if last_read not in loop or not any(reset in loop for reset in resets)]
        if keeping == loops:  # there may be none, or they may cross each other
            return self._flow.around(first_use).start
        return min(loop.start for loop in keeping)  # the innermost loop is always among them

    def _ignores_old_contents(self, position: int) -> bool:
        action = self._accesses[position].action
        if action is not Action.CHANGES:
            return action is Action.ASSIGNS
        call = self._spec.instructions[position]
        return isinstance(call, OperatorCall) and call.operator == _COPY_ROW

    def _outer_writes_to_counter(self, position: int) -> list[int]:
        """A counter is an integer that this instruction reads, and that its innermost loop writes."""
        loop = self._flow.innermost_loop(position) or range(0)
        integers = [value for value in self._accesses[position].reads if isinstance(self._spec.values[value], int)]
        counters = [value for value in integers if any(write in loop for write in self._writes[value])]
        return [write for counter in counters for write in self._writes[counter] if write not in loop]
