"""Prepares every instruction of a method once, on both sides of each branch, without any inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dspsim.errors import DefectError, Error, Site
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.program.records import JumpFalse, Move, OperatorCall, TensorSpec, members
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.machine import DataNeededError, Machine, Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.walk import run_prepared


class Visit(NamedTuple):
    """One operator call. `prepared` is None if the operator is unknown, refuses the call, or needs the inputs."""

    site: Site
    prepared: Prepared | None = None
    defect: DefectError | None = None  # the target's, for which the stand-in was tried
    refusal: Error | None = None


class Sweep:
    """Dynamic tensors have their largest shapes. Only instructions that depend on constants alone are run."""

    def __init__(self, machine: Machine) -> None:
        self.skipped: list[int] = []  # instructions whose arguments are known only with inputs
        self._machine = machine
        self._known = LastWriters[bool]()
        self._unsure: set[int] = set()  # results of unprepared instructions whose shape, place or value may vary
        self._results: list[tuple[int, list[int]]] = []  # of the instructions that no loop has been found around yet

    def is_known(self, operand: Operand) -> bool:
        """Whether its values are there now, and the same in every run."""
        pieces = self._known.read(operand.storage, operand.offset, operand.end)
        return operand.constant or all(known for _, _, known in pieces)

    def __iter__(self) -> Iterator[Visit]:
        machine, spec = self._machine, self._machine.spec
        machine.rewind([None] * len(spec.inputs))
        for position, instruction in enumerate(spec.instructions):
            machine.position = position
            if isinstance(instruction, Move):
                machine.step(self._read)
                self._results.append((position, [instruction.destination]))
                if instruction.source in self._unsure:
                    self._unsure.add(instruction.destination)
            elif isinstance(instruction, OperatorCall):
                visit = self._visit(spec.site(position), instruction)
                yield visit
                self._record_results(position, visit.prepared, instruction)
            elif isinstance(instruction, JumpFalse):
                # A loop was visited for one iteration, which does not show what it leaves after the last.
                while self._results and self._results[-1][0] >= instruction.destination:
                    self._forget(self._results.pop()[1])

    def _visit(self, site: Site, call: OperatorCall) -> Visit:
        machine, prepared, refusal = self._machine, None, None
        if call.operator not in machine.operators:
            return Visit(site)
        try:
            if any(member in self._unsure for index in call.args for member in members(machine.spec.values, index)):
                raise DataNeededError
            prepared = machine.step(self._read)
            if prepared and self._has_known_inputs(prepared):
                run_prepared(machine, prepared)
        except DataNeededError:
            self.skipped.append(site.instruction)
        except Error as error:
            prepared, refusal = None, error
        return Visit(site, prepared, machine.defects.get(site.instruction), refusal)

    def _record_results(self, position: int, prepared: Prepared | None, call: OperatorCall) -> None:
        spec = self._machine.spec
        if prepared is None:  # whatever the operator, an instruction's last argument is its result
            self._forget(members(spec.values, call.args[-1]) if call.args else [])
            return
        self._results.append((position, prepared.operator.result_indices(spec, call)))
        self._mark(prepared.outputs if prepared.context.calls else [], self._has_known_inputs(prepared))

    def _forget(self, indices: Sequence[int]) -> None:
        self._mark([self._machine.value(index) for index in indices], known=False)
        self._unsure.update(index for index in indices if not _is_fixed(self._machine.spec.values[index]))

    def _mark(self, results: Sequence[object], known: bool) -> None:
        for tensor in results:
            if isinstance(tensor, Tensor):
                self._known.write(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes, known)

    def _has_known_inputs(self, prepared: Prepared) -> bool:
        return all(self.is_known(tensor.raw) for tensor in prepared.inputs)

    def _read(self, operand: Operand) -> Array:
        if not self.is_known(operand):
            raise DataNeededError(operand)
        return operand.array()


def _is_fixed(value: object) -> bool:
    return isinstance(value, TensorSpec) and not value.dynamism and value.placement is not None
