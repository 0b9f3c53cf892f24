"""Turns a chain of pointwise calls on one 8-bit tensor into a table, filled by running the same calls on all values."""

from typing import NamedTuple

from dspsim.kernels.elementwise.casts import Cast
from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand, Storage
from dspsim.kernels.quantize.quantizers import Dequantize, LookUp, every_byte
from dspsim.optimize._views import Alias, is_number
from dspsim.program.dtypes import INT8, UINT8, Array
from dspsim.runtime.graph import Graph

# The profile names only a chain's last instructions, or a long chain would take quadratic time.
_NAMED_INSTRUCTIONS = 16


class _ByteFunction(NamedTuple):
    """A tensor whose every element is `entries` at the byte of the same element of the 8-bit `source`."""

    source: Operand
    entries: Array
    instructions: tuple[int, ...]


def tabulate(graph: Graph) -> Graph:
    known: dict[Storage, tuple[Alias, _ByteFunction]] = {}

    def function_of(operand: Operand) -> _ByteFunction | None:
        if operand.storage in known:
            origin, function = known[operand.storage]
            if (source := origin.view(operand)) is not None:
                return function._replace(source=source)
        return _ByteFunction(operand, every_byte(operand.dtype), ()) if operand.dtype in (INT8, UINT8) else None

    calls = []
    for call in graph.calls:
        function = None
        if call.kernel.pointwise and not call.kernel.can_fail:
            function = _compose(call, {op: function_of(op) for op in call.inputs if not is_number(op)})
        if function is not None:
            known[call.outputs[0].storage] = Alias(call.outputs[0], function.source), function
        if function is None or isinstance(call.kernel, Copy | Cast | Dequantize):  # those are faster than a table
            calls.append(call)
            continue
        unchanged = function.entries.dtype == function.source.dtype and function.entries.tobytes() == bytes(range(256))
        kernel = Copy() if unchanged else LookUp(function.entries)
        calls += with_layout_copies(Call(kernel, (function.source,), call.outputs, function.instructions))
    return Graph(calls, graph.results)


def _compose(call: Call, arguments: dict[Operand, _ByteFunction | None]) -> _ByteFunction | None:
    """The call's output as a function, if its varying arguments are all functions of the same elements."""
    functions = {operand: function for operand, function in arguments.items() if function is not None}
    if len(functions) < len(arguments) or len({function.source for function in functions.values()}) != 1:
        return None
    first = next(iter(functions.values()))
    instructions = {at for function in functions.values() for at in function.instructions} | set(call.instructions)
    entries = first.entries
    if not isinstance(call.kernel, Copy):
        inputs = [
            Operand.of(functions[op].entries) if op in functions else op.strided((256,), (0,)) for op in call.inputs
        ]
        table = Operand.temporary(call.outputs[0].dtype, (256,))
        entries = evaluate(Call(call.kernel, tuple(inputs), (table,)))[0].array()
    return _ByteFunction(first.source, entries, tuple(sorted(instructions)[-_NAMED_INSTRUCTIONS:]))
