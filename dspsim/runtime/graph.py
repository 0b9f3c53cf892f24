"""Lifts kernel calls out of the arenas into a form that the optimiser can rewrite freely, and puts them back.

In a Graph every output is a whole temporary that is written once, and the arenas are only read. What a later
segment or call can see of the arenas is stored at the very end. Each read takes the bytes that the program's own
memory plan would give it, so a plan in which results overwrite each other computes what it would on the board.

A call that fails has therefore stored nothing. BoundCalls then runs the original calls, for the writes before it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Concatenate, Copy
from dspsim.kernels.operand import Operand, Storage
from dspsim.program.dtypes import UINT8
from dspsim.runtime.dataflow import LastWriters


class Graph(NamedTuple):
    calls: list[Call]
    results: list[Operand]  # read after the last call, in any layout


Pass = Callable[[Graph], Graph]


class Boundary(NamedTuple):
    """What happens to a method's memory between two calls."""

    inputs: list[Operand]  # written anew before each call
    lasting: list[Operand]  # may be read by a call that follows another plan


def optimized(graph: Graph, passes: Sequence[Pass], boundary: Boundary | None) -> Graph:
    """Without a `boundary`, every byte that the calls write is stored to the arenas.

    With one, the calls are a whole method. Then only the lasting bytes are stored, and those that the calls
    themselves read before they write them.
    """
    lifter = _Lifter()
    for call in graph.calls:
        lifter.add(call)
    results = [lifter.read(result, ()) for result in graph.results]
    destinations = lifter.all_written() if boundary is None else lifter.state_written(boundary)
    lifted = Graph(lifter.calls, results + [lifter.read(destination, ()) for destination in destinations])
    for rewrite in passes:
        lifted = rewrite(lifted)

    calls, results = list(lifted.calls), list(lifted.results)
    stored_to = {destination.storage for destination in destinations}
    for index, result in enumerate(results):
        if result.storage in stored_to:  # it must be taken before any store can change it
            results[index] = Operand.temporary(result.dtype, result.shape)
            calls.append(Call(Copy(), (result,), (results[index],)))
    count = len(graph.results)
    calls += [Call(Copy(), (source,), (to,)) for source, to in zip(results[count:], destinations, strict=True)]
    return Graph(calls, results[:count])


class _Contents(NamedTuple):
    """What a range of an arena would hold by now: the bytes of the last temporary that was meant for it."""

    temporary: Storage
    start: int  # where its first byte would lie in the arena


def _byte_range(storage: Storage, start: int, end: int) -> Operand:
    return Operand(storage, start, UINT8, (end - start,), (1,))


class _Lifter:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._contents = LastWriters[_Contents]()
        self._read_before_written = LastWriters[bool]()

    def add(self, call: Call) -> None:
        inputs = tuple([self.read(operand, call.instructions) for operand in call.inputs])
        outputs = tuple([Operand.temporary(output.dtype, output.shape) for output in call.outputs])
        for planned, output in zip(call.outputs, outputs, strict=True):
            contents = _Contents(output.storage, planned.offset)
            self._contents.write(planned.storage, planned.offset, planned.end, contents)
        self.calls.append(Call(call.kernel, inputs, outputs, call.instructions))

    def read(self, operand: Operand, instructions: tuple[int, ...]) -> Operand:
        """The same elements, taken from the temporaries that hold their bytes. Several pieces are first joined."""
        if operand.constant:
            return operand
        pieces = []
        for start, end, contents in self._contents.read(operand.storage, operand.offset, operand.end):
            if contents is None:
                self._read_before_written.write(operand.storage, start, end, True)
                pieces.append(_byte_range(operand.storage, start, end))
            else:
                pieces.append(_byte_range(contents.temporary, start - contents.start, end - contents.start))
        if not pieces:
            return operand._replace(storage=Storage.allocated(0), offset=0)
        if len(pieces) > 1 or pieces[0].offset % operand.dtype.itemsize:
            joined = Operand.temporary(UINT8, (operand.end - operand.offset,))
            self.calls.append(Call(Concatenate(0), tuple(pieces), (joined,), instructions))
            pieces = [joined]
        return operand._replace(storage=pieces[0].storage, offset=pieces[0].offset)

    def all_written(self) -> list[Operand]:
        return [
            _byte_range(storage, start, end)
            for storage, start, end, _ in self._contents.written()
            if isinstance(storage, Storage) and storage.data is not None
        ]

    def state_written(self, boundary: Boundary) -> list[Operand]:
        """The written ranges that the next call may read. Lasting bytes count even where they overlap an input."""
        needed = self._read_before_written
        for operand in boundary.inputs:
            needed.write(operand.storage, operand.offset, operand.end, None)
        for operand in boundary.lasting:
            needed.write(operand.storage, operand.offset, operand.end, True)
        return [
            _byte_range(storage, start, end)
            for storage, first, last, _ in needed.written()
            for start, end, contents in self._contents.read(storage, first, last)
            if contents is not None and isinstance(storage, Storage)
        ]
