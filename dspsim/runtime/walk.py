"""Runs a method one instruction at a time, with every tensor at its planned place. Tracing and analysis build on it."""

from collections.abc import Iterator, Sequence
from typing import Any

from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.runtime.machine import Machine, Prepared, ReadOperand
from dspsim.runtime.stepping.numbers import Watchdog
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import Shapes, fill_inputs, shapes_of

_MOST_CACHED_INSTRUCTIONS = 20_000


def walk(machine: Machine, inputs: Sequence[Any], read: ReadOperand = Operand.array) -> Iterator[Prepared]:
    """Yields each kernel instruction before it runs. The caller runs it, or writes its outputs some other way.

    The inputs have been checked and converted. When the walk ends, `machine.outputs()` are the method's.
    """
    begin(machine, inputs)
    watchdog = Watchdog(machine.spec.name)
    while not machine.finished:
        if machine.executed + 1 >= watchdog.due:
            watchdog.check(machine.executed, max(watchdog.count_ahead(machine, machine.executed), 1))
        prepared = machine.step(read)
        if prepared is not None:
            yield prepared
    machine.memory.variables = machine.variables()


def begin(machine: Machine, inputs: Sequence[Any]) -> None:
    machine.rewind(shapes_of(inputs))
    fill_inputs(_input_arrays(machine), inputs)


def run_prepared(machine: Machine, prepared: Prepared, threads: int = 1) -> None:
    """The temporaries lose their memory again, since a caller may keep the prepared instruction."""
    if calls := prepared.context.calls:
        temporaries = [output.storage for call in calls for output in call.outputs if output.storage.data is None]
        BoundCalls(calls, threads, machine.spec.site).run()
        for storage in temporaries:
            storage.data = None


class CachedWalk:
    """Walks a method again and again. It prepares the instructions only once for the same input shapes.

    That holds unless a shape, a parameter or a jump depends on data, or on variables that an earlier call changed:
    then every walk prepares them anew.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._shapes: Shapes | None = None  # for which the rest holds
        self._inputs: list[Array | None] = []
        self._instructions: list[tuple[BoundCalls, list[Any]]] = []  # each with views of its results

    def repeats(self, inputs: Sequence[Any]) -> bool:
        return shapes_of(inputs) == self._shapes and not self._machine.memory.variables

    def results(self, inputs: Sequence[Any]) -> Iterator[list[Any]]:
        """Runs each kernel instruction and yields its results, which later instructions may overwrite."""
        if not self.repeats(inputs):
            yield from self._record(inputs)
            return
        fill_inputs(self._inputs, inputs)
        for bound, results in self._instructions:
            bound.run()
            yield results

    def _record(self, inputs: Sequence[Any]) -> Iterator[list[Any]]:
        machine, repeatable = self._machine, not self._machine.memory.variables

        def read(operand: Operand) -> Array:
            nonlocal repeatable
            repeatable = repeatable and operand.constant
            return operand.array()

        self._shapes, self._instructions = None, []
        machine.rewind(shapes_of(inputs))
        self._inputs = _input_arrays(machine)
        for prepared in walk(machine, inputs, read):
            bound = BoundCalls(prepared.context.calls, 1, machine.spec.site)
            results = [value.view.array() if isinstance(value, Tensor) else value for value in prepared.outputs]
            repeatable = repeatable and len(self._instructions) < _MOST_CACHED_INSTRUCTIONS
            if repeatable:
                self._instructions.append((bound, results))
            bound.run()
            yield results
        if repeatable and not machine.memory.variables:
            self._shapes = shapes_of(inputs)


def _input_arrays(machine: Machine) -> list[Array | None]:
    values = map(machine.value, machine.spec.inputs)
    return [value.view.array() if isinstance(value, Tensor) else None for value in values]
