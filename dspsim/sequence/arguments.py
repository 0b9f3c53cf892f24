"""Operators and their arguments as a person names them, in an op sequence or in `dspsim.call`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dspsim import limits
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.dtypes import FLOAT32, FLOAT64, SCALAR_TYPE_CODES, Array, fits_int64
from dspsim.runtime.inputs import converted
from dspsim.runtime.operator import Operator
from dspsim.runtime.schema import REQUIRED, Parameter
from dspsim.runtime.tensor import Tensor

_C_TYPES = {"float": "float32", "double": "float64", "half": "float16", "short": "int16", "int": "int32"}


def suggestion(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    from difflib import get_close_matches

    names = list(known)
    meant = _C_TYPES.get(str(name), "")
    if nearest := [meant] if meant in names else get_close_matches(str(name)[:200], names[:5000], n=1):
        return f"; did you mean {nearest[0]!r}?"
    return f"; expected one of {', '.join(names)}" if 0 < len(names) <= 20 else ""


def operator_named(name: Any, operators: Mapping[str, Operator]) -> Operator:
    """`operators` are the built-in ones, as some target runs them."""
    if isinstance(name, str) and name in operators:
        return operators[name]
    raise unknown_operator(name, BUILT_IN)


def unknown_operator(name: Any, table: OperatorTable) -> Error:
    if not isinstance(name, str):
        return invalid(f"an operator is named by a string such as 'aten::bmm.out', found {repr(name)[:80]}")
    stem = name.rpartition("::")[2].partition(".")[0]
    overloads = [known for known in table if known.rpartition("::")[2].partition(".")[0] == stem]
    cause = f"did you mean {' or '.join(map(repr, overloads))}?" if overloads else table.why_missing(name)
    return Error(ErrorCode.OperatorMissing, f"unknown operator {name[:200]!r}: {cause}")


def bound_arguments(operator: Operator, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """By name, in the schema's order. Only outputs and arguments with a default may be absent."""
    parameters = operator.schema.parameters
    names = [parameter.name for parameter in parameters]
    usage = f"the schema is {operator.name}{operator.schema}"
    if len(positional) > len(names):
        raise invalid(f"found {len(positional)} arguments; {usage}")
    given = dict(zip(names, positional, strict=False))
    for name, value in named.items():
        if name not in names:
            raise invalid(f"unknown argument {name!r}{suggestion(name, names)}")
        if name in given:
            raise invalid(f"the argument {name!r} is given twice")
        given[name] = value
    given = {p.name: None for p in parameters if p.optional and p.default is REQUIRED} | given
    if missing := [p.name for p in parameters if p.name not in given and p.default is REQUIRED and not p.is_output]:
        noun = "arguments" if len(missing) > 1 else "argument"
        raise invalid(f"missing {noun} {', '.join(map(repr, missing))}; {usage}")
    return {name: given[name] for name in names if name in given}


def plain_argument(parameter: Parameter, value: Any) -> Any:
    """An argument that is no tensor, as a program would hold it. `Parameter.accept` refuses what does not fit."""
    if value is None:
        return None
    if parameter.kind == "ScalarType" and not isinstance(value, int):
        name = np.dtype(value).name if isinstance(value, np.dtype | type) else value
        if not isinstance(name, str) or name not in SCALAR_TYPE_CODES:
            raise invalid(f"{parameter.name}: unknown type {repr(name)[:80]}{suggestion(name, SCALAR_TYPE_CODES)}")
        return SCALAR_TYPE_CODES[name]
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if parameter.kind.endswith("[]"):
        items = value if isinstance(value, list | tuple) else [value]
        return [_number(parameter, item) for item in items]
    return _number(parameter, value)


def _number(parameter: Parameter, value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if parameter.kind.startswith("int") and isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and not fits_int64(value):
        raise invalid(f"{parameter.name} does not fit in 64 bits")
    return float(value) if parameter.kind.startswith("float") and type(value) is int else value


def literal_tensor(parameter: Parameter, value: Any) -> Array:
    """An array keeps its type. Python's numbers take the type that the operator reads, or else PyTorch's default."""
    try:
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic) and not hasattr(value, "dtype"):
            if parameter.element_type is not None:
                return np.atleast_1d(converted(array, parameter.element_type))
            if array.dtype == FLOAT64:
                return converted(array, FLOAT32)
    except (ValueError, TypeError, RuntimeError, Error) as error:
        raise invalid(f"{parameter.name} must be a tensor: {error}") from None
    if array.dtype.name not in SCALAR_TYPE_CODES:
        raise invalid(f"{parameter.name} must be a tensor of a type that ExecuTorch has, found {repr(value)[:80]}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def list_output_length(operator: Operator, given: Mapping[str, Any]) -> int:
    """How many tensors a splitting operator makes. Its own checks refuse the arguments that make no sense here."""
    source, *rest = [given.get(p.name, p.default) for p in operator.schema.parameters if not p.is_output]
    if isinstance(rest[0], list):  # the size of each part
        return len(rest[0])
    splits = len(rest) == 2  # into parts of one size; or else it unbinds, and has only a dimension
    size, dim = rest if splits else (1, rest[0])
    if not (isinstance(source, Tensor) and type(size) is type(dim) is int and -source.rank <= dim < source.rank):
        return 1
    count = -(-source.shape[dim] // max(size, 1))
    if splits:
        count = max(count, 1)  # an empty tensor is split into one empty part
    limits.VALUES.check(count, "its results")
    return count
