"""Operators that `verify` does not compute, and need not know: their results come from the evidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from dspsim.analysis.comparison.differences import Observation
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.subject import Subject
from dspsim.api.executable import Executable
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.ops.table import OperatorTable
from dspsim.program.records import OperatorCall
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.machine import Prepared
from dspsim.runtime.operator import Operator, tensors_in
from dspsim.runtime.tensor import Tensor, resize_tensor
from dspsim.runtime.values import flattened

Opaque = str | Iterable[str]  # as a user gives it: one operator's name, or several
Item = TypeVar("Item")


class OpaqueOperator(Operator):
    """It takes any arguments and calls no kernel. Its results are what the instruction returns, its last argument."""

    def name_arguments(self, args: Sequence[Item]) -> dict[str, Item]:
        if not args:
            raise Error(ErrorCode.InvalidProgram, "expected arguments, found none")
        return {"out": args[-1]}

    def prepare(self, ctx: KernelRuntimeContext, given: Mapping[str, Any]) -> list[Any]:
        results = tensors_in([given["out"]])
        ctx.check(results, "an opaque operator must return tensors")
        if any(result.raw.constant for result in results):
            ctx.fail("its output is a constant", ErrorCode.InvalidProgram)
        ctx.operator, ctx.arguments = self.name, {"out": results}
        return results


def _schema(ctx: KernelRuntimeContext, *, out: list[Tensor]) -> None:
    """Gives an opaque operator its schema, and is never called."""


def with_opaque(subject: Subject, opaque: Opaque) -> Subject:
    """The same method, with the named operators replaced."""
    names = list(opaque) if isinstance(opaque, Iterable) and not isinstance(opaque, str | bytes) else [opaque]
    if not names:
        return subject
    executable = subject.executable
    called = {call.operator for call in subject.spec.instructions if isinstance(call, OperatorCall)}
    for name in names:
        if not isinstance(name, str):
            raise invalid(f"opaque must be the name of an operator, or a list of them; found {type(name).__name__}")
        if name not in called:
            from difflib import get_close_matches

            nearest = "".join(f"; the nearest is {near!r}" for near in get_close_matches(name[:200], called, 1, 0))
            raise invalid(f"cannot make {name[:200]!r} opaque: the method calls no such operator{nearest}")
        if name in executable.operators and executable.operators[name].primitive:
            raise invalid(f"cannot make {name} opaque: it is part of the runtime, which logs none of its results")
    replacements = [OpaqueOperator(str(name), _schema) for name in names]
    operators = OperatorTable([*executable.operators.added.values(), *replacements])
    return subject._replace(executable=Executable(executable.spec, operators, executable.files))


def is_opaque(prepared: Prepared) -> bool:
    return isinstance(prepared.operator, OpaqueOperator)


def take_results(interpreter: Interpreter, prepared: Prepared, evidence: Evidence, run: Run, execution: int) -> bool:
    """Puts the evidence's values in the results' places. False if it lacks any; those become zeros."""
    outputs, complete = flattened(interpreter.outputs()), True
    for index, result in enumerate(prepared.outputs):
        as_outputs = (run.output(place) for place, output in enumerate(outputs) if output is result)
        known: list[Observation | None] = [run.result(prepared.instruction, index, execution), *as_outputs]
        if (values := next((item for item in known if isinstance(item, np.ndarray)), None)) is None:
            result.view.array()[...], complete = 0, False
            continue
        if result.dynamism:  # on the device, the kernel chose the shape
            try:
                resize_tensor(result, values.shape)
            except Error as error:
                raise evidence.foreign(f"at {prepared.site}, {error.message}") from None
        evidence.check_fits(result.view.array(), values, str(prepared.site))
        np.copyto(result.view.array(), values)
    return complete
