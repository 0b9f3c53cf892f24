"""Which of a method's tensors may carry bytes from one call to the next.

A plan sees only what its own input shapes read. A call with other shapes may read more, so this is decided from the
program alone. What other methods may read is the shared arena (sharing.py), which plans add whole.
"""

from collections.abc import Mapping
from contextlib import suppress

from dspsim.errors import Error
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec
from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Effect


def lasting_tensors(spec: MethodSpec, operators: Mapping[str, Operator]) -> set[int]:
    """The indices of the tensors whose memory an optimised plan must leave as the unoptimised one would."""
    tensors = {index: value for index, value in enumerate(spec.values) if isinstance(value, TensorSpec)}
    calls = [call for call in spec.instructions if isinstance(call, OperatorCall)]
    buffers = {index for index, tensor in tensors.items() if tensor.data is not None or tensor.name}
    buffers |= _changed_in_place(spec, calls, operators)  # a file need not name a buffer, nor give its first value
    if not any(tensors[index].dynamism for index in spec.inputs if index in tensors):
        return buffers  # there is one plan, and it knows exactly which bytes it reads before it writes them
    if len(calls) < len(spec.instructions):
        return set(tensors)  # other shapes may take other branches, which can skip any write
    return buffers | _read_before_written(spec, calls, operators)


def _changed_in_place(spec: MethodSpec, calls: list[OperatorCall], operators: Mapping[str, Operator]) -> set[int]:
    found = set()
    for call in calls:
        if (operator := operators[call.operator]).mutates:
            with suppress(Error):  # the machine reports a wrong number of arguments
                found.update(spec.tensors_of(operator.name_arguments(call.args)[operator.mutates]))
    return found


def _read_before_written(spec: MethodSpec, calls: list[OperatorCall], operators: Mapping[str, Operator]) -> set[int]:
    """Of a method without jumps."""
    written, found = set(spec.inputs), set[int]()
    for call in calls:
        operator = operators[call.operator]
        try:
            arguments = operator.name_arguments(call.args)
        except Error:  # the machine reports it when it reaches the instruction
            continue
        outputs = []
        for parameter in operator.schema.parameters:
            members = spec.tensors_of(arguments[parameter.name]) if parameter.name in arguments else []
            if parameter.is_output:
                outputs += members
            else:
                found.update(set(members) - written)
        if operator.traits.effect in (Effect.WRITES, Effect.VIEW):  # a view's base has just counted as read
            written.update(outputs)
        else:
            written.difference_update(outputs)
    return found | ({member for index in spec.outputs for member in spec.tensors_of(index)} - written)
