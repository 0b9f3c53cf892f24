"""Makes operators of users' functions."""

import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.kernels.engine.callback import Callback
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.ops.user.calling import KernelCall, output_shapes
from dspsim.ops.user.schemas import Function, check_signature, schema_in_program, schema_of_signature
from dspsim.ops.user.shipping import pickled, unpickled
from dspsim.program.records import ProgramSpec, Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.schema import Schema
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect
from dspsim.targets.target import Label

_NAME = re.compile(r"\w+::\w+(\.\w+)?")


def table_with(kernels: Mapping[str, Function], program: ProgramSpec | None = None) -> OperatorTable:
    """The schema of a new operator comes from the program's calls. An op sequence is read before there are any."""
    if not isinstance(kernels, Mapping):
        found = type(kernels).__name__
        raise invalid(f'the kernels must be a dictionary such as {{"acme::pcen.out": pcen}}, found {found}')
    return OperatorTable(_operator(name, function, program) for name, function in kernels.items())


def _operator(name: str, function: Function, program: ProgramSpec | None) -> Operator:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise invalid(f"a kernel is named by its operator, such as 'acme::pcen.out', found {repr(name)[:80]}")
    if not callable(function):
        raise invalid(f"the kernel for {name} must be a function, found {type(function).__name__}")
    if name not in BUILT_IN:
        schema = schema_in_program(name, function, program) if program else None
        return _user_operator(name, function, schema or schema_of_signature(function))
    if BUILT_IN[name].primitive or BUILT_IN[name].traits.effect is not Effect.WRITES:
        raise Error(ErrorCode.NotSupported, f"{name} is part of the runtime or computes nothing, so it takes no kernel")
    return _user_operator(name, function, BUILT_IN[name].schema)


def _user_operator(name: str, kernel: Function, schema: Schema) -> "UserOperator":
    """One that replaces dspsim's keeps its function, to size outputs, and its traits, for `verify` to explain it."""
    inherited: dict[str, Any]
    if name in BUILT_IN:
        ours = BUILT_IN[name]
        inherited = {field.name: getattr(ours, field.name) for field in fields(ours)}
        inherited |= {
            "traits": ours.traits._replace(ignores_bias=False),
            "libm": False,
            "maths": False,
            "contracts": False,
        }
    else:
        mutated = [parameter.name for parameter in schema.parameters if parameter.is_result and not parameter.is_output]
        inherited = {"name": name, "function": _no_function, "mutates": mutated[0] if mutated else None}
    inherited |= {"label": Label.USER, "note": "your kernel", "override": _emit}
    return UserOperator(**inherited, kernel=kernel, kernel_schema=schema)


def _unpickled_operator(name: str, payload: bytes, schema: Schema) -> "UserOperator":
    return _user_operator(name, unpickled(name, payload), schema)


def _no_function(ctx: KernelRuntimeContext, /, **arguments: Any) -> None:
    """Stands where dspsim has no function of its own."""


@dataclass(eq=False, repr=False, kw_only=True)
class UserOperator(Operator):
    kernel: Function
    kernel_schema: Schema

    @cached_property
    def schema(self) -> Schema:
        return self.kernel_schema

    @cached_property
    def earlier_form(self) -> Operator | None:
        ours = BUILT_IN[self.name].earlier_form if self.earlier else None
        return ours and replace(self, function=ours.function, earlier=None, kernel_schema=ours.schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled_operator, (self.name, pickled(self.name, self.kernel), self.schema)


def _emit(ctx: KernelRuntimeContext, operator: Operator, complete: dict[str, Any]) -> None:
    assert isinstance(operator, UserOperator)
    parameters = operator.schema.parameters
    check_signature(operator.kernel, operator.schema)
    outputs = tensors_in(ctx.arguments[p.name] for p in parameters if p.is_output)
    operations, natural = _as_built_in(ctx, operator, complete)
    if not all(tensor.declared for tensor in outputs):
        for tensor, model in zip(outputs, natural, strict=False):
            if not tensor.declared:
                tensor.dim_order = model.dim_order
                tensor.declare(model.dtype, model.shape)
        return  # an op sequence is inferring its shapes, and asks the user for those that are still unknown
    if any(tensor.dynamism for tensor in outputs):
        for tensor, shape in zip(outputs, _dynamic_shapes(ctx, operator, outputs, natural), strict=True):
            ctx.resize(tensor, shape, tensor.dtype)
    call = KernelCall(operator.kernel, operator.schema, ctx.arguments)
    ctx.emit(Callback(call.compute, operations), call.inputs, call.outputs)


def _as_built_in(ctx: KernelRuntimeContext, operator: Operator, complete: dict[str, Any]) -> tuple[int, list[Tensor]]:
    """The operations that dspsim's own kernel would take, and its outputs, if there is one that takes the call."""
    if operator.function is _no_function:
        return 0, []
    outputs = {p.name: _copied(complete[p.name]) for p in operator.schema.parameters if p.is_output}
    trial = KernelRuntimeContext(ctx.target, ctx.label, reader=ctx.read)
    trial.operator, trial.arguments = ctx.operator, {**ctx.arguments, **outputs}
    with suppress(Error):  # what upstream's kernel refuses, the user's may take
        operator.function(trial, **complete | outputs)
        operations = sum(call.kernel.operations(call.inputs, call.outputs) for call in trial.calls)
        return operations, tensors_in(outputs.values())
    return 0, []


def _copied(value: Tensor | list[Tensor]) -> Tensor | list[Tensor]:
    return [copy(item) for item in value] if isinstance(value, list) else copy(value)


def _dynamic_shapes(
    ctx: KernelRuntimeContext, operator: UserOperator, outputs: list[Tensor], natural: list[Tensor]
) -> list[Shape]:
    """On a device the kernel resizes its outputs. A NumPy function cannot, so that is done before it is called."""
    inputs = [ctx.arguments[p.name] for p in operator.schema.parameters if not p.is_output]
    if hasattr(operator.kernel, "output_shapes"):
        return output_shapes(operator.kernel.output_shapes, inputs, len(outputs))
    if natural:
        return [tensor.shape for tensor in natural]
    shrunk = [tensor for tensor in tensors_in(inputs) if tensor.shape != tensor.bound]
    shapes = []
    for output in outputs:
        alike = {tensor.shape for tensor in shrunk if tensor.bound == output.bound}
        if output.dynamism and shrunk and len(alike) != 1:
            cause = f"the shape of {ctx.name(output)} is dynamic, and follows no input's"
            ctx.fail(f"{cause}; give your kernel the attribute output_shapes", ErrorCode.NotSupported)
        shapes.append(alike.pop() if output.dynamism and shrunk else output.bound)
    return shapes
