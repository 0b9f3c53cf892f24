"""A softmax of a function of 8-bit values needs only the exponentials of 256 by 256 differences."""

import numpy as np

from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.kernel import Call
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Dequantize, LookUp, every_byte
from dspsim.kernels.reduce.softmax import ByteSoftmax, Softmax
from dspsim.optimize._views import Alias
from dspsim.program.dtypes import FLOAT32
from dspsim.runtime.graph import Graph

_SMALLEST = 1024  # elements; below this the table is not worth its memory


def tabulate_softmax(graph: Graph) -> Graph:
    producers = {call.outputs[0].storage: call for call in graph.calls if isinstance(call.kernel, LookUp | Dequantize)}
    calls = []
    for call in graph.calls:
        kernel, replacement = call.kernel, []
        if isinstance(kernel, Softmax) and not kernel.logarithm and kernel.precision == FLOAT32:
            producer = producers.get(call.inputs[0].storage)
            replacement = _from_bytes(call, producer, kernel.library) if producer else []
        calls += replacement or [call]
    return Graph(calls, graph.results)


def _from_bytes(call: Call, producer: Call, library: MathsLibrary) -> list[Call]:
    """Calls that compute the softmax from the producer's 8-bit input, or [] if they cannot.

    The kernel finds a row's maximum among the bytes, so the producer's values must be finite and rise with them.
    """
    source = Alias(producer.outputs[0], producer.inputs[0]).view(call.inputs[0])
    if source is None or source.dtype.itemsize > 1 or source.size < _SMALLEST:
        return []
    values = every_byte(source.dtype)
    entries = evaluate(Call(producer.kernel, (Operand.of(values),), (Operand.temporary(FLOAT32, (256,)),)))[0].array()
    rising = entries[np.argsort(values)]
    if not (np.isfinite(rising).all() and (rising[1:] >= rising[:-1]).all()):
        return []
    instructions = producer.instructions + call.instructions
    return with_layout_copies(Call(ByteSoftmax(None, entries, library), (source,), call.outputs, instructions))
