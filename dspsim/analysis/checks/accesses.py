"""What each instruction does to the method's values, from the program alone. An operator need not be known."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from dspsim.errors import Error
from dspsim.program.records import JumpFalse, MethodSpec, Move, OperatorCall, TensorSpec, members
from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Effect


class Action(Enum):
    WRITES = auto()  # its results' bytes
    RESERVES = auto()  # its results' memory, and leaves it as it is
    ADOPTS = auto()  # its results are bytes of what it reads, as with a _nop
    RENAMES = auto()  # its result refers to the first value that it reads, wherever that lies
    CHANGES = auto()  # some bytes of an existing value
    ASSIGNS = auto()  # all bytes of an existing value

    @property
    def in_place(self) -> bool:
        return self in (Action.CHANGES, Action.ASSIGNS)


_ACTIONS = {
    Effect.WRITES: Action.WRITES,
    Effect.UNWRITTEN: Action.RESERVES,
    Effect.NOP: Action.ADOPTS,
    Effect.VIEW: Action.RENAMES,
}


class Access(NamedTuple):
    """Indices of values. A list stands for its members."""

    reads: list[int]
    results: list[int]
    action: Action = Action.WRITES
    unread: tuple[int, ...] = ()  # those of `reads` whose contents do not matter


class Place(NamedTuple):
    arena: int
    start: int
    end: int

    def shared_with(self, other: "Place") -> "Place | None":
        shared = Place(self.arena, max(self.start, other.start), min(self.end, other.end))
        return shared if self.arena == other.arena and shared.start < shared.end else None

    def covers(self, other: "Place") -> bool:
        return self.shared_with(other) == other


def places_of(spec: MethodSpec) -> dict[int, Place]:
    """Of the tensors that take planned memory. A dynamic one counts with its bound."""
    return {
        index: Place(value.placement.arena, value.placement.offset, value.placement.offset + value.nbytes)
        for index, value in enumerate(spec.values)
        if isinstance(value, TensorSpec) and value.placement and value.nbytes
    }


def accesses_of(spec: MethodSpec, operators: Mapping[str, Operator]) -> list[Access]:
    """One for each instruction, and a last one that reads the outputs."""
    accesses = []
    for instruction in spec.instructions:
        if isinstance(instruction, OperatorCall):
            accesses.append(_of_call(spec, instruction, operators.get(instruction.operator)))
        elif isinstance(instruction, Move):
            accesses.append(Access([instruction.source], [instruction.destination], Action.RENAMES))
        else:
            accesses.append(Access([instruction.condition] if isinstance(instruction, JumpFalse) else [], []))
    return [*accesses, Access([member for index in spec.outputs for member in members(spec.values, index)], [])]


def _of_call(spec: MethodSpec, call: OperatorCall, operator: Operator | None) -> Access:
    def flat(indices: Iterable[int]) -> list[int]:
        return [member for index in indices for member in members(spec.values, index)]

    if operator is not None:
        with suppress(Error):  # the sweep reports a wrong number of arguments
            action, named = _action(operator), operator.name_arguments(call.args)
            replaced = [] if action is Action.CHANGES else operator.result_names
            reads = flat(index for name, index in named.items() if name not in replaced)
            unread = tuple(index for name, index in named.items() if name in operator.traits.unread)
            return Access(reads, operator.result_indices(spec, call), action, unread)
    results = flat(call.args[-1:])  # whatever the operator, an instruction's last argument is its result
    return Access([value for value in flat(call.args) if value not in results], results)


def _action(operator: Operator) -> Action:
    if operator.mutates:
        return Action.ASSIGNS if operator.traits.replaces_target else Action.CHANGES
    return _ACTIONS[operator.traits.effect]
