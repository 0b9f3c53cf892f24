"""Prepares every instruction of a method once, on both sides of each branch, without any inputs."""

from collections.abc import Iterator
from typing import NamedTuple

from dspsim.analysis.machines import TolerantMachine, input_tensors
from dspsim.errors import Error
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.program.records import Move, OperatorCall, TensorSpec
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.walk import run_prepared


class _DependsOnDataError(Exception):
    pass


class Visit(NamedTuple):
    instruction: int
    operator: str
    prepared: Prepared | None  # None if it is unknown or refused
    errors: list[Error]  # a defect of the target, a refusal, or both


class Sweep:
    """Dynamic tensors have their largest shapes. Only instructions that depend on constants alone are run."""

    def __init__(self, machine: TolerantMachine) -> None:
        self.machine = machine
        self.skipped: list[int] = []  # instructions whose arguments are known only with inputs
        self._known = LastWriters[bool]()
        self._unsure: set[int] = set()  # values whose shape, place or number is such an instruction's to give

    def is_known(self, operand: Operand) -> bool:
        pieces = self._known.read(operand.storage, operand.offset, operand.end)
        return operand.constant or all(known for _, _, known in pieces)

    def __iter__(self) -> Iterator[Visit]:
        machine, spec = self.machine, self.machine.spec
        machine.rewind([None] * len(spec.inputs))
        for position, instruction in enumerate(spec.instructions):
            machine.position = position
            if isinstance(instruction, Move):
                machine.step(self._read)
                self._unsure.update([instruction.destination] * (instruction.source in self._unsure))
            elif isinstance(instruction, OperatorCall):
                visit = self._visit(position, instruction)
                yield visit
                self._finish(visit, instruction)

    def _visit(self, position: int, call: OperatorCall) -> Visit:
        prepared = None
        errors: list[Error] = []
        if call.operator in self.machine.operators:
            try:
                if self._unsure and not self._unsure.isdisjoint(self._values(call)):
                    raise _DependsOnDataError
                self.machine.defect = None
                try:
                    prepared = self.machine.step(self._read)
                finally:
                    errors += [self.machine.defect] if self.machine.defect else []
                if prepared and all(self.is_known(tensor.raw) for tensor in input_tensors(prepared)):
                    run_prepared(self.machine, prepared)
            except _DependsOnDataError:
                self.skipped.append(position)
            except Error as error:
                prepared, errors = None, [*errors, error]
        return Visit(position, call.operator, prepared, errors)

    def _finish(self, visit: Visit, call: OperatorCall) -> None:
        machine, prepared = self.machine, visit.prepared
        if prepared is not None:
            known = all(self.is_known(tensor.raw) for tensor in input_tensors(prepared))
            results = prepared.outputs if prepared.context.calls else []
        else:
            known, last = False, [value for index in call.args[-1:] for value in self._members(index)]
            results = [machine.value(index) for index in last]
            self._unsure.update(index for index in last if not _is_fixed(machine.spec.values[index]))
        for tensor in results:
            if isinstance(tensor, Tensor):
                self._known.write(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes, known)

    def _read(self, operand: Operand) -> Array:
        if not self.is_known(operand):
            raise _DependsOnDataError
        return operand.array()

    def _members(self, index: int) -> list[int]:
        items: tuple[int, ...] = getattr(self.machine.spec.values[index], "items", (index,))
        return [item for item in items if item >= 0]

    def _values(self, call: OperatorCall) -> list[int]:
        return [value for index in call.args for value in self._members(index)]


def _is_fixed(value: object) -> bool:
    return isinstance(value, TensorSpec) and not value.dynamism and value.placement is not None
