"""Reads a sequence's instructions. Labels stand between them and take no number."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dspsim import limits
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.ops.table import OperatorTable
from dspsim.program.records import Free, Instruction, JumpFalse, Move, OperatorCall, TensorList, members
from dspsim.runtime.operator import Operator
from dspsim.runtime.schema import ANY, Parameter
from dspsim.runtime.traits import Effect
from dspsim.sequence.arguments import bound_arguments, literal_tensor, plain_argument, suggestion, unknown_operator
from dspsim.sequence.fields import fields, place, shown, typed
from dspsim.sequence.tensors import Declaration
from dspsim.sequence.values import LIST_KINDS, ValueTable

_EXAMPLE = '{"op": "aten::bmm.out", "self": "x", "mat2": "w", "out": "y"}'
_MOST_FAULTS = 50
_CONTROL_KEYS = {"move": ("move", "to"), "jump": ("jump", "unless"), "free": ("free",)}


class Statement(NamedTuple):
    instruction: Instruction
    place: str  # the words that begin an error about it
    arguments: dict[str, int] | None = None  # of a call with named arguments
    written: tuple[int, ...] = ()
    effect: Effect | None = None  # of a call to a known operator


def read_instructions(entries: list[Any], table: ValueTable, operators: OperatorTable) -> list[Statement]:
    given: list[dict[str, Any]] = []
    labels: dict[str, int] = {}
    limits.INSTRUCTIONS.check(len(entries), "the sequence")
    for entry in entries:
        with place(f"instruction {len(given)}"):
            entry = fields(entry, _EXAMPLE)
            if "label" in entry:
                label = typed(entry, "label", str, "")
                if label in labels:
                    raise invalid(f"the label {shown(label)} is used twice")
                labels[label] = len(given)
                del entry["label"]
                if not entry:
                    continue
            given.append(entry)
    _check_operators(given, operators)
    for number, entry in enumerate(given):
        for name in _written_names(entry, operators):
            table.makers.setdefault(name, number)

    statements = []
    for number, entry in enumerate(given):
        words = f"instruction {number}" + (f" ({entry['op'][:200]})" if "op" in entry else "")
        operator = _operator_of(entry, operators)
        with place(words):
            if "op" not in entry:
                statement = _control(entry, table, labels)
            elif operator is None or _is_raw(entry):
                statement = _raw_call(entry, table)
            else:
                statement = _named_call(entry, operator, table)
        statements.append(statement._replace(place=words, effect=operator.traits.effect if operator else None))
    return statements


def _operator_of(entry: dict[str, Any], operators: OperatorTable) -> Operator | None:
    name = entry.get("op")
    return operators.get(name) if isinstance(name, str) else None


def _check_operators(given: list[dict[str, Any]], operators: OperatorTable) -> None:
    """Names every unknown operator at once. A call by "args" needs no schema, and is left to `load_method`."""
    faults: dict[str, str] = {}
    for number, entry in enumerate(given):
        if "op" not in entry or _operator_of(entry, operators) or (isinstance(entry["op"], str) and _is_raw(entry)):
            continue
        if (name := shown(entry["op"])) not in faults and len(faults) < _MOST_FAULTS:
            faults[name] = f"instruction {number}: {unknown_operator(entry['op'], operators).message}"
    if faults:
        raise Error(ErrorCode.OperatorMissing, "\n  ".join(faults.values()))


def _is_raw(entry: dict[str, Any]) -> bool:
    return isinstance(entry.get("args"), list)


def _written_names(entry: dict[str, Any], operators: OperatorTable) -> Iterator[str]:
    keys = ["to"] if "move" in entry else []
    if not _is_raw(entry) and (operator := _operator_of(entry, operators)):
        keys = ["out", operator.mutates or "out", *(p.name for p in operator.schema.parameters if p.is_output)]
    for value in map(entry.get, keys):
        yield from (name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str))


def _control(entry: dict[str, Any], table: ValueTable, labels: dict[str, int]) -> Statement:
    kind = next((kind for kind in _CONTROL_KEYS if kind in entry), None)
    if kind is None:
        raise invalid(f'expected one of the keys "op", "move", "jump", "free" and "label", as in {_EXAMPLE}')
    fields(entry, "", _CONTROL_KEYS[kind])
    if kind == "free":
        index = table.read(entry["free"], checked=False)
        if not isinstance(table.values[index], Declaration):
            raise invalid(f"{shown(entry['free'])} is not a tensor")
        return Statement(Free(index), "")
    if kind == "jump":
        label = typed(entry, "jump", str)
        if label not in labels:
            raise invalid(f"there is no label {shown(label)}{suggestion(label, labels)}")
        return Statement(JumpFalse(table.read(entry.get("unless", False)), labels[label]), "")
    source = table.read(entry["move"])
    value = table.values[source]
    with place('"to"'):
        destination = table.write(entry.get("to"), Declaration() if isinstance(value, Declaration) else value)
    return Statement(Move(source, destination), "", None, (destination,))


def _raw_call(entry: dict[str, Any], table: ValueTable) -> Statement:
    """Without a schema, any argument may be a result, so all count as made from here on."""
    args = [table.read(item, checked=False) for item in fields(entry, "", ("op", "args"))["args"]]
    table.made.update(index for arg in args for index in members(table.values, arg))
    return Statement(OperatorCall(entry["op"], tuple(args)), "")


def _named_call(entry: dict[str, Any], operator: Operator, table: ValueTable) -> Statement:
    named = {key: value for key, value in entry.items() if key != "op"}
    if isinstance(named.get("args"), dict):
        raise invalid(f'write the arguments beside "op", as in {_EXAMPLE}')
    scalar_name = named.pop("out", None) if operator.schema.returns_scalar else None
    given = bound_arguments(operator, (), named)
    outputs = [p for p in operator.schema.parameters if p.is_output]
    if (outputs and not any(p.name in given for p in outputs)) or (operator.schema.returns_scalar and not scalar_name):
        raise invalid(f'the result needs a name, as in "{outputs[0].name if outputs else "out"}": "y"')

    indices: dict[str, int] = {}
    written: list[int] = []
    # The inputs come first, so that none can read a name that only this call makes.
    for parameter in sorted(operator.schema.parameters, key=lambda p: p.is_result):
        with place(f"argument {parameter.name!r}"):
            if parameter.is_result:
                indices[parameter.name] = _output(parameter, given.get(parameter.name), table)
                written += members(table.values, indices[parameter.name])
            else:
                indices[parameter.name] = _input(parameter, given.get(parameter.name, parameter.default), table)
    args = [indices[parameter.name] for parameter in operator.schema.parameters]
    if operator.schema.returns_scalar:
        written.append(table.write(scalar_name, 0))
        if isinstance(table.values[written[-1]], Declaration | tuple):
            raise invalid(f"the result is a number, but {shown(scalar_name)} is not")
        args.append(written[-1])
    elif not operator.primitive:
        # A kernel call ends with its return value: the outputs, or else the tensor that it changes in place.
        returned = [p.name for p in outputs] or [operator.mutates or operator.schema.parameters[0].name]
        results = [indices[name] for name in returned]
        listed = TensorList(tuple(member for index in results for member in members(table.values, index)))
        args.append(results[0] if len(results) == 1 else table.add(listed))
    return Statement(OperatorCall(operator.name, tuple(args)), "", indices, tuple(written))


def _output(parameter: Parameter, name: Any, table: ValueTable) -> int:
    if parameter.kind == "Tensor[]" or (parameter.kind == ANY and isinstance(name, list | tuple)):
        if not isinstance(name, list | tuple):
            raise invalid(f"expected a list with a name for each result, found {shown(name)}")
        one = parameter._replace(kind="Tensor")
        return table.add(TensorList(tuple(_output(one, item, table) for item in name)))
    if not parameter.is_output and not (isinstance(name, str) and name in table.indices):
        table.read(name)  # what is changed in place must be there already
    index = table.add(Declaration()) if name is None else table.write(name, Declaration())
    if not isinstance(table.values[index], Declaration):
        raise invalid(f"the result is a tensor, but {shown(name)} is not")
    return index


def _input(parameter: Parameter, written: Any, table: ValueTable) -> int:
    kind = parameter.kind
    if kind == ANY:
        return table.read(written)
    if kind == "ScalarType" and isinstance(written, str) and written in table.indices:
        with suppress(Error):  # a name such as "int8" means the type, even if a value has that name too
            return table.add(plain_argument(parameter, written))
        return table.read(written)
    if isinstance(written, dict) or (isinstance(written, str) and kind not in ("str", "ScalarType")):
        return table.read(written)
    if kind == "Tensor" and written is not None:
        return table.read(np.asarray(literal_tensor(parameter, written)))
    value = plain_argument(parameter, written)
    if kind in LIST_KINDS and value is not None:
        return table.add(table.list_of(kind, value))
    parameter.accept(value)
    return table.add(value)
