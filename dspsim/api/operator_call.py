"""Runs one operator on NumPy arrays, without a program."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dspsim.api.executable import thread_count
from dspsim.errors import Error, invalid, memory_errors_reported
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.operand import Storage
from dspsim.program.records import TensorSpec
from dspsim.program.validate import layout_fault
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.operator import Operator
from dspsim.runtime.schema import Parameter
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import snapshot
from dspsim.sequence.arguments import (
    bound_arguments,
    list_output_length,
    literal_tensor,
    operator_named,
    plain_argument,
)
from dspsim.sequence.tensors import dim_order_named, dynamism_named
from dspsim.targets.choice import choose, sign_in_call
from dspsim.targets.operators import operators_for
from dspsim.targets.target import target_named


@dataclass(frozen=True, eq=False)
class TensorArgument:
    """`dspsim.Tensor`: an argument of `call`, with what a NumPy array cannot say. `array` has the logical shape.

    `dim_order` lists the dimensions from the outermost in memory, or is "channels_last". A "bounded" output may be
    resized to any shape of the same rank that has no more elements than `array`.
    """

    array: Any
    dim_order: tuple[int, ...] | list[int] | Literal["channels_last"] | None = None
    dynamism: Literal["static", "bounded", "unbound"] = "static"


def call(operator: str, /, *args: Any, target: str = "generic", threads: int | None = None, **kwargs: Any) -> Any:
    """Takes the schema's arguments by position or name, and returns a new array, a scalar, or a list of arrays.

    An output that is left out gets its natural type and shape. One that is given is checked and resized as on a
    device, and its array also receives the result if the shape stays the same.
    """
    chosen, count = target_named(target), thread_count(threads)
    found = operator_named(operator, operators_for(chosen))
    written: list[tuple[Any, Tensor]] = []
    try:
        with memory_errors_reported():
            arguments = _arguments(found, bound_arguments(found, args, kwargs), written)
            chosen = choose(target, sign_in_call(found.name, arguments)).target
            found = operators_for(chosen)[found.name]
            context = KernelRuntimeContext(chosen, found.label)
            outputs = found.prepare(context, arguments)
            BoundCalls(context.calls, count).run()
            results = snapshot(outputs)
    except Error as error:
        raise error.prefixed(f"{operator}: ") from None
    for array, tensor in written:
        if isinstance(array, np.ndarray) and array.flags.writeable and array.shape == tensor.shape:
            np.copyto(array, tensor.view.array())
    makes_list = any(p.is_output and p.kind == "Tensor[]" for p in found.schema.parameters)
    return results[0] if len(results) == 1 and not makes_list else results


def _arguments(operator: Operator, given: dict[str, Any], written: list[tuple[Any, Tensor]]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for parameter in operator.schema.parameters:
        name, value = parameter.name, given.get(parameter.name)
        destinations = written if parameter.is_result else None
        if parameter.is_output and value is None:
            many = parameter.kind == "Tensor[]"
            tensors = [Tensor.undeclared() for _ in range(list_output_length(operator, arguments) if many else 1)]
            arguments[name] = tensors if many else tensors[0]
        elif name not in given:
            continue
        elif parameter.kind == "Tensor":
            arguments[name] = _tensor(parameter, value, destinations)
        elif parameter.kind.startswith("Tensor") and isinstance(value, list | tuple):
            arguments[name] = [_tensor(parameter, item, destinations) for item in value]
        else:
            arguments[name] = plain_argument(parameter, value)
    return arguments


def _tensor(parameter: Parameter, value: Any, written: list[tuple[Any, Tensor]] | None) -> Any:
    """A copy of the caller's array. One that the operator writes to is added to `written`."""
    if value is None:
        return None
    given = value if isinstance(value, TensorArgument) else TensorArgument(value)
    array = literal_tensor(parameter, given.array)
    try:
        dim_order, dynamism = dim_order_named(given.dim_order, array.ndim), dynamism_named(given.dynamism)
        if fault := layout_fault(array.shape, dim_order):
            raise invalid(fault)
    except Error as error:
        raise error.prefixed(f"{parameter.name}: ") from None
    storage = Storage.allocated(array.nbytes)
    tensor = Tensor(TensorSpec(array.dtype, array.shape, dim_order, dynamism), storage)
    np.copyto(tensor.view.array(), array)
    storage.constant = written is None
    if written is not None:
        written.append((given.array, tensor))
    return tensor
