"""Finds values that the memory plan lets another instruction overwrite while they are still needed.

It follows values rather than bytes alone, from the program only. A view is a value that no instruction writes: it
stands for the value that was written to its place.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.errors import Error
from dspsim.program.dtypes import describe
from dspsim.program.records import JumpFalse, MethodSpec, Move, OperatorCall, TensorSpec
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Effect

Place = tuple[int, int, int]  # arena, start and end
_LOOKED_BACK = 16  # earlier values at a view's place


class _Write(NamedTuple):
    time: int
    value: int
    instruction: int | None  # None for what is there before the first instruction


def overlaps(spec: MethodSpec, operators: Mapping[str, Operator]) -> list[Finding]:
    return _OverlapSearch(spec, operators).findings()


class _OverlapSearch:
    def __init__(self, spec: MethodSpec, operators: Mapping[str, Operator]) -> None:
        self._spec, self._operators = spec, operators
        self._writers = LastWriters[_Write]()
        self._time = 0
        self._made: dict[int, _Write] = {}  # by value; a view has the entry of its base
        self._same: dict[int, int] = {}  # values that a move or et_view made other names of
        self._at: dict[Place, list[_Write]] = {}
        self._read: set[int] = set()
        self._found: dict[tuple[int | None, int], Finding] = {}
        self._branches = any(isinstance(instruction, JumpFalse) for instruction in spec.instructions)
        results = [call.args[-1] for call in spec.instructions if isinstance(call, OperatorCall) and call.args]
        self._numbered_in_order = results == sorted(results)

    def findings(self) -> list[Finding]:
        spec = self._spec
        state = [i for i, value in enumerate(spec.values) if isinstance(value, TensorSpec) and value.data is not None]
        for value in (*state, *spec.inputs):
            self._write(value, None)
        for position in self._positions():
            instruction = spec.instructions[position]
            if isinstance(instruction, OperatorCall):
                self._call(position, instruction)
            elif isinstance(instruction, Move):
                self._same[instruction.destination] = self._same.get(instruction.source, instruction.source)
            elif isinstance(instruction, JumpFalse):
                self._check(instruction.condition, position)
        for output in spec.outputs:
            for value in spec.tensors_of(output):
                self._check(value, None)
        for value in state:
            self._check(value, None, is_state=True)
        return list(self._found.values())

    def _positions(self) -> Iterator[int]:
        """Both sides of each branch, and each loop twice."""
        for position, instruction in enumerate(self._spec.instructions):
            yield position
            if isinstance(instruction, JumpFalse) and self._time < 8 * len(self._spec.values):
                yield from range(instruction.destination, position)

    def _call(self, position: int, call: OperatorCall) -> None:
        operator = self._operators.get(call.operator)
        try:
            results = operator.result_indices(self._spec, call) if operator else None
        except Error:  # the sweep reports the wrong number of arguments
            results = None
        if results is None:
            results = [value for index in call.args[-1:] for value in self._spec.tensors_of(index)]
        effect = operator.traits.effect if operator else Effect.WRITES
        if effect is Effect.VIEW and len(call.args) == 3:
            self._same[call.args[2]] = self._same.get(call.args[0], call.args[0])
            return
        if operator and operator.schema.returns_scalar:
            return
        mutates = bool(operator and operator.mutates)
        for value in {value: None for index in call.args for value in self._spec.tensors_of(index)}:
            if value not in results:
                self._check(value, position)
        for value in results:
            if mutates:
                self._mutate(self._same.get(value, value), position)
            else:
                self._same.pop(value, None)
                self._write(value, position, moves_bytes=effect is not Effect.NOP)

    def _place(self, value: int) -> Place | None:
        tensor = self._spec.values[value]
        if not isinstance(tensor, TensorSpec) or tensor.placement is None or not tensor.nbytes:
            return None
        return tensor.placement.arena, tensor.placement.offset, tensor.placement.offset + tensor.nbytes

    def _write(self, value: int, position: int | None, moves_bytes: bool = True) -> None:
        if place := self._place(value):
            self._time += 1
            write = self._made[value] = _Write(self._time, value, position)
            self._at.setdefault(place, []).append(write)
            if moves_bytes:
                self._writers.write(*place, write)

    def _mutate(self, value: int, position: int) -> None:
        """A change in place writes new bytes, but they still belong to the same value, and to its views."""
        if place := self._place(value):
            base = self._base(value, place).value
            self._time += 1
            self._writers.write(*place, _Write(self._time, base, position))

    def _base(self, value: int, place: Place) -> _Write:
        """The write that a reader of `value` means to see.

        A program does not say what a view is a view of. It is taken to be the last value that was written to exactly
        its place, unless that one has been read and the place now lies inside another value. A view without such a
        value counts as written now, so that only later writes can harm it.
        """
        if value not in self._made:
            candidates = self._at.get(place, [])[-_LOOKED_BACK:]
            # The compiler numbers values in order, so a view is not of a value with a higher number.
            earlier = [write for write in candidates if write.value < value and self._numbered_in_order]
            if earlier and (earlier[-1].instruction is not None or earlier[-1].value not in self._read):
                candidates = earlier
            last = {writer for _, _, writer in self._writers.read(*place)}
            inside_another = len(last) == 1 and not last & {None, *self._at.get(place, [])[-_LOOKED_BACK:]}
            if candidates and not (inside_another and candidates[-1].value in self._read):
                self._made[value] = candidates[-1]
            else:
                self._write(value, None, moves_bytes=False)
        return self._made[self._made[value].value]

    def _check(self, value: int, reader: int | None, is_state: bool = False) -> None:
        """`reader` is None for the end of the method."""
        value = self._same.get(value, value)
        if (place := self._place(value)) is None:
            return
        victim = self._base(value, place)
        self._read.add(victim.value)
        spans: dict[_Write, list[int]] = {}
        for start, end, writer in self._writers.read(*place):
            if writer and writer.time > victim.time and writer.value != victim.value:
                spans.setdefault(writer, []).extend((start, end))
        for writer, edges in spans.items():
            updates_state = is_state and self._place(writer.value) == place  # the plan put its new value there
            if not updates_state and self._reaches(victim.instruction, writer.instruction, reader):
                found = self._finding(writer, victim, reader, (place[0], edges[0], edges[-1]), is_state)
                self._found.setdefault((writer.instruction, victim.value), found)

    def _reaches(self, *path: int | None) -> bool:
        """Whether one execution can pass these instructions in this order."""
        stops = [position for position in path if position is not None]
        return not self._branches or all(map(self._leads, stops, stops[1:]))

    def _leads(self, start: int, goal: int) -> bool:
        spec, seen, waiting = self._spec, set(), [start + 1]
        while waiting:
            position = waiting.pop()
            if position == goal:
                return True
            if position < len(spec.instructions) and position not in seen:
                seen.add(position)
                jump = spec.instructions[position]
                if not (isinstance(jump, JumpFalse) and self._is_constant_false(jump.condition)):
                    waiting.append(position + 1)
                if isinstance(jump, JumpFalse):
                    waiting.append(jump.destination)
        return False

    def _is_constant_false(self, value: int) -> bool:
        written = (call.args[-1:] == (value,) for call in self._spec.instructions if isinstance(call, OperatorCall))
        return self._spec.values[value] is False and value not in self._same and not any(written)

    def _finding(self, writer: _Write, victim: _Write, reader: int | None, place: Place, is_state: bool) -> Finding:
        arena, start, end = place
        if reader is not None:
            need = f"instruction {reader} still reads"
        else:
            need = "the next call still needs" if is_state else "the method returns"
        actor = "it" if writer.instruction is not None else self._name(writer)
        where = f"arena {arena}, bytes {start:,} to {end - 1:,}"
        message = f"{actor} overwrites {end - start:,} bytes of {self._name(victim)}, which {need} ({where})"
        details = {"writer": writer.instruction, "victim": victim.instruction, "reader": reader}
        details |= {"arena": arena, "offset": start, "bytes": end - start}
        position = reader if writer.instruction is None else writer.instruction
        return finding(None if position is None else self._spec.site(position), "memory-overlap", message, **details)

    def _name(self, write: _Write) -> str:
        tensor = self._spec.values[write.value]
        assert isinstance(tensor, TensorSpec)
        kind = describe(tensor.dtype, tensor.shape)
        if write.instruction is not None:
            return f"the {kind} result of instruction {write.instruction}"
        return (
            f"input {self._spec.inputs.index(write.value)}" if write.value in self._spec.inputs else f"the {kind} state"
        )
