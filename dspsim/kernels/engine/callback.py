"""A kernel call that a Python function computes."""

from collections.abc import Callable, Sequence

from dspsim.kernels._kernel import Step
from dspsim.kernels.engine._callback import CallbackStep
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.program.dtypes import Array


class Callback(Kernel):
    """`compute` gets views of the inputs, and returns an array for each output or raises an `Error`.

    It may have effects, so it runs once each time that its instruction does, and in the program's order.
    """

    compute: Callable[[Sequence[Array]], Sequence[Array]]
    known_operations: int = 0

    has_effects = True

    @property
    def can_fail(self) -> bool:
        return True

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return self.known_operations

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [CallbackStep(self.compute, [item.array() for item in inputs], [item.array() for item in outputs])]


def repetition_of(step: CallbackStep) -> Callback:
    """A kernel that gives the results of the step's last run again, or its exception, and has no other effect."""

    def repeat(inputs: Sequence[Array]) -> Sequence[Array]:
        if step.exception is not None:
            raise step.exception
        return step.results

    return Callback(repeat)
