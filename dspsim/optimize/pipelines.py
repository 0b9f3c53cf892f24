"""Joins pointwise calls into a Pipeline, where a large result is read only by the next of them.

A call on many short rows becomes a Pipeline even by itself.
"""

from collections import Counter
from typing import NamedTuple

from dspsim.kernels.elementwise.pipeline import MOST_INPUTS, MOST_LINKS, SHORT_ROW, TILE_LENGTH, Link, Pipeline
from dspsim.kernels.elementwise.tile import Tiled
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand, Storage, merge_dimensions
from dspsim.optimize._views import is_number
from dspsim.program.records import Shape
from dspsim.runtime.graph import Graph

_SMALLEST_BYTES = 16 << 10  # a smaller result stays in the first-level cache anyway
_MANY_ROWS = 32


class _Joined(NamedTuple):
    """Calls whose operands all have one shape. Only the last one's result is read outside."""

    calls: list[Call]

    @property
    def inputs(self) -> list[Operand]:
        made = {call.outputs[0].storage for call in self.calls}
        read = dict.fromkeys(operand for call in self.calls for operand in call.inputs)
        return [operand for operand in read if operand.storage not in made and not is_number(operand)]

    def reshaped(self, shape: Shape) -> "_Joined | None":
        def reshape(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
            return tuple(
                [op.reshape(shape) if op.contiguous else op.strided(shape, (0,) * len(shape)) for op in operands]
            )

        if self.calls[-1].outputs[0].shape == shape:
            return self
        if not all(operand.contiguous for operand in self.inputs):
            return None
        return _Joined(
            [call._replace(inputs=reshape(call.inputs), outputs=reshape(call.outputs)) for call in self.calls]
        )

    def fits(self) -> bool:
        """Rows too long to gather, yet shorter than a tile, would make every link pay for a call on each."""
        inputs = self.inputs
        if len(inputs) > MOST_INPUTS or len(self.calls) > MOST_LINKS:
            return False
        return not SHORT_ROW <= merge_dimensions(inputs)[0][-1] < TILE_LENGTH

    def as_call(self) -> Call:
        if len(self.calls) == 1 and not _has_short_rows(self.calls[0]):
            return self.calls[0]
        inputs, links = self.inputs, []
        results = {call.outputs[0].storage: len(inputs) + index for index, call in enumerate(self.calls)}
        for kernel, operands, (out,), _ in self.calls:
            assert isinstance(kernel, Tiled)
            arguments = [
                op.flat()[:1] if is_number(op) else results[op.storage] if op.storage in results else inputs.index(op)
                for op in operands
            ]
            links.append(Link(kernel, tuple(arguments), out.dtype))
        instructions = tuple([at for call in self.calls for at in call.instructions])
        return Call(Pipeline(tuple(links)), tuple(inputs), self.calls[-1].outputs, instructions)


def form_pipelines(graph: Graph) -> Graph:
    readers = Counter(operand.storage for call in graph.calls for operand in set(call.inputs))
    readers.update(result.storage for result in graph.results)
    placed: dict[int, _Joined] = {}  # by the position of the last call, to which the others move
    open_ends: dict[Storage, int] = {}
    for position, call in enumerate(graph.calls):
        group = _Joined([call])
        if _can_be_link(call):
            for operand in dict.fromkeys(call.inputs):
                end = open_ends.get(operand.storage)
                if end is not None and (joined := _join(placed[end], group, operand)):
                    group = joined
                    del placed[end]
            out = call.outputs[0]
            if out.nbytes >= _SMALLEST_BYTES and readers[out.storage] == 1:
                open_ends[out.storage] = position
        placed[position] = group
    return Graph([group.as_call() for group in placed.values()], graph.results)


def _can_be_link(call: Call) -> bool:
    return isinstance(call.kernel, Tiled) and not call.kernel.can_fail and not all(map(is_number, call.inputs))


def _has_short_rows(call: Call) -> bool:
    if not _can_be_link(call) or call.outputs[0].size <= _MANY_ROWS:
        return False
    width = merge_dimensions(call.inputs)[0][-1]
    return width < SHORT_ROW and call.outputs[0].size >= _MANY_ROWS * width


def _join(producer: _Joined, consumer: _Joined, read: Operand) -> _Joined | None:
    made = producer.calls[-1].outputs[0]
    if not (read.contiguous and (read.dtype, read.size) == (made.dtype, made.size)):
        return None
    for shape in (consumer.calls[-1].outputs[0].shape, made.shape):
        first, second = producer.reshaped(shape), consumer.reshaped(shape)
        if first and second and (joined := _Joined(first.calls + second.calls)).fits():
            return joined
    return None
