"""Computes one instruction again, with something changed, without touching the method's memory."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np

from dspsim.errors import Error
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Storage
from dspsim.ops.table import OperatorTable
from dspsim.program.dtypes import Array, fits_int64
from dspsim.program.records import Shape, TensorSpec
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.targets.operators import operators_for
from dspsim.targets.target import Target

Results = list[Array]
_RUN_WORK, _OPERATIONS_PER_WORK, _WORK_PER_ELEMENT = 200_000, 50, 2


def tensor_holding(array: Array, dim_order: Shape | None = None) -> Tensor:
    spec = TensorSpec(array.dtype, array.shape, tuple(range(array.ndim)) if dim_order is None else dim_order)
    tensor = Tensor(spec, Storage.allocated(spec.nbytes))
    np.copyto(tensor.view.array(), array)
    return tensor


class Trial:
    """Valid while the method's memory is as it was before the instruction ran."""

    def __init__(self, prepared: Prepared, table: OperatorTable) -> None:
        self.operator = prepared.operator
        self.roles = prepared.operator.traits.roles
        self.target = prepared.context.target
        self.calls = prepared.context.calls
        self.oddities = prepared.context.oddities
        self.arguments = prepared.given
        self.results = prepared.outputs
        self.work = 0  # of all runs so far, in about nanoseconds
        self._table = table

    @property
    def inputs(self) -> dict[str, Tensor]:
        results = self.operator.result_names
        return {name: v for name, v in self.arguments.items() if isinstance(v, Tensor) and name not in results}

    @property
    def work_per_run(self) -> int:
        return _work_of(self.calls)

    def on(self, changed: Mapping[str, Any]) -> "Trial":
        """The same instruction with other arguments, which may include its results."""
        other = copy(self)
        other.arguments, other.work = {**self.arguments, **changed}, 0
        context, other.results = other.prepare()
        other.calls, other.oddities = context.calls, context.oddities
        return other

    def prepare(
        self, changed: Mapping[str, Any] = {}, target: Target | None = None
    ) -> tuple[KernelRuntimeContext, list[Tensor]]:
        """A context that holds the kernel calls, and the new tensors that they write, which hold nothing yet."""
        return self._prepare(changed, target, filled=False)

    def _prepare(
        self, changed: Mapping[str, Any], target: Target | None, filled: bool
    ) -> tuple[KernelRuntimeContext, list[Tensor]]:
        operator = self.operator if target is None else operators_for(target, self._table)[self.operator.name]
        filled = filled or operator.mutates is not None  # the operator may read that tensor as it is prepared
        detached = {name: _detached(self.arguments[name], filled) for name in self.operator.result_names}
        context = KernelRuntimeContext(target or self.target, operator.label)
        outputs = operator.prepare(context, {**self.arguments, **detached, **changed})
        return context, outputs

    def run(
        self,
        changed: Mapping[str, Any] = {},
        target: Target | None = None,
        rewrite: Callable[[Call], Call] = lambda call: call,
        any_shape: bool = False,
    ) -> Results | None:
        """None if the operator refuses the change or, without `any_shape`, gives results of other shapes."""
        if any(isinstance(value, int) and not fits_int64(value) for value in changed.values()):
            return None  # no program can hold it
        try:
            context, outputs = self._prepare(changed, target, filled=True)
            if not any_shape and [output.shape for output in outputs] != [result.shape for result in self.results]:
                return None
            self.work += _work_of(context.calls)
            BoundCalls([rewrite(call) for call in context.calls]).run()
        except Error:
            return None
        return [output.view.array() for output in outputs]


def _work_of(calls: list[Call]) -> int:
    elements = sum(operand.size for call in calls for operand in (*call.inputs, *call.outputs))
    operations = sum(call.kernel.operations(call.inputs, call.outputs) for call in calls)
    return _RUN_WORK + operations // _OPERATIONS_PER_WORK + elements * _WORK_PER_ELEMENT


def _detached(value: Any, filled: bool) -> Any:
    if isinstance(value, list):
        return [_detached(item, filled) for item in value]
    tensor = copy(value)
    tensor.storage, tensor.offset = Storage.allocated(value.capacity * value.dtype.itemsize), 0
    if filled:
        np.copyto(tensor.raw.array(), value.raw.array())
    return tensor
