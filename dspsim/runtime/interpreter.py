"""One loaded method with its memory, and every way to run it. `Method` and all the commands are built on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from dspsim import limits
from dspsim.errors import DefectError, memory_errors_reported, out_of_memory
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.operand import Storage
from dspsim.program.records import MethodSpec
from dspsim.runtime.graph import Pass
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.locks import Turns
from dspsim.runtime.machine import Machine, Prepared, StandIn
from dspsim.runtime.memory import Memory, SavedMemory
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.segments import Plans, Tap, result_values
from dspsim.runtime.sharing import SharedMemory
from dspsim.runtime.stepping.numbers import Watchdog
from dspsim.runtime.stepping.stepper import Stepper
from dspsim.runtime.sweep import Sweep
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import snapshot
from dspsim.runtime.walk import CachedWalk, begin, run_prepared, walk
from dspsim.targets.target import Target

_LONG_METHOD = 500  # instructions
_SMALL_ARENAS = 1 << 20  # bytes. With more, the optimiser may save more time in one call than it takes


class Interpreter:
    """It drives the machine by plans (`execute`), by a stepper, by a walk, and by a sweep. All share one memory.

    `stand_in` is the policy on the target's known defects, for all of them: without it they are errors.
    A caller that shares the interpreter between threads takes `turns`, which are common to all on a `shared` memory.
    """

    def __init__(
        self,
        spec: MethodSpec,
        constants: Mapping[int, Storage],
        operators: Mapping[str, Operator],
        target: Target,
        stand_in: StandIn | None,
        passes: Sequence[Pass],
        threads: int,
        shared: SharedMemory | None = None,
    ) -> None:
        self.spec, self.operators, self.target, self.threads = spec, operators, target, threads
        self.shared, self.turns = shared, shared.turns if shared else Turns()
        self._memory = Memory(spec, constants, shared)
        self._machine = Machine(spec, self._memory, operators, target, stand_in)
        self._plans = Plans(self._machine, passes, threads, shared.arena if shared else None)

    def execute(self, inputs: Sequence[Any]) -> list[Any]:
        """Checks the inputs, runs the plan for their shapes, and returns copies of the outputs."""
        try:  # a context manager would take as long as a small method
            shortcut = self._plans.shortcut
            outputs = None if shortcut is None or self._memory.variables else shortcut.execute(inputs)
            return self._plans.execute(checked_inputs(self.spec, inputs)) if outputs is None else outputs
        except MemoryError as error:
            raise out_of_memory(error) from None

    def execute_once(self, inputs: Sequence[Any]) -> list[Any]:
        """As `execute`, for a call that no other follows. A long method of small tensors then does without a plan."""
        spec = self.spec
        if len(spec.instructions) < _LONG_METHOD or sum(spec.arena_sizes[1:]) > _SMALL_ARENAS:
            return self.execute(inputs)
        with memory_errors_reported():
            begin(self._machine, checked_inputs(spec, inputs))
            stepper = Stepper(self._machine, self.threads, lambda prepared: prepared.context.calls, shares=True)
            stepper.finish(Watchdog(spec.name))
            return result_values(self._machine)

    def execute_with(self, inputs: Sequence[Any], run: Callable[[BoundCalls], None]) -> None:
        """As `execute`, but `run` is given each segment of the plan to run."""
        self._plans.execute(checked_inputs(self.spec, inputs), run)

    def tap(self, tap: Tap) -> None:
        """From now on, `execute` also keeps what the tap copies."""
        self._plans = self._plans.tapped(tap)

    def walk(self, inputs: Sequence[Any]) -> Iterator[Prepared]:
        """Yields each kernel instruction, for the caller to `run`. The inputs have been checked."""
        return walk(self._machine, inputs)

    def run(self, prepared: Prepared) -> None:
        run_prepared(self._machine, prepared, self.threads)

    def trace(self, inputs: Sequence[Any]) -> Iterator[tuple[Prepared, list[Any]]]:
        """Runs each kernel instruction, and yields it with copies of its results, which the caller may keep."""
        held = 0
        for prepared in self.walk(checked_inputs(self.spec, inputs)):
            held += sum(tensor.nbytes for tensor in tensors_in(prepared.outputs))
            limits.TRACE_BYTES.check(held, f"method {self.spec.name!r}")
            self.run(prepared)
            yield prepared, snapshot(prepared.outputs)

    def results(self, inputs: Sequence[Any]) -> Iterator[list[Any]]:
        """A faster `trace` for many calls. It yields only views of each instruction's results, valid until the next."""
        return self._cached_walk.results(checked_inputs(self.spec, inputs))

    def repeats_results(self, inputs: Sequence[Any]) -> bool:
        """Whether `results` has found that, for these checked inputs, no shape, parameter or jump depends on data."""
        return self._cached_walk.repeats(inputs)

    def is_steady(self, inputs: Sequence[Any]) -> bool:
        """Whether `execute` has found the same."""
        return self._plans.is_steady(inputs)

    def sweep(self) -> Sweep:
        return Sweep(self._machine)

    def value(self, index: int) -> Any:
        """As it is at this point of a walk."""
        return self._machine.value(index)

    def outputs(self) -> list[Any]:
        """The method's output values at this point of a walk."""
        return self._machine.outputs()

    def arena_of(self, tensor: Tensor) -> int:
        """0 for a tensor outside the memory plan."""
        return next((number for number, arena in self._memory.arenas.items() if arena is tensor.storage), 0)

    @property
    def executed(self) -> int:
        """How many instructions of any kind this walk has taken."""
        return self._machine.executed

    @property
    def defects(self) -> list[DefectError]:
        """All that the stand-in has been called for since the method was loaded."""
        return list(self._machine.defects.values())

    def reset(self) -> None:
        self._memory.reset()

    def save_state(self) -> SavedMemory:
        return self._memory.save()

    def restore_state(self, state: SavedMemory) -> None:
        """`state` may come from any interpreter of the same method."""
        self._memory.restore(state)

    @cached_property
    def _cached_walk(self) -> CachedWalk:
        return CachedWalk(self._machine)
