"""A sequence's variables start each call anew, unless they are state. In a .pte they all last."""

from collections.abc import Mapping

from dspsim.program.records import IntList, MethodSpec, Move
from dspsim.runtime.operator import Operator
from dspsim.runtime.state import lasting_variables


def with_restarts(method: MethodSpec, operators: Mapping[str, Operator]) -> MethodSpec:
    """The method as a board runs it. Moves set the variables back; they come last, to keep the instruction numbers."""
    if not method.restarting:
        return method
    plain = method._replace(restarting=frozenset())
    variables = [index for index in lasting_variables(plain, operators) if index in method.restarting]
    values, moves = list(method.values), []

    def added(index: int) -> int:
        values.append(values[index])
        return len(values) - 1

    def kept(output: int) -> int:
        """What holds the output once the variables are set back."""
        if output in variables:
            moves.append(Move(output, added(output)))
        elif isinstance(value := values[output], IntList) and any(item in variables for item in value.items):
            values.append(IntList(tuple(map(kept, value.items))))
        else:
            return output
        return len(values) - 1

    outputs = tuple(map(kept, method.outputs))
    moves += [Move(added(index), index) for index in variables]
    return plain._replace(values=values, outputs=outputs, instructions=[*method.instructions, *moves])
