"""Where each result lies in a device's memory, who reads it, and how long it stays there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dspsim.analysis.evidence.opaque import is_opaque
from dspsim.analysis.subject import Subject
from dspsim.program.records import TensorSpec
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.operator import tensors_in
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import flattened
from dspsim.targets.target import Target


@dataclass(eq=False)
class PlacedResult:
    """One result of one execution of an instruction. A *moment* counts the kernel calls before that execution."""

    instruction: int
    result: int
    execution: int
    moment: int
    tensor: TensorSpec  # with the shape that it has in this run
    arena: int  # 0 if the application gives the memory
    offset: int
    lost: int | None = None  # the moment at which any of its bytes is written again
    readers: set[int] = field(default_factory=set)  # instructions
    is_output: bool = False

    def is_intact_after(self, moment: int) -> bool:
        return self.moment <= moment and (self.lost is None or moment < self.lost)


class PlacedCall(NamedTuple):
    instruction: int
    results: list[PlacedResult]  # the tensors among them
    writes: bool  # a view does not


def placed_calls(subject: Subject, target: Target, inputs: Sequence[Any]) -> list[PlacedCall]:
    """By moment. It runs the method, since shapes and branches can depend on the data."""
    interpreter, writers = subject.load(target, past_defects=True), LastWriters[PlacedResult]()
    calls: list[PlacedCall] = []
    executions = Counter[int]()

    def holders(tensor: Tensor) -> list[PlacedResult]:
        pieces = writers.read(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes)
        return [place for _, _, place in pieces if place]

    for moment, prepared in enumerate(interpreter.walk(inputs)):
        at, writes = prepared.instruction, bool(prepared.context.calls) or is_opaque(prepared)
        interpreter.run(prepared)
        for tensor in prepared.inputs:
            for place in holders(tensor):
                place.readers.add(at)
        calls.append(PlacedCall(at, [], writes))
        for index, result in enumerate(prepared.outputs):
            if not isinstance(result, Tensor):
                continue
            spec = TensorSpec(result.dtype, result.shape, result.dim_order)
            place = PlacedResult(at, index, executions[at], moment, spec, interpreter.arena_of(result), result.offset)
            calls[-1].results.append(place)
            if writes:
                for earlier in holders(result):
                    earlier.lost = moment if earlier.lost is None else earlier.lost
                writers.write(result.storage, result.offset, result.offset + result.nbytes, place)
        executions[at] += 1
    for tensor in tensors_in(flattened(interpreter.outputs())):
        for place in holders(tensor):
            place.is_output = True
    return calls
