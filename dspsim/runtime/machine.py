"""Steps through a method's instructions on its value table: sizes tensors, follows jumps, and collects kernel calls."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from dspsim.errors import DefectError, Error, ErrorCode, Site
from dspsim.kernels.operand import Operand, Storage
from dspsim.program.dtypes import BOOL, UINT8, Array
from dspsim.program.records import (
    BoolList,
    DoubleList,
    Free,
    IntList,
    JumpFalse,
    MethodSpec,
    Move,
    OperatorCall,
    OptionalTensorList,
    Shape,
    TensorList,
)
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.memory import Memory
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.state import lasting_variables
from dspsim.runtime.stepping.variables import pack_variables, unpack_variables
from dspsim.runtime.tensor import Tensor
from dspsim.targets.target import Label, Target

ReadOperand = Callable[[Operand], Array]
TensorState = tuple[Shape, Storage | None, int]
Changes = dict[int | Tensor, Any]  # a new value for an index, or a new TensorState for a tensor


class DataNeededError(Exception):
    """A `ReadOperand` raises it if it does not have the values. The machine then stays at the instruction."""

    def __init__(self, operand: Operand | None = None) -> None:
        self.operand = operand


class StandIn(NamedTuple):
    """The kernels that run where the target's own have a known defect."""

    target: Target
    operators: Mapping[str, Operator]
    allowed: frozenset[str] = frozenset()  # the rules that the user has chosen to go past
    past_all: bool = True  # if not, any other defect is still an error


class Prepared(NamedTuple):
    """A kernel instruction that is ready to run. Its tensors are live, so later instructions may change them."""

    site: Site
    operator: Operator
    given: dict[str, Any]  # the program's arguments by name, as `Operator.prepare` takes them
    context: KernelRuntimeContext  # holds the accepted arguments, the kernel calls, the label and the oddities
    outputs: list[Any]  # tensors, or one scalar
    defect: DefectError | None = None  # the target's, if `operator` stands in for it

    @property
    def instruction(self) -> int:
        return self.site.instruction

    @property
    def inputs(self) -> list[Tensor]:
        arguments = self.context.arguments
        return tensors_in(arguments[p.name] for p in self.operator.schema.parameters if not p.is_output)


class Machine:
    """Without a `stand_in`, a known defect of the target is an error."""

    def __init__(
        self,
        spec: MethodSpec,
        memory: Memory,
        operators: Mapping[str, Operator],
        target: Target,
        stand_in: StandIn | None = None,
    ) -> None:
        self.spec = spec
        self.memory = memory
        self.operators = operators
        self.target = target
        self.position = 0
        self.executed = 0  # instructions of any kind since the last rewind
        self.defects: dict[int, DefectError] = {}  # by instruction: all that the stand-in has been called for
        self._stand_in = stand_in
        self.changes: Changes = {}  # since the caller last took them
        self._initial_values: list[Any] = [memory.tensors.get(index, value) for index, value in enumerate(spec.values)]
        self._initial_states = {tensor: _state(tensor) for tensor in memory.tensors.values()}
        self.values: list[Any] = list(self._initial_values)  # a list among them holds indices: see `value`

    @property
    def finished(self) -> bool:
        return self.position >= len(self.spec.instructions)

    def rewind(self, input_shapes: Sequence[Shape | None]) -> None:
        """Back to the first instruction. The shapes have been checked, and are None for scalar inputs."""
        self.position = self.executed = 0
        self.changes = {}
        self.values = list(self._initial_values)
        for index, value in unpack_variables(self.memory.variables, self._initial_values, self.spec.inputs).items():
            self.values[index] = value
        for tensor, state in self._initial_states.items():
            tensor.shape, tensor.storage, tensor.offset = state
        for index, shape in zip(self.spec.inputs, input_shapes, strict=True):
            if shape is not None:
                self.values[index].shape = shape

    def variables(self) -> bytes:
        """What a call that ends here leaves for the next. Whoever drives the machine stores it in the memory."""
        return pack_variables(self._lasting_variables, self.values, self._initial_values)

    @cached_property
    def _lasting_variables(self) -> list[int]:
        return lasting_variables(self.spec, self.operators)

    def replay(self, changes: Changes) -> None:
        for key, value in changes.items():
            if isinstance(key, Tensor):
                key.shape, key.storage, key.offset = value
            else:
                self.values[key] = value

    def value(self, index: int) -> Any:
        """A tensor, a scalar, or a list of what the list refers to now."""
        value = self.values[index]
        if not isinstance(value, tuple):
            return value
        if isinstance(value, DoubleList | BoolList):
            return list(value.values)
        assert isinstance(value, IntList | TensorList | OptionalTensorList)
        return [None if item < 0 else self.values[item] for item in value.items]

    def planned_bytes(self, index: int) -> Operand | None:
        """All the memory that was set aside for a tensor, whatever its shape is now. A view has none."""
        tensor = self._initial_values[index]
        _, storage, offset = self._initial_states[tensor]
        if storage is None:
            return None
        return Operand.dense(storage, offset, UINT8, (tensor.capacity * tensor.dtype.itemsize,))

    def outputs(self) -> list[Any]:
        outputs = [self.value(index) for index in self.spec.outputs]
        if any(isinstance(item, tuple) for output in outputs if isinstance(output, list) for item in output):
            raise Error(ErrorCode.InvalidProgram, "an output is a list that holds a list")
        return outputs

    def step(self, reader: ReadOperand) -> Prepared | None:
        """Takes one instruction, or stays at it if `reader` or a check raises. Runs no kernel."""
        instruction, following = self.spec.instructions[self.position], self.position + 1
        prepared = None
        try:
            if isinstance(instruction, OperatorCall):
                prepared = self._prepare(instruction, reader)
            elif isinstance(instruction, JumpFalse):
                if not _is_true(self.values[instruction.condition], reader):
                    following = instruction.destination
            elif isinstance(instruction, Move):
                self._assign(instruction.destination, self.values[instruction.source])
            elif isinstance(instruction, Free):
                self._free(self.values[instruction.value])
        except Error as error:
            raise error.at(self.spec.site(self.position)) from None
        self.position = following
        self.executed += 1
        return prepared

    def _prepare(self, call: OperatorCall, reader: ReadOperand) -> Prepared:
        operator = self.operators[call.operator]
        try:
            return self._prepare_on(self.target, operator, call, reader)
        except DefectError as error:
            defect = self._decisive_defect(error, call, reader)
        if self._stand_in is None or not (self._stand_in.past_all or defect.rule in self._stand_in.allowed):
            advice = f"To go past it on the generic kernel: --allow {defect.rule}"
            raise DefectError(defect.code, f"{defect.message}. {advice}", defect.rule)
        self.defects[self.position] = defect.at(self.spec.site(self.position))
        operator = self._stand_in.operators[call.operator].as_stand_in
        prepared = self._prepare_on(self._stand_in.target, operator, call, reader)
        if prepared.context.label == Label.RECORDED:  # the recordings are of the stand-in, not of this target
            prepared.context.label = Label.MODELLED
        return prepared._replace(defect=defect)

    def _decisive_defect(self, first: DefectError, call: OperatorCall, reader: ReadOperand) -> DefectError:
        """A call may meet several defects, and one that is allowed must not hide one that is not."""
        defect, passed = first, list[str]()
        while self._stand_in and defect.rule in self._stand_in.allowed:
            passed.append(defect.rule)
            try:
                self._prepare_on(self.target, self.operators[call.operator], call, reader, passed)
            except DefectError as error:
                defect = error
                continue
            except Error:
                pass  # whether the arguments are valid is for the stand-in to say
            return first
        return defect

    def _prepare_on(
        self, target: Target, operator: Operator, call: OperatorCall, reader: ReadOperand, passed: Sequence[str] = ()
    ) -> Prepared:
        operator = operator.form_for(call.args)
        given = {name: self.value(index) for name, index in operator.name_arguments(call.args).items()}
        before = [(tensor, _state(tensor)) for tensor in tensors_in(given.values())]
        context = KernelRuntimeContext(target, operator.label, self.position, reader)
        context.passed_defects = passed
        try:
            outputs = operator.prepare(context, given)
        finally:
            self.changes.update((tensor, _state(tensor)) for tensor, state in before if _state(tensor) != state)
        if operator.schema.returns_scalar:
            self._assign(call.args[-1], outputs[0])
        return Prepared(self.spec.site(self.position), operator, given, context, outputs)

    def _assign(self, index: int, value: Any) -> None:
        old = self.values[index]
        if old is not value and not (type(old) is type(value) is int and old == value):
            self.values[index] = self.changes[index] = value

    def _free(self, tensor: Any) -> None:
        if not isinstance(tensor, Tensor):
            raise Error(ErrorCode.InvalidType, "the value to free is not a tensor")
        if tensor.storage is not None:
            tensor.storage = None
            self.changes[tensor] = _state(tensor)


def _state(tensor: Tensor) -> TensorState:
    return tensor.shape, tensor.storage, tensor.offset


def _is_true(condition: Any, reader: ReadOperand) -> bool:
    if isinstance(condition, bool):
        return condition
    if isinstance(condition, Tensor) and condition.dtype == BOOL:
        return bool(reader(condition.raw).all())
    raise Error(ErrorCode.InvalidProgram, "the condition must be a bool or a bool tensor")
