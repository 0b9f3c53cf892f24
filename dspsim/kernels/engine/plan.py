"""Turns kernel calls into a plan that can be run again and again."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from dspsim import limits
from dspsim.errors import Error, ErrorCode, Site
from dspsim.kernels._kernel import Step
from dspsim.kernels.engine._callback import CallbackStep
from dspsim.kernels.engine._plan import Plan
from dspsim.kernels.engine.callback import repetition_of
from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.workspace import allocate_temporaries
from dspsim.kernels.kernel import Call, Kernel, Operands
from dspsim.kernels.operand import ALIGNMENT, Operand, aligned_zeros


class BoundCalls:
    """`site` locates an instruction for errors. `results` are read after the last call.

    `unoptimized` are the calls that `calls` were made from. Optimised calls store to the arenas last of all, so when
    one fails, these are run instead, and leave the state that the instructions before the failure wrote.
    """

    def __init__(
        self,
        calls: Sequence[Call],
        threads: int = 1,
        site: Callable[[int], Site] | None = None,
        results: Sequence[Operand] = (),
        unoptimized: Sequence[Call] = (),
    ) -> None:
        self._site, self._unoptimized = site, unoptimized
        self.nbytes = allocate_temporaries(calls, results)
        self.owners: list[Call] = []  # the call of each step
        steps: list[Step] = []
        for call in calls:
            try:
                bound = call.kernel.bind(call.inputs, call.outputs, threads)
            except Error as error:
                raise self._located(call, Error(error.code, error.message)) from None
            steps += bound
            self.owners += [call] * len(bound)
        share = (max((step.scratch_bytes for step in steps), default=0) // ALIGNMENT + 2) * ALIGNMENT
        limits.SCRATCH_BYTES.check(share * threads, "a kernel")
        self.nbytes += share * threads
        self.plan = Plan(steps, aligned_zeros(share * threads), threads)

    def run(self) -> None:
        failed = self.plan.run()
        if failed >= 0:
            self.fail(failed)

    def fail(self, step: int) -> NoReturn:
        call, failed = self.owners[step], self.plan.steps[step]
        exception = failed.exception if isinstance(failed, CallbackStep) else None
        if exception is not None and not isinstance(exception, Error):
            raise exception  # such as Ctrl-C
        if self._unoptimized:
            BoundCalls(self._without_effects(self._unoptimized), 1, self._site).run()
        raise self._located(call, exception or Error(ErrorCode.InvalidArgument, failed.failure))

    def _without_effects(self, calls: Sequence[Call]) -> list[Call]:
        """Each callback is replaced by what it has just given, so that no user's function is called twice."""
        steps = zip(self.owners, self.plan.steps, strict=True)
        repeated = {call.kernel: repetition_of(step) for call, step in steps if isinstance(step, CallbackStep)}
        return [call._replace(kernel=repeated.get(call.kernel, call.kernel)) for call in calls]

    def _located(self, call: Call, error: Error) -> Error:
        return error.at(self._site(call.instructions[-1])) if self._site and call.instructions else error


def run_once(kernel: Kernel, inputs: Operands, outputs: Operands) -> None:
    BoundCalls(with_layout_copies(Call(kernel, tuple(inputs), tuple(outputs)))).run()


def evaluate(call: Call) -> list[Operand]:
    """The outputs of a call whose inputs are at hand, as new constants."""
    limits.SCRATCH_BYTES.check(sum(output.nbytes for output in call.outputs), "a constant")
    outputs = [Operand.allocated(output.dtype, output.shape) for output in call.outputs]
    run_once(call.kernel, call.inputs, outputs)
    for output in outputs:
        output.storage.constant = True
    return outputs
