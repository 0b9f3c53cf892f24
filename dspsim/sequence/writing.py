"""Writes a program as an op sequence that keeps its instruction numbers and its memory plan."""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.programs.pte_writer import check_writable
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.dtypes import BOOL, Array, is_floating
from dspsim.program.records import (
    BoolList,
    DoubleList,
    Free,
    Instruction,
    JumpFalse,
    MethodSpec,
    Move,
    OperatorCall,
    ProgramSpec,
    ReferenceList,
    TensorSpec,
    members,
)
from dspsim.runtime.loading import check_real
from dspsim.runtime.schema import Parameter
from dspsim.runtime.state import lasting_variables
from dspsim.sequence.calls import NamedCall, named_call
from dspsim.sequence.overreads import without_unread_following
from dspsim.sequence.reading import VERSION
from dspsim.sequence.tensors import DYNAMISMS
from dspsim.sequence.values import LIST_KINDS, SECTIONS

_INLINE_ELEMENTS = 64
_KIND_NAMES = {record: kind for kind, record in LIST_KINDS.items()}


def sequence_document(
    program: ProgramSpec, file: str, operators: OperatorTable = BUILT_IN
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The document, and the large constants that it expects in the .npz `file` beside it."""
    check_writable(program)
    for method in program.methods:
        check_real(method, "write an op sequence for")
    program = without_unread_following(program, operators)
    arrays: dict[str, Array] = {}

    def store(prefix: str, name: str, array: Array) -> dict[str, str]:
        arrays[prefix + name] = array
        return {"file": file, "key": prefix + name} if prefix else {"file": file}

    methods = {}
    for number, method in reversed(list(enumerate(program.methods))):  # so the first of two with one name is kept
        prefix = f"m{number}/" if len(program.methods) > 1 else ""
        methods[method.name] = _MethodWriter(method, partial(store, prefix), operators).document()
    if list(methods) == ["forward"]:
        return {"version": VERSION, **methods["forward"]}, arrays
    return {"version": VERSION, "methods": {method.name: methods[method.name] for method in program.methods}}, arrays


def sequence_text(document: dict[str, Any]) -> str:
    """One line for each value and each instruction."""

    def block(value: Any, levels: int, indent: str) -> str:
        if not levels or not value or not isinstance(value, dict | list):
            return json.dumps(value, allow_nan=False)
        inner = indent + "  "
        if isinstance(value, list):
            if not all(isinstance(item, dict) for item in value):
                return json.dumps(value, allow_nan=False)
            return "[\n" + ",\n".join(inner + block(item, 0, inner) for item in value) + f"\n{indent}]"
        lines = (f"{inner}{json.dumps(key)}: {block(item, levels - 1, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    return block(document, 4 if "methods" in document else 2, "") + "\n"


class _MethodWriter:
    """Values are named after their indices. Those that are not tensors, and never change, are written in place."""

    def __init__(
        self, method: MethodSpec, store: Callable[[str, Array], dict[str, str]], operators: OperatorTable
    ) -> None:
        self._method, self._values, self._store = method, method.values, store
        if len(set(method.inputs)) < len(method.inputs):
            raise Error(ErrorCode.NotSupported, f"method {method.name!r} takes one value as two of its inputs")
        self._calls = {
            position: named_call(instruction, method.values, operators)
            for position, instruction in enumerate(method.instructions)
            if isinstance(instruction, OperatorCall)
        }
        self._named = {index for index, value in enumerate(method.values) if isinstance(value, TensorSpec)}
        self._named.update(method.inputs)
        self._carried: set[int] = set()  # read before they are written, so they are state
        self._lasting = set(lasting_variables(method, operators))
        self._inputs = set(method.inputs)
        self._moved_to = {move.destination for move in method.instructions if isinstance(move, Move)}
        seen: set[int] = set()
        made: set[int] = set()
        for position, instruction in enumerate(method.instructions):
            call = self._calls.get(position)
            read, written = self._accesses(instruction, call)
            if isinstance(instruction, OperatorCall) and call is None:
                self._named.update(instruction.args[-1:])  # it may be a result
            self._named.update(index for index in written if not call or not isinstance(self._values[index], tuple))
            seen.update(index for index in read if index not in made)
            self._carried.update(seen.intersection(written))
            made.update(written)

    def document(self) -> dict[str, Any]:
        method = self._method
        sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
        for index in [*method.inputs, *sorted(self._named.difference(method.inputs))]:
            value = self._values[index]
            written = self._tensor(index, value) if isinstance(value, TensorSpec) else self._literal(value)
            sections[self._section(index)][f"v{index}"] = written
        targets = {jump.destination for jump in method.instructions if isinstance(jump, JumpFalse)}
        instructions = []
        for position in range(len(method.instructions) + 1):
            if position in targets:
                instructions.append({"label": f"at{position}"})
            if position < len(method.instructions):
                instructions.append(self._instruction(position))
        return {
            **{section: declared for section, declared in sections.items() if declared},
            "instructions": instructions,
            "outputs": [self._reference(index) for index in method.outputs],
            "arenas": list(method.arena_sizes[1:]),
        }

    def _accesses(self, instruction: Instruction, call: NamedCall | None) -> tuple[list[int], list[int]]:
        if isinstance(instruction, Move):
            return self._members([instruction.source]), [instruction.destination]
        if isinstance(instruction, JumpFalse):
            return [instruction.condition], []
        return (self._members(call.read), self._members(call.written)) if call else ([], [])

    def _members(self, indices: list[int]) -> list[int]:
        return [member for index in indices for member in members(self._values, index)]

    def _section(self, index: int) -> str:
        value = self._values[index]
        if index in self._inputs:
            return "inputs"
        if not isinstance(value, TensorSpec):
            return "state" if index in self._lasting else "values"
        if value.data is not None or value.external:
            return "constants" if value.placement is None and index not in self._moved_to else "state"
        return "state" if index in self._carried else "values"

    def _tensor(self, index: int, tensor: TensorSpec) -> dict[str, Any]:
        written: dict[str, Any] = {"dtype": tensor.dtype.name, "shape": list(tensor.shape)}
        if tensor.dim_order != tuple(range(len(tensor.shape))):
            written["dim_order"] = list(tensor.dim_order)
        if tensor.dynamism:
            written["dynamism"] = next(name for name, dynamism in DYNAMISMS.items() if dynamism == tensor.dynamism)
        if tensor.placement is not None:
            written |= {"arena": tensor.placement.arena, "offset": tensor.placement.offset}
        elif self._section(index) != "constants":
            written["planned"] = False
        if tensor.name is not None:
            written["name"] = tensor.name
        if tensor.data is not None:
            array = tensor.logical(tensor.data)
            inline = _inline(array)
            written |= self._store(f"v{index}", array) if inline is None else {"data": inline}
            if tensor.following is not None:
                written["following"] = self._store(f"v{index}.following", tensor.following)
        elif tensor.external:
            written["external"] = True
        return written

    def _instruction(self, position: int) -> dict[str, Any]:
        instruction = self._method.instructions[position]
        if isinstance(instruction, Move):
            return {"move": self._reference(instruction.source), "to": f"v{instruction.destination}"}
        if isinstance(instruction, Free):
            return {"free": f"v{instruction.value}"}
        if isinstance(instruction, JumpFalse):
            condition = self._reference(instruction.condition)
            return {"jump": f"at{instruction.destination}"} | ({} if condition is False else {"unless": condition})
        assert isinstance(instruction, OperatorCall)
        call = self._calls[position]
        if call is None:
            return {"op": instruction.operator, "args": [self._reference(index) for index in instruction.args]}
        named = {parameter.name: self._argument(parameter, index) for parameter, index in call.arguments}
        return {"op": instruction.operator, **named} | ({} if call.result is None else {"out": f"v{call.result}"})

    def _argument(self, parameter: Parameter, index: int) -> Any:
        """The schema gives a named argument's kind, so a literal is written without its {"kind": ...} wrapper."""
        written, value = self._reference(index), self._values[index]
        if index not in self._named and parameter.kind == "ScalarType" and value is not None:
            return parameter.accept(value).name
        if parameter.kind == "str" and isinstance(value, str):
            return value
        return written[parameter.kind] if isinstance(written, dict) else written

    def _reference(self, index: int) -> Any:
        return f"v{index}" if index in self._named else self._literal(self._values[index])

    def _literal(self, value: Any) -> Any:
        if isinstance(value, ReferenceList):
            items = [None if i < 0 or self._values[i] is None else self._reference(i) for i in value.items]
            return {_KIND_NAMES[type(value)]: items}
        if isinstance(value, DoubleList | BoolList):
            return {_KIND_NAMES[type(value)]: [self._literal(item) for item in value.values]}
        if isinstance(value, float) and not math.isfinite(value):
            return f"-{abs(value)}" if math.copysign(1, value) < 0 else str(value)  # str drops the sign of a NaN
        return {"str": value} if isinstance(value, str) else value


def _inline(array: Array) -> Any:
    """The elements as JSON, if they are few and it keeps their bits."""
    if array.size > _INLINE_ELEMENTS or (array.dtype == BOOL and array.view(np.uint8).max(initial=0) > 1):
        return None
    if not array.size:
        return []
    if not is_floating(array.dtype):
        return array.tolist()
    with np.errstate(all="ignore"):
        exact = array.astype(np.float64)
        if not np.isfinite(exact).all():
            return None
        short = np.array([float(str(item)) for item in array.flat]).reshape(array.shape)
        return np.where(short.astype(array.dtype) == array, short, exact).tolist()
