"""A loaded method: the object that users run."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn
from weakref import WeakSet

from dspsim import limits
from dspsim.errors import Error, ErrorCode, memory_errors_reported, out_of_memory
from dspsim.kernels.operand import Storage
from dspsim.program.dtypes import DType
from dspsim.program.records import MethodSpec, Shape, TensorSpec
from dspsim.runtime.graph import Pass
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.machine import Machine
from dspsim.runtime.memory import Memory
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.segments import Plans
from dspsim.runtime.walk import run_prepared, snapshot, walk
from dspsim.targets.target import Target


class TensorInfo(NamedTuple):
    """A tensor input or output. If it is dynamic, `shape` is the bound on its element count."""

    dtype: DType
    shape: Shape
    dynamic: bool


class TraceStep(NamedTuple):
    """One kernel call: its position in the method, copies of its results, and how well their bits are known."""

    instruction: int
    operator: str
    outputs: list[Any]
    label: str


class Method:
    """A method with its own memory, made by `Program.load_method`. Calls from several threads take turns."""

    def __init__(
        self,
        spec: MethodSpec,
        constants: Mapping[int, Storage],
        operators: Mapping[str, Operator],
        target: Target,
        passes: Sequence[Pass],
        threads: int,
    ) -> None:
        self._spec = spec
        self._threads = threads
        self._memory = Memory(spec, constants)
        self._machine = Machine(spec, self._memory, operators, target)
        self._plans = Plans(self._machine, passes, threads)
        self._lock = threading.Lock()
        _LOADED.add(self)

    def __reduce__(self) -> NoReturn:
        cause = "a Method cannot be pickled or copied; pickle its Program, and call load_method on the other side"
        raise Error(ErrorCode.NotSupported, cause)

    @property
    def name(self) -> str:
        return self._spec.name

    @property
    def target(self) -> str:
        return self._machine.target.name

    @property
    def inputs(self) -> list[Any]:
        """A `TensorInfo` for each tensor, and for each scalar the value that it was exported with."""
        return [self._describe(index) for index in self._spec.inputs]

    @property
    def outputs(self) -> list[TensorInfo | None]:
        """A `TensorInfo` for each tensor, and None for any other value."""
        described = map(self._describe, self._spec.outputs)
        return [value if isinstance(value, TensorInfo) else None for value in described]

    def execute(self, inputs: Sequence[Any] = ()) -> list[Any]:
        """Returns new arrays in their logical shapes, and Python scalars for scalar values."""
        with self._lock:
            try:  # a context manager would take as long as a small method
                shortcut = self._plans.shortcut
                outputs = None if shortcut is None else shortcut.execute(inputs)
                return self._plans.execute(checked_inputs(self._spec, inputs)) if outputs is None else outputs
            except MemoryError as error:
                raise out_of_memory(error) from None

    def trace(self, inputs: Sequence[Any] = ()) -> list[TraceStep]:
        """Runs the method as `execute` does, and returns a record of each kernel call in execution order."""
        steps, held = [], 0
        with self._lock, memory_errors_reported():
            for prepared in walk(self._machine, checked_inputs(self._spec, inputs)):
                held += sum(tensor.nbytes for tensor in tensors_in(prepared.outputs))
                limits.TRACE_BYTES.check(held, f"method {self.name!r}")
                run_prepared(self._machine, prepared, self._threads)
                outputs = snapshot(prepared.outputs)
                steps.append(
                    TraceStep(prepared.instruction, prepared.operator.name, outputs, prepared.context.label.value)
                )
        return steps

    def reset(self) -> None:
        """Gives mutable buffers their initial values again."""
        with self._lock:
            self._memory.reset()

    def _describe(self, index: int) -> Any:
        value = self._spec.values[index]
        return TensorInfo(value.dtype, value.shape, bool(value.dynamism)) if isinstance(value, TensorSpec) else value


_LOADED = WeakSet[Method]()


def _unlock_all() -> None:
    """A thread that was running a method at a fork does not exist in the child, and would never release it."""
    for method in _LOADED:
        method._lock = threading.Lock()


os.register_at_fork(after_in_child=_unlock_all)
