"""Machines for analysis, and what an instruction's arguments are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dspsim.api.program import PathOrBytes, Program, load
from dspsim.errors import DefectError, Error
from dspsim.program.dtypes import Array
from dspsim.program.records import MethodSpec, OperatorCall, OptionalTensorList, Shape, TensorList, TensorSpec
from dspsim.runtime.machine import Machine, Prepared, ReadOperand
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.tensor import Tensor
from dspsim.targets.operators import operators_for
from dspsim.targets.target import Target, target_named


class TolerantMachine(Machine):
    """Where the target has a known defect, it notes that and goes on with the generic kernel."""

    defect: DefectError | None = None  # of the last instruction
    executed = 0  # instructions of any kind

    def step(self, reader: ReadOperand) -> Prepared | None:
        self.defect = None
        self.executed += 1
        try:
            return super().step(reader)
        except DefectError as error:
            self.defect = error
        with self._standing_in(target_named("generic")):
            return super().step(reader)

    @contextmanager
    def _standing_in(self, target: Target) -> Iterator[None]:
        own = self.target, self.operators
        self.target, self.operators = target, operators_for(target)
        try:
            yield
        finally:
            self.target, self.operators = own


def as_program(program: Program | PathOrBytes) -> Program:
    return program if isinstance(program, Program) else load(program)


def new_machine(program: Program, method: str | None, target: str, tolerant: bool = False) -> Machine:
    """With memory of its own, in the state in which the method is loaded."""
    loaded = program.load_method(method, target, threads=1)
    machine = loaded._machine
    return TolerantMachine(machine.spec, loaded._memory, machine.operators, machine.target) if tolerant else machine


def defect_at(machine: Machine) -> DefectError | None:
    return machine.defect if isinstance(machine, TolerantMachine) else None


def cause_of(error: Error, machine: Machine, instruction: int) -> str:
    """The message without the words that locate it."""
    return error.message.removeprefix(machine.locate(instruction))


def argument_indices(machine: Machine, prepared: Prepared) -> dict[str, int]:
    call = machine.spec.instructions[prepared.instruction]
    assert isinstance(call, OperatorCall)
    return prepared.operator.name_arguments(call.args)


def given_arguments(machine: Machine, prepared: Prepared) -> dict[str, Any]:
    """As `Operator.prepare` takes them."""
    return {name: machine.value(index) for name, index in argument_indices(machine, prepared).items()}


def result_names(operator: Operator) -> list[str]:
    return [p.name for p in operator.schema.parameters if p.is_output or p.name == operator.mutates]


def result_indices(spec: MethodSpec, call: OperatorCall, operator: Operator) -> list[int]:
    """The values that an instruction writes, in the order of `Prepared.outputs`."""
    named = operator.name_arguments(call.args)  # refuses a wrong number of arguments
    if operator.schema.returns_scalar:
        return [call.args[-1]]
    return [index for name in result_names(operator) for index in tensor_indices(spec, named[name])]


def tensor_indices(spec: MethodSpec, index: int) -> list[int]:
    """The tensors that a value is or lists."""
    value = spec.values[index]
    items = value.items if isinstance(value, TensorList | OptionalTensorList) else (index,)
    return [item for item in items if item >= 0 and isinstance(spec.values[item], TensorSpec)]


def input_tensors(prepared: Prepared) -> list[Tensor]:
    arguments = prepared.context.arguments
    return tensors_in(arguments[p.name] for p in prepared.operator.schema.parameters if not p.is_output)


def array_of(value: Any) -> Array:
    return value.view.array() if isinstance(value, Tensor) else np.asarray(value)


def dim_order_of(value: Any) -> Shape:
    return value.dim_order if isinstance(value, Tensor) else ()


def flat_outputs(outputs: list[Any]) -> list[Any]:
    return [item for value in outputs for item in (value if isinstance(value, list) else (value,))]


def ones_for(spec: MethodSpec) -> list[Any]:
    """The inputs that the stock runners use."""
    values = [spec.values[index] for index in spec.inputs]
    return [np.ones(value.shape, value.dtype) if isinstance(value, TensorSpec) else value for value in values]
