"""A sequence's variables start each call anew, unless they are state. In a .pte they all last."""

from collections.abc import Mapping

from dspsim.errors import Error, ErrorCode
from dspsim.program.records import IntList, MethodSpec, Move
from dspsim.runtime.operator import Operator
from dspsim.runtime.state import lasting_variables


def with_restarts(method: MethodSpec, operators: Mapping[str, Operator]) -> MethodSpec:
    """The method as a board runs it. Moves set the variables back; they come last, to keep the instruction numbers."""
    if not method.restarting:
        return method
    plain = method._replace(restarting=frozenset())
    variables = [index for index in lasting_variables(plain, operators) if index in method.restarting]
    _refuse_moved_lists(method, variables)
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


def _refuse_moved_lists(method: MethodSpec, variables: list[int]) -> None:
    """A list refers to its numbers, and which one a move leaves in an output is known only as the method runs."""
    moves = [instruction for instruction in method.instructions if isinstance(instruction, Move)]
    for position, output in enumerate(method.outputs):
        sources, found = set[int](), {output}
        while found := {move.source for move in moves if move.destination in found} - sources:
            sources |= found
        lists = [value for index in sorted(sources) if isinstance(value := method.values[index], IntList)]
        if held := [item for value in lists for item in value.items if item in variables]:
            cause = f"output {position} is a moved list that holds {method.value_names[held[0]]!r}"
            cause += ", which a .pte sets back before it returns; move that to a new number, and list the new one"
            raise Error(ErrorCode.NotSupported, cause)
