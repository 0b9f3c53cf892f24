"""Names the arguments of a compiled kernel call."""

from collections.abc import Sequence
from typing import NamedTuple

from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.dtypes import dtype_of_code
from dspsim.program.records import OperatorCall, TensorSpec, Value, members
from dspsim.runtime.schema import Parameter
from dspsim.sequence.values import LIST_KINDS
from dspsim.targets.target import Label

_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (TensorSpec,),
    "int": (int,),
    "float": (float,),
    "bool": (bool,),
    "str": (str,),
    "Scalar": (bool, int, float),
    "ScalarType": (int,),
    **{kind: (record,) for kind, record in LIST_KINDS.items()},
}


class NamedCall(NamedTuple):
    arguments: list[tuple[Parameter, int]]
    result: int | None  # of an operator that returns a number
    read: list[int]
    written: list[int]


def named_call(call: OperatorCall, values: Sequence[Value], operators: OperatorTable) -> NamedCall | None:
    """None if the named form would not read back as the same call, as with an unknown operator or an older schema.

    A user's new operator counts as unknown, so that a saved sequence does not depend on its function's signature.
    """
    operator = operators.get(call.operator)
    if operator is None or (operator.label == Label.USER and call.operator not in BUILT_IN):
        return None
    parameters, returns_scalar = operator.schema
    if len(call.args) != len(parameters) + (returns_scalar or not operator.primitive):
        return None
    arguments = list(zip(parameters, call.args, strict=False))
    if not all(_fits(parameter, values[index]) for parameter, index in arguments):
        return None
    written = [index for parameter, index in arguments if parameter.is_result]
    read = [index for parameter, index in arguments if not parameter.is_result]
    for value in (values[member] for index in written for member in members(values, index)):
        if isinstance(value, TensorSpec) and value.placement is None and (value.data is not None or value.external):
            return None  # it writes to a constant, which the named form refuses
    if returns_scalar:
        result = call.args[-1]
        return None if isinstance(values[result], tuple) else NamedCall(arguments, result, read, [*written, result])
    return NamedCall(arguments, None, read, written)


def _fits(parameter: Parameter, value: Value) -> bool:
    if value is None:
        return parameter.optional
    if parameter.kind == "ScalarType" and type(value) is int:
        return dtype_of_code(value) is not None
    return type(value) in _TYPES[parameter.kind]
