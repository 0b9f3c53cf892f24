"""A loaded method: the object that users run."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from dspsim.errors import Error, ErrorCode, memory_errors_reported
from dspsim.program.dtypes import DType
from dspsim.program.records import Shape, TensorSpec
from dspsim.runtime.interpreter import Interpreter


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
    """A method with its own memory, made by `Program.load_method`. Calls from several threads take turns.

    So do calls to methods that share their state.
    """

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def __reduce__(self) -> NoReturn:
        cause = "a Method cannot be pickled or copied; pickle its Program, and call load_method on the other side"
        raise Error(ErrorCode.NotSupported, cause)

    @property
    def name(self) -> str:
        return self._interpreter.spec.name

    @property
    def target(self) -> str:
        return self._interpreter.target.name

    @property
    def release(self) -> str:
        """The ExecuTorch release whose kernels it runs, such as "1.4"."""
        return self._interpreter.target.release.name

    @property
    def inputs(self) -> list[Any]:
        """A `TensorInfo` for each tensor, and for each scalar the value that it was exported with."""
        return [self._describe(index) for index in self._interpreter.spec.inputs]

    @property
    def outputs(self) -> list[TensorInfo | None]:
        """A `TensorInfo` for each tensor, and None for any other value."""
        described = map(self._describe, self._interpreter.spec.outputs)
        return [value if isinstance(value, TensorInfo) else None for value in described]

    def execute(self, inputs: Sequence[Any] = ()) -> list[Any]:
        """Returns new arrays in their logical shapes, and Python scalars for scalar values."""
        interpreter = self._interpreter
        with interpreter.turns.next():
            return interpreter.execute(inputs)

    def trace(self, inputs: Sequence[Any] = ()) -> list[TraceStep]:
        """Runs the method as `execute` does, and returns a record of each kernel call in execution order."""
        with self._interpreter.turns.next(), memory_errors_reported():
            return [
                TraceStep(prepared.instruction, prepared.operator.name, results, prepared.context.label.value)
                for prepared, results in self._interpreter.trace(inputs)
            ]

    def reset(self) -> None:
        """Gives mutable buffers their initial values again, also for the methods that share them."""
        with self._interpreter.turns.next():
            self._interpreter.reset()

    def _describe(self, index: int) -> Any:
        value = self._interpreter.spec.values[index]
        return TensorInfo(value.dtype, value.shape, bool(value.dynamism)) if isinstance(value, TensorSpec) else value


def interpreter_of(method: Method) -> Interpreter:
    """For the rest of the package, so that `Method` itself shows users nothing private."""
    return method._interpreter
