"""Lets calls read through copies, and keeps pointwise, joined and gathered results in the layout of their inputs.

So activations stay channels-last between convolutions, and permutations cancel or become strides. Every temporary
is still made as before, by a copy if need be; the copies that nothing reads any more are then dead.
"""

from collections import Counter
from dataclasses import replace

from dspsim.kernels.kernel import Call, Kernel
from dspsim.kernels.movement.copies import Concatenate, Copy
from dspsim.kernels.movement.gathers import Gather
from dspsim.kernels.operand import Operand, Storage, merge_dimensions
from dspsim.optimize._views import Alias
from dspsim.program.records import Shape
from dspsim.runtime.graph import Graph

_SHORT_ROW = 64
_SMALL_BYTES = 64 << 10


def forward_layouts(graph: Graph) -> Graph:
    rewriter = _Rewriter()
    for call in graph.calls:
        rewriter.add(call)
    sources = map(rewriter.source, graph.results)
    return Graph(
        rewriter.calls, [new if new.contiguous else old for new, old in zip(sources, graph.results, strict=True)]
    )


class _Rewriter:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._origins: dict[Storage, Alias] = {}

    def source(self, operand: Operand, split: bool = False) -> Operand:
        origin = self._origins.get(operand.storage)
        return (origin and origin.view(operand, split)) or operand

    def add(self, call: Call) -> None:
        kernel = call.kernel
        if not (kernel.pointwise or isinstance(kernel, Concatenate | Gather)):
            sources = enumerate(zip(map(self.source, call.inputs), call.inputs, strict=True))
            self.calls.append(
                call._replace(inputs=tuple([new if kernel.accepts(at, new) else old for at, (new, old) in sources]))
            )
            return
        alone = kernel.pointwise and len(call.inputs) == 1
        inputs = [self.source(operand, split=alone) for operand in call.inputs]
        out = call.outputs[0].reshape(inputs[0].shape) if alone else call.outputs[0]
        if isinstance(kernel, Copy):
            self._copy(inputs[0], out, call)
            return
        order = _common_order(inputs, out)
        if isinstance(kernel, Concatenate | Gather):
            kernel = replace(kernel, dim=order.index(kernel.dim))
        readable = [self._readable(kernel, at, operand.permute(order), call) for at, operand in enumerate(inputs)]
        permuted = out.permute(order)
        result = permuted if permuted.contiguous else Operand.temporary(out.dtype, permuted.shape)
        self.calls.append(Call(kernel, tuple(readable), (result,), call.instructions))
        if result is not permuted:
            self._copy(result.permute([order.index(dim) for dim in range(len(order))]), out, call)

    def _copy(self, source: Operand, out: Operand, call: Call) -> None:
        self.calls.append(Call(Copy(), (source,), (out,), call.instructions))
        self._origins[out.storage] = Alias(out, source)

    def _readable(self, kernel: Kernel, position: int, operand: Operand, call: Call) -> Operand:
        """The operand, or a dense copy of it if the kernel cannot read it or would be slow.

        For a pointwise kernel, transposing first is faster than its own strided reads.
        """
        if kernel.pointwise and _repeats_in_short_rows(operand):  # constant folding makes this copy one long row
            dense = Operand.temporary(operand.dtype, operand.shape)
            self.calls.append(Call(Copy(), (operand,), (dense,), call.instructions))
            return dense
        if kernel.accepts(position, operand) and (operand.inner_stride <= 1 or not kernel.pointwise):
            return operand
        once = tuple([size if stride else 1 for size, stride in zip(operand.shape, operand.strides, strict=True)])
        dense = Operand.temporary(operand.dtype, once)
        if not kernel.accepts(position, dense.broadcast_to(operand.shape)):
            dense = Operand.temporary(operand.dtype, operand.shape)
        self.calls.append(Call(Copy(), (operand.strided(dense.shape, operand.strides),), (dense,), call.instructions))
        return dense.broadcast_to(operand.shape)


def _repeats_in_short_rows(operand: Operand) -> bool:
    if not operand.constant or operand.nbytes > _SMALL_BYTES:
        return False
    shape, _ = merge_dimensions([operand])
    return len(shape) > 1 and shape[-1] < _SHORT_ROW


def _common_order(inputs: list[Operand], out: Operand) -> Shape:
    """The order of dimensions in which most bytes of the inputs lie. Constants can be reordered beforehand."""
    varying = [dim for dim, size in enumerate(out.shape) if size > 1]
    votes = Counter({tuple(varying): 0})
    for operand in inputs:
        if not operand.constant and all(operand.strides[dim] and operand.shape[dim] > 1 for dim in varying):
            votes[tuple(sorted(varying, key=lambda dim: -operand.strides[dim]))] += operand.nbytes
    best = max(reversed(votes), key=votes.__getitem__)
    return (*(dim for dim in range(len(out.shape)) if dim not in best), *best)
