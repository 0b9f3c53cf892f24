"""Traces one method again and again, without preparing its instructions each time."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.method import Method
from dspsim.runtime.tensor import Tensor

_MAX_KEPT_STEPS = 20_000


class RepeatedTrace:
    """Keeps the bound kernels for the last input shapes, unless a shape, a parameter or a jump depends on data."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._shapes: list[Any] | None = None
        self._inputs: list[Array | None] = []
        self._steps: list[tuple[BoundCalls | None, list[Any]]] | None = None

    def results(self, inputs: Sequence[Any]) -> list[list[Any]]:
        """The `outputs` of each step that `Method.trace` would give."""
        checked = checked_inputs(self._method._spec, inputs)
        shapes = [value.shape if isinstance(value, np.ndarray) else None for value in checked]
        if shapes != self._shapes:
            self._shapes, self._steps = shapes, None
            with suppress(_DependsOnDataError):
                self._steps = self._bind(shapes)
        if self._steps is None:
            return [step.outputs for step in self._method.trace(checked)]
        for destination, value in zip(self._inputs, checked, strict=True):
            if destination is not None:
                np.copyto(destination, value)
        results = []
        for bound, outputs in self._steps:
            if bound is not None:
                bound.run()
            results.append([value.copy() if isinstance(value, np.ndarray) else value for value in outputs])
        return results

    def _bind(self, shapes: list[Any]) -> list[tuple[BoundCalls | None, list[Any]]] | None:
        machine = self._method._machine
        steps: list[tuple[BoundCalls | None, list[Any]]] = []
        machine.rewind(shapes)
        inputs = map(machine.value, machine.spec.inputs)
        self._inputs = [value.view.array() if isinstance(value, Tensor) else None for value in inputs]
        for _ in range(_MAX_KEPT_STEPS):
            if machine.finished:
                return steps
            if prepared := machine.step(_constant):
                calls = prepared.context.calls
                outputs = [value.view.array() if isinstance(value, Tensor) else value for value in prepared.outputs]
                steps.append((BoundCalls(calls, 1, machine.locate) if calls else None, outputs))
        return None


class _DependsOnDataError(Exception):
    pass


def _constant(operand: Operand) -> Array:
    if not operand.constant:
        raise _DependsOnDataError
    return operand.array()
