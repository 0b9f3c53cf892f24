"""Gives an offset to each planned tensor that has none. Tensors share memory only if they are never live together."""

from bisect import bisect
from itertools import zip_longest

from dspsim.errors import invalid
from dspsim.program.allocator import LifetimeAllocator
from dspsim.program.records import Free, JumpFalse, Move, OperatorCall, members
from dspsim.runtime.traits import Effect
from dspsim.sequence.instructions import Statement
from dspsim.sequence.tensors import Declaration
from dspsim.sequence.values import ValueTable

_ALIGNMENT = 16


def plan_memory(
    table: ValueTable, statements: list[Statement], outputs: tuple[int, ...], given: list[int]
) -> tuple[int, ...]:
    """Returns the arenas' sizes, from arena 0. New offsets lie above every offset that the sequence gives."""
    tensors = {i: value for i, value in enumerate(table.values) if isinstance(value, Declaration) and value.planned}
    _check_nop_operators(table, statements)
    tops = [0] * (max([len(given), *(tensor.arena for tensor in tensors.values())]) + 1)
    for index, tensor in tensors.items():
        if tensor.offset is not None:
            end, size = tensor.offset + tensor.layout().nbytes, tensor.layout().dtype.itemsize
            if tensor.offset % size:
                raise invalid(f"the offset of {table.names.get(index)!r} must be a multiple of {size}")
            if tensor.arena <= len(given) and end > given[tensor.arena - 1]:
                cause = f'ends at byte {end} of arena {tensor.arena}, but "arenas" gives it {given[tensor.arena - 1]}'
                raise invalid(f"{table.names.get(index)!r} {cause}")
            tops[tensor.arena] = max(tops[tensor.arena], end)

    arenas = [LifetimeAllocator(_ALIGNMENT, top) for top in tops]
    if unplaced := [index for index, tensor in tensors.items() if tensor.offset is None]:
        lives = _lifetimes(table, statements, outputs)
        for (first, last), index in sorted((lives.get(index, (-1, -1)), index) for index in unplaced):
            tensor = tensors[index]
            nbytes = max(tensor.layout().nbytes, 1)  # an empty tensor gets an offset of its own too
            tensor.offset = arenas[tensor.arena].allocate(nbytes, first, last)
    return tuple(map(max, zip_longest([arena.top for arena in arenas], [0, *given], fillvalue=0)))


def _check_nop_operators(table: ValueTable, statements: list[Statement]) -> None:
    for statement in statements:
        unplaced = any(getattr(table.values[index], "needs_offset", False) for index in statement.written)
        if unplaced and statement.effect is Effect.NOP:
            cause = 'it copies nothing, so its result needs an "offset" under "values"; or use the copying operator'
            raise invalid(f"{statement.place}: {cause}")


def _lifetimes(table: ValueTable, statements: list[Statement], outputs: tuple[int, ...]) -> dict[int, tuple[int, int]]:
    """The first and last instruction of each value. Values that a move or a view joins live as one."""
    parents: dict[int, int] = {}

    def group(index: int) -> int:
        while index in parents:
            parents[index] = parents.get(parents[index], parents[index])
            index = parents[index]
        return index

    def with_members(indices: tuple[int, ...]) -> list[int]:
        """A list counts beside its members, since a move can give it others."""
        return [member for index in indices for member in (index, *members(table.values, index))]

    end = len(statements)
    uses = [(member, end) for member in with_members(outputs)]
    for index, value in enumerate(table.values):
        if isinstance(value, Declaration) and value.section in ("inputs", "state"):
            uses += [(index, -1), (index, end if value.section == "state" else -1)]
    loops = []
    for position, statement in enumerate(statements):
        instruction = statement.instruction
        used: tuple[int, ...] = ()
        if isinstance(instruction, JumpFalse):
            used = (instruction.condition,)
            if instruction.destination <= position:
                loops.append((instruction.destination, position))
        elif isinstance(instruction, OperatorCall | Move | Free):
            used = instruction.args if isinstance(instruction, OperatorCall) else tuple(instruction)
        touched = with_members(used)
        uses += [(member, position) for member in touched]
        if isinstance(instruction, Move) or statement.effect is Effect.VIEW:
            for member in touched[1:]:
                if group(member) != group(touched[0]):
                    parents[group(member)] = group(touched[0])

    # What a loop uses may be needed in its next round, so it lives through the whole loop.
    starts, ends = _merged(loops)
    spans: dict[int, tuple[int, int]] = {}
    for index, position in uses:
        loop = bisect(starts, position) - 1
        first, last = (starts[loop], ends[loop]) if loop >= 0 and position <= ends[loop] else (position, position)
        before = spans.get(group(index), (first, last))
        spans[group(index)] = min(before[0], first), max(before[1], last)
    return {index: spans[group(index)] for index, _ in uses}


def _merged(loops: list[tuple[int, int]]) -> tuple[list[int], list[int]]:
    starts: list[int] = []
    ends: list[int] = []
    for start, end in sorted(loops):
        if ends and start <= ends[-1]:
            ends[-1] = max(ends[-1], end)
        else:
            starts.append(start)
            ends.append(end)
    return starts, ends
