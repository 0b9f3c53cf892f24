"""What lasts from one call of a method to the next: the bytes of tensors, and the values of variables.

A plan sees only what its own input shapes read. A call with other shapes may read more, so this is decided from the
program alone. What other methods may read is the shared arena (sharing.py), which plans add whole.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from dspsim.errors import Error
from dspsim.program.records import Free, Instruction, JumpFalse, MethodSpec, Move, OperatorCall, TensorSpec, members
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


def lasting_variables(spec: MethodSpec, operators: Mapping[str, Operator]) -> list[int]:
    """The indices of the variables that some path reads before it assigns them.

    A variable is a value that a move or an operator on numbers assigns. Those that each call sets anew are left out.
    """
    assigned = [_assigned(instruction, operators) for instruction in spec.instructions]
    variables = sorted({index for index in assigned if index is not None} - {*spec.inputs, *spec.restarting})
    if not variables:
        return []
    numbers = {index: number for number, index in enumerate(variables)}  # a set of variables is a mask of these bits

    def mask(indices: Iterable[int]) -> int:
        listed = {member for index in indices for member in (index, *members(spec.values, index))}
        return sum(1 << numbers[index] for index in listed if index in numbers)

    found, at_jump_target, settled = 0, dict[int, int](), False
    while not settled:
        unassigned, settled = (1 << len(variables)) - 1, True
        for position, (instruction, result) in enumerate(zip(spec.instructions, assigned, strict=True)):
            unassigned |= at_jump_target.get(position, 0)
            found |= unassigned & mask(_values_read(instruction, result))
            if result in numbers:
                unassigned &= ~(1 << numbers[result])
            if isinstance(instruction, JumpFalse):
                before = at_jump_target.get(instruction.destination, 0)
                at_jump_target[instruction.destination] = before | unassigned
                if instruction.destination <= position and unassigned & ~before:
                    settled = False
                if spec.values[instruction.condition] is False and instruction.condition not in numbers:
                    unassigned = 0  # it always jumps, as at the end of a branch
        found |= (unassigned | at_jump_target.get(len(spec.instructions), 0)) & mask(spec.outputs)
    return [index for index, number in numbers.items() if found >> number & 1]


def _assigned(instruction: Instruction, operators: Mapping[str, Operator]) -> int | None:
    if isinstance(instruction, Move):
        return instruction.destination
    if isinstance(instruction, OperatorCall) and instruction.args and instruction.operator in operators:
        return instruction.args[-1] if operators[instruction.operator].schema.returns_scalar else None
    return None


def _values_read(instruction: Instruction, assigned: int | None) -> Sequence[int]:
    """A call reads its output tensors too: they say where it writes."""
    if isinstance(instruction, OperatorCall):
        return instruction.args if assigned is None else instruction.args[:-1]
    if isinstance(instruction, Move):
        return [instruction.source]
    if isinstance(instruction, JumpFalse):
        return [instruction.condition]
    return [instruction.value] if isinstance(instruction, Free) else []
