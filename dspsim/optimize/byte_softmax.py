"""A softmax of a function of 8-bit values needs only the exponentials of 256 by 256 differences.

That still holds behind attention's mask, whether it is added to the scores or filled into them.
"""

from typing import NamedTuple

import numpy as np

from dspsim.kernels.elementwise.binary import Binary
from dspsim.kernels.elementwise.tile import Select
from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand, Storage
from dspsim.kernels.quantize.quantizers import Dequantize, LookUp, every_byte
from dspsim.kernels.reduce.softmax import ByteSoftmax, Softmax
from dspsim.optimize._views import Alias
from dspsim.program.dtypes import FLOAT32, Array
from dspsim.runtime.graph import Graph

_SMALLEST = 1024  # elements; below this the table is not worth its memory


class _Reading(NamedTuple):
    """One way to see a softmax's input."""

    scores: Operand
    mask: tuple[Operand, ...] = ()  # one or none
    instructions: tuple[int, ...] = ()  # that apply the mask
    filling: tuple[Call, ...] = ()  # if the mask replaces scores: the call that makes it


def tabulate_softmax(graph: Graph) -> Graph:
    rewriter = _SoftmaxRewriter(graph)
    return Graph([new for call in graph.calls for new in rewriter.replacement(call) or [call]], graph.results)


class _SoftmaxRewriter:
    def __init__(self, graph: Graph) -> None:
        self._producers: dict[Storage, Call] = {
            call.outputs[0].storage: call for call in graph.calls if call.kernel.pointwise
        }

    def replacement(self, call: Call) -> list[Call]:
        """Calls that compute a softmax from 8-bit values, or [] if there are none for this call."""
        kernel = call.kernel
        if not isinstance(kernel, Softmax) or kernel.logarithm or kernel.precision != FLOAT32:
            return []
        for reading in self._readings(call.inputs[0]):
            if table := self._table(reading.scores):
                source, entries, instructions = table
                softmax = ByteSoftmax(None, entries, kernel.library, replaces=bool(reading.filling))
                instructions += reading.instructions + call.instructions
                calls = with_layout_copies(Call(softmax, (source, *reading.mask), call.outputs, instructions))
                return [*reading.filling, *calls]
        return []

    def _origin(self, operand: Operand) -> tuple[Operand, Call | None]:
        """The same elements from before any copies, and the pointwise call that made them."""
        producer = self._producers.get(operand.storage)
        while producer and isinstance(producer.kernel, Copy):
            if (source := Alias(producer.outputs[0], producer.inputs[0]).view(operand)) is None:
                break
            operand, producer = source, self._producers.get(source.storage)
        return operand, producer

    def _readings(self, read: Operand) -> list[_Reading]:
        readings = [_Reading(read)]
        whole, masking = self._origin(read)
        if not masking:
            return readings
        kernel, inputs, (made,), instructions = masking
        same_rows = whole.contiguous and whole.size == made.size and whole.shape[-1:] == made.shape[-1:]
        if not same_rows or whole.dtype != made.dtype:
            return readings
        if isinstance(kernel, Binary) and kernel.function == "add":
            readings += [_Reading(inputs[at], (inputs[1 - at],), instructions) for at in (0, 1)]
        for at in (1, 2) if isinstance(kernel, Select) else ():
            if filling := self._filling(masking, at):
                mask = filling.outputs[0].broadcast_to(made.shape)
                readings.append(_Reading(inputs[3 - at], (mask,), instructions, (filling,)))
        return readings

    def _filling(self, select: Call, at: int) -> Call | None:
        """If input `at` is one negative number: the call that gives it where it is selected, and 0 elsewhere."""
        fill, condition = self._origin(select.inputs[at])[0], self._origin(select.inputs[0])[0]
        if not fill.constant or not fill.size or not fill.array().min() == fill.array().max() < 0:
            return None
        outer = [size if stride else 1 for size, stride in zip(condition.shape, condition.strides, strict=True)]
        shape = (*outer[:-1], condition.shape[-1])
        numbers = [Operand.of(np.array(value, FLOAT32)).broadcast_to(shape) for value in (fill.flat()[0], 0)]
        inputs = (condition.strided(shape, condition.strides), *(numbers if at == 1 else numbers[::-1]))
        return Call(Select(), inputs, (Operand.temporary(FLOAT32, shape),), select.instructions)

    def _table(self, scores: Operand) -> tuple[Operand, Array, tuple[int, ...]] | None:
        """The 8-bit values that the scores are a function of, its entries, and the instructions that compute it.

        The kernel finds a row's maximum among the bytes, so the entries must be finite and rise with them.
        """
        scores, producer = self._origin(scores)
        if not producer or not isinstance(producer.kernel, LookUp | Dequantize):
            return None
        source = Alias(producer.outputs[0], producer.inputs[0]).view(scores)
        if source is None or source.dtype.itemsize > 1 or source.size < _SMALLEST:
            return None
        values = every_byte(source.dtype)
        table = Operand.temporary(FLOAT32, (256,))
        entries = evaluate(Call(producer.kernel, (Operand.of(values),), (table,)))[0].array()
        rising = entries[np.argsort(values)]
        fits = np.isfinite(rising).all() and (rising[1:] >= rising[:-1]).all()
        return (source, entries, producer.instructions) if fits else None
