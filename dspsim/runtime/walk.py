"""Runs a method one instruction at a time, with every tensor at its planned place. Tracing and analysis build on it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dspsim import limits
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.operand import Operand
from dspsim.runtime.machine import Machine, Prepared
from dspsim.runtime.tensor import Tensor


def walk(machine: Machine, inputs: Sequence[Any]) -> Iterator[Prepared]:
    """Yields each kernel instruction before it runs. The caller runs it, or writes its outputs some other way.

    The inputs have been checked and converted. When the walk ends, `machine.outputs()` are the method's.
    """
    machine.rewind([value.shape if isinstance(value, np.ndarray) else None for value in inputs])
    for index, value in zip(machine.spec.inputs, inputs, strict=True):
        if isinstance(value, np.ndarray):
            np.copyto(machine.value(index).view.array(), value)
    executed, limit = 0, limits.EXECUTED.value
    while not machine.finished:
        executed += 1
        if executed > limit:
            machine.check_executed(executed)
        prepared = machine.step(Operand.array)
        if prepared is not None:
            yield prepared


def run_prepared(machine: Machine, prepared: Prepared, threads: int = 1) -> None:
    if prepared.context.calls:
        BoundCalls(prepared.context.calls, threads, machine.locate).run()


def snapshot(value: Any) -> Any:
    """A tensor as a new array in its logical shape. Scalars stay as they are."""
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    return value.view.array().copy() if isinstance(value, Tensor) else value
