"""Infers the types and shapes that a sequence leaves out, by preparing each instruction once in written order.

Data and loop counters are not known yet. Each is tried as 1 and as 0, and an inferred shape must hold for both.
"""

from typing import Any

import numpy as np

from dspsim import limits
from dspsim.errors import Error, invalid
from dspsim.kernels.operand import Operand, Storage
from dspsim.ops.table import OperatorTable
from dspsim.program.dtypes import Array
from dspsim.program.records import BoolList, DoubleList, Dynamism, Move, OperatorCall, ReferenceList, members
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect
from dspsim.sequence.fields import place
from dspsim.sequence.instructions import Statement
from dspsim.sequence.tensors import Declaration
from dspsim.sequence.values import ValueTable
from dspsim.targets.operators import operators_for
from dspsim.targets.target import LATEST, TARGETS


def infer(table: ValueTable, statements: list[Statement], operators: OperatorTable) -> None:
    """Completes the declarations, and checks each instruction that has a result for dspsim to place.

    An instruction that is written out in full is left to the runtime, so that it can be one that kernels refuse.
    """
    written = {index for statement in statements for index in statement.written}
    if not any(_is_open(table.values[index]) for index in written):
        return
    inference = _Inference(table, operators, written)
    for statement in statements:
        with place(statement.place):
            if isinstance(statement.instruction, Move):
                inference.move(*statement.instruction)
            elif statement.arguments is not None:
                inference.call(statement)


def _is_open(value: Any) -> bool:
    """Whether it is a tensor whose type, shape or offset the sequence leaves to dspsim."""
    return isinstance(value, Declaration) and (value.needs_offset or not value.complete)


class _Inference:
    def __init__(self, table: ValueTable, operators: OperatorTable, written: set[int]) -> None:
        self._table = table
        self._operators = operators
        self._live: dict[int, Any] = {}
        # Each number that an instruction writes, under the guesses 0 and 1.
        numbers = {
            index: type(table.values[index]) for index in written if isinstance(table.values[index], int | float)
        }
        self._numbers: dict[int, tuple[Any, Any]] = {index: (kind(0), kind(1)) for index, kind in numbers.items()}
        self._guess = 1
        self._guessed = False  # whether the present instruction has used the guess

    def move(self, source: int, destination: int) -> None:
        if destination in self._numbers:
            return  # a number that is moved stays a guess
        value = self._live[destination] = self._value(source)
        declared = self._table.values[destination]
        if isinstance(declared, Declaration) and not declared.complete:
            if not isinstance(value, Tensor):
                raise invalid(f"{self._name(destination)} is a tensor, but the value that is moved there is not")
            _complete(declared, value, bool(value.dynamism))

    def call(self, statement: Statement) -> None:
        assert isinstance(statement.instruction, OperatorCall) and statement.arguments is not None
        values, self._guessed = self._table.values, False
        results = [index for index in statement.written if isinstance(values[index], Declaration)]
        if not results:
            return self._compute_number(statement)
        checked = any(_is_open(values[index]) for index in results)
        if statement.effect is Effect.VIEW and values[results[0]].offset is None:
            values[results[0]].planned = False  # it takes the memory of its base
        if unknown := [index for index in dict.fromkeys(results) if not values[index].complete]:
            used = [index for arg in statement.arguments.values() for index in members(values, arg)]
            read = [index for index in used if index not in statement.written]
            varies = any(index in self._numbers or getattr(self._value(index), "dynamism", 0) for index in read)
            for index, tensor in zip(unknown, self._natural_results(statement, unknown), strict=True):
                _complete(values[index], tensor, varies)
                del self._live[index]
        try:
            self._prepare(statement, 1)
        except Error:
            if checked and not self._guessed:
                raise
        if self._guessed:  # later instructions must see the declared bound, not the shape that the guess gave
            for index in results:
                self._live.pop(index, None)

    def _compute_number(self, statement: Statement) -> None:
        """Notes a scalar result under both guesses."""
        found = {}
        for guess in (0, 1):
            try:
                found[guess] = self._prepare(statement, guess)
            except Error:
                if not self._guessed:
                    raise
        if len(found) == 2 and statement.written:
            index, values = statement.written[-1], self._table.values
            self._numbers[index] = found[0][0], found[1][0]
            if type(values[index]) is int and not values[index]:  # an undeclared result is 0 until its type is known
                values[index] = type(found[0][0])()

    def _natural_results(self, statement: Statement, unknown: list[int]) -> list[Tensor]:
        """The tensors that the operator would make for these results, if their shapes do not depend on the guess."""
        found, errors = [], []
        for guess in (1, 0):
            tensors = [Tensor.undeclared() for _ in unknown]
            self._live.update(zip(unknown, tensors, strict=True))
            try:
                self._prepare(statement, guess)
                found.append(tensors)
            except Error as error:
                errors.append(error)
            if not self._guessed:
                break
        if not found:
            raise errors[0]
        for index, first, last in zip(unknown, found[0], found[-1], strict=True):
            if not first.declared or first.shape != last.shape:
                example = f'{{"dtype": "{first.dtype.name}", "shape": [...], "dynamism": "bounded"}}'
                cause = f'the shape of {self._name(index)} cannot be inferred; declare it under "values" as {example}'
                raise invalid(cause)
        return found[0]

    def _prepare(self, statement: Statement, guess: int) -> list[Any]:
        """A sequence belongs to no target, so any that accepts the arguments will do. Returns the outputs."""
        assert isinstance(statement.instruction, OperatorCall) and statement.arguments is not None
        self._guess = guess
        given = {name: self._value(index) for name, index in statement.arguments.items()}
        errors = []
        for target in (*TARGETS.values(), LATEST):
            operator = operators_for(target, self._operators)[statement.instruction.operator].as_stand_in
            try:
                return operator.prepare(KernelRuntimeContext(target, operator.label, 0, self._read), given)
            except Error as error:
                errors.append(error)
        raise errors[0]

    def _read(self, operand: Operand) -> Array:
        if operand.constant:
            return operand.array()
        self._guessed = True
        return np.full(operand.shape, self._guess, operand.dtype)

    def _value(self, index: int) -> Any:
        if index in self._numbers:
            self._guessed |= self._numbers[index][0] != self._numbers[index][1]
            return self._numbers[index][self._guess]
        if index in self._live:
            return self._live[index]
        value = self._table.values[index]
        if isinstance(value, ReferenceList):
            return [None if item < 0 else self._value(item) for item in value.items]
        if isinstance(value, DoubleList | BoolList):
            return list(value.values)
        if not isinstance(value, Declaration):
            return value
        if not value.complete:
            raise invalid(f'{self._name(index)} needs a "dtype" and a "shape"')
        spec = value.spec()
        limits.ARENA_BYTES.check(spec.nbytes, self._name(index))
        if spec.data is not None and not value.planned:
            storage = Storage(spec.nbytes, spec.data, constant=True)
            storage.following = spec.following
        else:
            storage = Storage.allocated(spec.nbytes)
        tensor = self._live[index] = Tensor(spec, storage)
        return tensor

    def _name(self, index: int) -> str:
        return repr(self._table.names[index]) if index in self._table.names else "the result"


def _complete(declared: Declaration, natural: Tensor, varies: bool) -> None:
    declared.dtype = natural.dtype if declared.dtype is None else declared.dtype
    declared.shape = natural.shape if declared.shape is None else declared.shape
    if declared.dim_order is None and len(declared.shape) == natural.rank:
        declared.dim_order = natural.dim_order
    if declared.dynamism is None and varies:
        declared.dynamism = Dynamism.DYNAMIC_BOUND
