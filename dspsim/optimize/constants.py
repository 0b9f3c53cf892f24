"""Runs, once, the calls whose inputs are all constant."""

from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.operand import Operand, Storage
from dspsim.runtime.graph import Graph

_SMALL_BYTES = 1 << 20  # a larger result is kept only if it is not much larger than what it is made from
_GROWTH = 4


def fold_constants(graph: Graph) -> Graph:
    folded: dict[Storage, Storage] = {}

    def current(operand: Operand) -> Operand:
        return operand._replace(storage=folded[operand.storage]) if operand.storage in folded else operand

    calls = []
    for call in graph.calls:
        if any(operand.storage in folded for operand in call.inputs):
            call = call._replace(inputs=tuple(map(current, call.inputs)))
        if all(operand.constant for operand in call.inputs) and not call.kernel.can_fail:
            read = sum(operand.end - operand.offset for operand in call.inputs)
            if sum(output.nbytes for output in call.outputs) <= max(_SMALL_BYTES, _GROWTH * read):
                folded.update((old.storage, new.storage) for old, new in zip(call.outputs, evaluate(call), strict=True))
                continue
        calls.append(call)
    return Graph(calls, list(map(current, graph.results)))
