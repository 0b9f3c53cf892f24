"""Instructions that compute a number. They steer loops, so each has a short way past the preparing of a call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dspsim import limits
from dspsim.errors import Error
from dspsim.program.records import JumpFalse, Move, OperatorCall
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.machine import Machine
from dspsim.runtime.schema import Scalar
from dspsim.runtime.traits import Family

Formula = Callable[[list[Any]], Scalar | None]  # takes the value table
_FIRST_LOOK = 2048  # instructions


def formula_of(machine: Machine, call: OperatorCall, values: list[Any]) -> Formula | None:
    """The call as a function of the value table, if its operator only computes a number and accepts these values.

    The function gives None where the call must be prepared after all: if it fails, or an argument's type has changed.
    """
    operator = machine.operators[call.operator]
    parameters, indices = operator.schema.parameters, call.args[:-1]
    is_plain = operator.traits.family is Family.SCALAR and operator.schema.returns_scalar and not operator.override
    if not is_plain or len(indices) != len(parameters):
        return None
    try:
        if any(p.accept(values[index]) is not values[index] for p, index in zip(parameters, indices, strict=True)):
            return None
    except Error:
        return None
    context = KernelRuntimeContext(machine.target, operator.label)
    function, types = partial(operator.function, context, **operator.fixed), [type(values[i]) for i in indices]

    def formula(values: list[Any]) -> Scalar | None:
        arguments = [values[index] for index in indices]
        try:
            return function(*arguments) if list(map(type, arguments)) == types else None
        except Error:
            return None

    return formula


class Watchdog:
    """Holds one call to the limit of executed instructions. Its driver calls `check` once it has executed `due`.

    A loop that numbers alone steer need not run to reach the limit, so from time to time it counts ahead.
    """

    def __init__(self, method: str) -> None:
        self._method, self._limit = method, limits.EXECUTED.value
        self.due = min(_FIRST_LOOK, self._limit + 1)

    def check(self, executed: int, ahead: int = 0) -> None:
        """At least `ahead` more instructions are certain to follow."""
        total = min(executed + ahead, self._limit + 1)
        limits.EXECUTED.check(total, f"method {self._method!r} may be in an endless loop")
        self.due = min(2 * total, self._limit + 1)

    def count_ahead(self, machine: Machine, executed: int) -> int:
        """The instructions from the machine's place to the end, the limit, or the first jump that a tensor decides."""
        instructions, position, formulas = machine.spec.instructions, machine.position, dict[int, Formula | None]()
        values = [value if isinstance(value, int | float) else None for value in machine.values]  # None is unknown
        most = max(self._limit + 1 - executed, 0)
        with np.errstate(all="ignore"):
            for count in range(most):
                if position >= len(instructions):
                    return count
                instruction = instructions[position]
                position += 1
                if type(instruction) is OperatorCall:
                    if position not in formulas:
                        formulas[position] = _foreseeing(machine, instruction, values)
                    if formula := formulas[position]:
                        values[instruction.args[-1]] = formula(values)
                elif type(instruction) is JumpFalse:
                    if type(condition := values[instruction.condition]) is not bool:
                        return count
                    position = position if condition else instruction.destination
                elif type(instruction) is Move:
                    values[instruction.destination] = values[instruction.source]
        return most


def _foreseeing(machine: Machine, call: OperatorCall, values: list[Any]) -> Formula | None:
    """None if the call assigns no number."""
    if not call.args or not machine.operators[call.operator].schema.returns_scalar:
        return None
    return formula_of(machine, call, values) or (lambda _: None)
