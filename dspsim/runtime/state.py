"""Which of a method's tensors may carry bytes from one call to the next.

A plan sees only what its own input shapes read. A call with other shapes, or another method that shares the memory,
may read more, so this is decided from the program alone.
"""

from collections.abc import Mapping

from dspsim.errors import Error
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec
from dspsim.runtime.operator import Operator


def lasting_tensors(spec: MethodSpec, operators: Mapping[str, Operator]) -> set[int]:
    """The indices of the tensors whose memory an optimised plan must leave as the unoptimised one would."""
    tensors = {index: value for index, value in enumerate(spec.values) if isinstance(value, TensorSpec)}
    calls = [call for call in spec.instructions if isinstance(call, OperatorCall)]
    shapes_vary = any(tensors[index].dynamism for index in spec.inputs if index in tensors)
    if shapes_vary and len(calls) < len(spec.instructions):
        return set(tensors)  # other shapes may take other branches, which skip any write

    lasting = {index for index, tensor in tensors.items() if tensor.data is not None or tensor.name}
    written = set(spec.inputs)
    read_unwritten = set()
    for call in calls:
        operator = operators[call.operator]
        try:
            arguments = operator.name_arguments(call.args)
        except Error:  # reported if the instruction is ever reached
            continue
        outputs = []
        for parameter in operator.schema.parameters:
            members = spec.tensors_of(arguments[parameter.name]) if parameter.name in arguments else []
            if parameter.is_output:
                outputs += members
            else:
                read_unwritten.update(set(members) - written)
                if parameter.is_result:
                    lasting.update(members)
        if operator.fills_outputs:
            written.update(outputs)
        else:
            written.difference_update(outputs)
    read_unwritten.update({member for index in spec.outputs for member in spec.tensors_of(index)} - written)
    # With fixed shapes there is one plan, and it knows exactly which bytes it reads before it writes them.
    return lasting | read_unwritten if shapes_vary else lasting
