"""Runs a method to its end an instruction at a time, and prepares no instruction twice for the same arguments.

It serves where a plan would not pay: in a loop of more turns than a plan unrolls, and in a long method that runs once.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.program.records import JumpFalse, OperatorCall, members
from dspsim.runtime.machine import Changes, Machine, Prepared, TensorState
from dspsim.runtime.stepping.numbers import Formula, Watchdog, formula_of
from dspsim.runtime.tensor import Tensor

Run = Callable[[BoundCalls], None]
Repeat = Callable[[], int | None]  # does an instruction again and gives the next position, or None if it cannot

_KEPT_CALLS = 16_384
_KEPT_BYTES = 1 << 27
_pack_float = struct.Struct("d").pack


class _Kept(NamedTuple):
    """A prepared instruction."""

    bound: BoundCalls | None
    reads: list[tuple[Array, bytes]]  # it holds only while these arrays have these bytes
    states: list[tuple[int, TensorState]]  # what it makes of its tensors, which are numbered in order of appearance

    def holds(self) -> bool:
        return all(array.tobytes() == content for array, content in self.reads)


class Stepper:
    """`calls_of` gives an instruction's kernel calls. With `shares`, one instruction may run those made for another."""

    def __init__(
        self, machine: Machine, threads: int, calls_of: Callable[[Prepared], list[Call]], shares: bool = False
    ) -> None:
        self._machine, self._threads, self._calls_of, self._shares = machine, threads, calls_of, shares
        self._kept: dict[Hashable, _Kept] = {}  # once it is full, it keeps what it has
        self._bytes = 0

    def finish(self, watchdog: Watchdog, executed: int = 0, run: Run = BoundCalls.run) -> None:
        """From where the machine stands, after `executed` instructions."""
        machine, repeats = self._machine, _Repeats(self._machine)
        ready, position, end = repeats.ready, machine.position, len(machine.spec.instructions)
        reached = 0  # an instruction before this one is in a loop, or soon may be
        with np.errstate(all="ignore"):
            while position < end:
                if executed >= watchdog.due:
                    machine.position = position
                    watchdog.check(executed, watchdog.count_ahead(machine, executed))
                executed += 1
                repeat = ready.get(position)
                following = repeat() if repeat else None
                if following is None:
                    machine.position, machine.changes = position, {}
                    kept = self._step(run)
                    following = machine.position
                    repeats.forget(machine.changes)
                    if position < reached:
                        repeats.learn(position, kept, run)
                    reached = max(reached, position + 1)
                position = following
        machine.position = position
        watchdog.check(executed)
        machine.memory.variables = machine.variables()

    def _step(self, run: Run) -> _Kept | None:
        machine, position = self._machine, self._machine.position
        call = machine.spec.instructions[position]
        if type(call) is not OperatorCall or machine.operators[call.operator].schema.returns_scalar:
            prepared = machine.step(Operand.array)
            if prepared and (calls := self._calls_of(prepared)):
                run(BoundCalls(calls, self._threads, machine.spec.site))
            return None
        tensors: dict[Tensor, int] = {}
        key = call.operator, *[_description(machine.value(index), tensors) for index in call.args]
        kept = self._kept.get(key if self._shares else (position, key))
        if kept is None or (kept.reads and not kept.holds()):
            kept = self._prepare(key, tensors)
        else:
            machine.position += 1
            if kept.states:
                numbered = list(tensors)
                machine.changes = {numbered[number]: state for number, state in kept.states}
                machine.replay(machine.changes)
        if kept.bound:
            run(kept.bound)
        return kept

    def _prepare(self, key: Hashable, tensors: dict[Tensor, int]) -> _Kept:
        machine, reads = self._machine, list[tuple[Array, bytes]]()

        def read(operand: Operand) -> Array:
            array = operand.array()
            if not operand.constant:
                reads.append((array, array.tobytes()))
            return array

        prepared = machine.step(read)
        assert prepared is not None
        calls = self._calls_of(prepared)
        bound = BoundCalls(calls, self._threads, machine.spec.site) if calls else None
        states = [(tensors[tensor], state) for tensor, state in machine.changes.items() if isinstance(tensor, Tensor)]
        kept = _Kept(bound, reads, states)
        is_own = prepared.defect or any(call.kernel.can_fail for call in calls)  # its errors must name its own place
        if len(self._kept) < _KEPT_CALLS and self._bytes < _KEPT_BYTES and not (self._shares and is_own):
            slot = key if self._shares else (prepared.instruction, key)
            if self._kept.setdefault(slot, kept) is kept:
                self._bytes += (bound.nbytes if bound else 0) + sum(len(content) for _, content in reads)
        return kept


def _description(value: Any, tensors: dict[Tensor, int]) -> Any:
    """Equal for two arguments that no operator can tell apart. It numbers the tensors that it meets."""
    kind = type(value)
    if kind is Tensor:
        number = tensors.setdefault(value, len(tensors))
        return (
            number,
            value.storage,
            value.offset,
            value.dtype,
            value.shape,
            value.dim_order,
            value.dynamism,
            value.bound,
        )
    if kind is list:
        return list, *[_description(item, tensors) for item in value]
    if kind is int:
        return value
    return kind, _pack_float(value) if kind is float else value


class _Repeats:
    """The shortest way to do each instruction again, for as long as its arguments stay as they are."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.ready: dict[int, Repeat] = {}  # by position
        self._users = defaultdict[int | Tensor, set[int]](set)  # the positions that rely on a value or a tensor

    def forget(self, changes: Changes) -> None:
        for changed in changes:
            for position in self._users.pop(changed, ()):
                self.ready.pop(position, None)

    def learn(self, position: int, kept: _Kept | None, run: Run) -> None:
        """The machine has just taken the instruction."""
        machine = self._machine
        instruction, values = machine.spec.instructions[position], machine.values
        if isinstance(instruction, JumpFalse):
            self.ready[position] = _jump(values, instruction, position + 1)
            self._rely_on(position, [index for index in instruction[:1] if type(values[index]) is Tensor])
        elif not isinstance(instruction, OperatorCall):
            return
        elif kept is not None and not machine.changes:
            self.ready[position] = _calls(kept, run, position + 1)
            listed = [member for index in instruction.args for member in members(values, index)]
            self._rely_on(position, [*instruction.args, *listed])
        elif formula := formula_of(machine, instruction, values):
            self.ready[position] = self._assignment(formula, instruction.args[-1], position + 1)
            self._rely_on(position, [index for index in instruction.args if type(values[index]) is Tensor])

    def _rely_on(self, position: int, indices: list[int]) -> None:
        for index in indices:
            self._users[index].add(position)
            if type(value := self._machine.values[index]) is Tensor:
                self._users[value].add(position)

    def _assignment(self, formula: Formula, index: int, following: int) -> Repeat:
        values, users = self._machine.values, self._users

        def assign() -> int | None:
            if (result := formula(values)) is None:
                return None
            values[index] = result
            if index in users:
                self.forget({index: result})
            return following

        return assign


def _calls(kept: _Kept, run: Run, following: int) -> Repeat:
    bound, reads = kept.bound, kept.reads

    def call() -> int | None:
        if reads and not kept.holds():
            return None
        if bound:
            run(bound)
        return following

    return call


def _jump(values: list[Any], jump: JumpFalse, following: int) -> Repeat:
    condition, destination = jump
    if type(tensor := values[condition]) is Tensor:
        flags = tensor.raw.array()
        return lambda: destination if 0 in flags.tobytes() else following
    return lambda: following if values[condition] is True else destination if values[condition] is False else None
