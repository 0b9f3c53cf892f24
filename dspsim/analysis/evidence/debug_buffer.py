"""How large an ETDump's debug buffer must be. The runtime aborts if a tensor does not fit."""

from collections.abc import Mapping

from dspsim.errors import Error
from dspsim.program.records import DelegateCall, JumpFalse, MethodSpec, OperatorCall, TensorSpec
from dspsim.runtime.operator import Operator

_ALIGNMENT = 64  # of each tensor's address, so a buffer that is not aligned loses up to as much at its start


def debug_buffer_bytes(spec: MethodSpec, operators: Mapping[str, Operator]) -> int | None:
    """Enough for one run with every result, whichever branches it takes. None with a loop or a delegate."""
    logged = [index for output in spec.outputs for index in spec.tensors_of(output)]
    for position, instruction in enumerate(spec.instructions):
        if isinstance(instruction, DelegateCall):
            return None
        if isinstance(instruction, JumpFalse) and instruction.destination <= position:
            return None
        if isinstance(instruction, OperatorCall):
            logged += _logged(spec, instruction, operators.get(instruction.operator))
    tensors = [value for index in logged if isinstance(value := spec.values[index], TensorSpec)]
    return _ALIGNMENT + sum(-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in tensors)


def _logged(spec: MethodSpec, call: OperatorCall, operator: Operator | None) -> list[int]:
    returned = [index for last in call.args[-1:] for index in spec.tensors_of(last)]
    if operator is None:
        return returned
    try:
        return [] if operator.primitive else operator.result_indices(spec, call)
    except Error:
        return returned
