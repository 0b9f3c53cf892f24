"""A method's value table while its sequence is read: names, literals and lists."""

from typing import Any

import numpy as np

from dspsim import limits
from dspsim.errors import invalid
from dspsim.program.dtypes import fits_int64
from dspsim.program.records import BoolList, DoubleList, IntList, OptionalTensorList, TensorList
from dspsim.sequence.arguments import suggestion
from dspsim.sequence.constants import Folder
from dspsim.sequence.fields import NON_FINITE, entries, place, shown
from dspsim.sequence.tensors import Declaration, declaration

SECTIONS = ("inputs", "constants", "state", "values")
# JSON cannot tell these lists apart, so one may be written with its kind as the only key: {"int[]": []}.
LIST_KINDS: dict[str, type] = {
    "int[]": IntList,
    "float[]": DoubleList,
    "bool[]": BoolList,
    "Tensor[]": TensorList,
    "Tensor?[]": OptionalTensorList,
}


class ValueTable:
    def __init__(self, folder: Folder) -> None:
        self.values: list[Any] = []  # as in a MethodSpec, but with a Declaration for each tensor
        self.indices: dict[str, int] = {}
        self.names: dict[int, str] = {}
        self.makers: dict[str, int] = {}  # the first instruction that writes each name
        self.made: set[int] = set()  # the values that the instructions read so far write
        self._folder = folder

    def add(self, value: Any, name: str | None = None) -> int:
        index = len(self.values)
        if not index % 4096:
            limits.VALUES.check(index, "the sequence")
        self.values.append(value)
        if name is not None:
            if name in self.indices:
                raise invalid("the name is declared twice")
            if name in NON_FINITE or not name:
                raise invalid(f"{name!r} cannot be a name")
            self.indices[name], self.names[index] = index, name
        return index

    def declare(self, method: dict[str, Any]) -> None:
        others = []
        for section in SECTIONS:
            with place(section):
                declared = entries(method.get(section) or {}, '{"x": "float32[2, 3]"}')
            for name, written in declared.items():
                with place(f"{section}, {name!r}"):
                    if _is_tensor(written) or (isinstance(written, str) and written not in NON_FINITE):
                        self.add(declaration(written, section, name, self._folder), name)
                    else:
                        others.append((section, name, self.add(None, name), written))
        others.sort(key=lambda item: isinstance(item[3], list | dict))  # lists come last, as they refer to other values
        for section, name, index, written in others:
            with place(f"{section}, {name!r}"):
                self.values[index] = self.literal(written, checked=False)
                if section == "inputs" and isinstance(self.values[index], tuple):
                    raise invalid(f'expected a type and shape such as "float32[2, 3]", found {shown(written)}')

    def read(self, written: Any, checked: bool = True) -> int:
        """The index of a named value or of a new literal. With `checked`, a tensor must have been made."""
        if not isinstance(written, str) or written in NON_FINITE:
            return self.add(self.literal(written, checked))
        index = self.indices.get(written)
        if index is not None and (not checked or self._is_there(index, written)):
            return index
        if written in self.makers:
            cause = f"{shown(written)} is used before instruction {self.makers[written]} makes it"
            raise invalid(f'{cause}; reorder them, or declare it under "state" to keep it from call to call')
        if index is not None:
            raise invalid(f'no instruction makes {shown(written)}; declare it under "inputs" or "constants"')
        raise invalid(f"there is no value {shown(written)}{suggestion(written, self.indices)}")

    def write(self, name: Any, undeclared: Any) -> int:
        """The index of the value that an instruction writes. A new name gets the value `undeclared`."""
        if not isinstance(name, str):
            raise invalid(f"expected a name for the result, found {shown(name)}")
        index = self.indices[name] if name in self.indices else self.add(undeclared, name)
        if isinstance(self.values[index], Declaration) and self.values[index].section == "constants":
            raise invalid(f'{shown(name)} is a constant; give the result a new name, or declare it under "state"')
        self.made.add(index)
        return index

    def literal(self, written: Any, checked: bool = True) -> Any:
        if isinstance(written, np.generic):
            written = written.item()
        if isinstance(written, str):
            return float(written)
        if _is_tensor(written):
            return declaration(written, "constants", "", self._folder)
        if isinstance(written, dict):
            [(kind, content)] = written.items()
            if not isinstance(content, str if kind == "str" else list | tuple):
                raise invalid(f"{shown(content)} is not of type {kind}")
            return content if kind == "str" else self.list_of(kind, content, checked)
        if isinstance(written, list | tuple):
            return self.list_of(self._kind_of(written), written, checked)
        if type(written) is int and not fits_int64(written):
            raise invalid("a number does not fit in 64 bits")
        if written is not None and not isinstance(written, int | float):
            raise invalid(f"{shown(written)} is no value")
        return written

    def list_of(self, kind: str, items: Any, checked: bool = True) -> Any:
        indices = []
        for item in items:
            index = -1 if item is None and kind == "Tensor?[]" else self.read(item, checked)
            allowed = {"int[]": (int,), "float[]": (float, int), "bool[]": (bool,)}.get(kind, (Declaration,))
            if index >= 0 and type(self.values[index]) not in allowed:
                advice = '; a tensor is written as {"dtype": "int8", "data": [...]}' if isinstance(item, list) else ""
                raise invalid(f"{shown(item)} does not belong in a list of type {kind}{advice}")
            if kind in ("float[]", "bool[]") and isinstance(item, str) and item in self.makers:
                raise invalid(f"a list of type {kind} is constant, so it cannot hold the result {shown(item)}")
            indices.append(index)
        if kind == "float[]":
            return DoubleList(tuple(float(self.values[index]) for index in indices))
        return LIST_KINDS[kind](tuple(self.values[i] for i in indices) if kind == "bool[]" else tuple(indices))

    def _is_there(self, index: int, name: str) -> bool:
        value = self.values[index]
        if index in self.made or not isinstance(value, Declaration) or value.section != "values":
            return True
        # A tensor with an offset that no instruction writes is a view of whatever lies there.
        return value.complete and not value.needs_offset and name not in self.makers

    def _kind_of(self, items: Any) -> str:
        named = [self.values[self.indices[i]] if isinstance(i, str) and i in self.indices else i for i in items]
        if any(item is None for item in named):
            return "Tensor?[]"
        if any(isinstance(item, Declaration) or _is_tensor(item) for item in named):
            return "Tensor[]"
        if any(isinstance(item, float | str) for item in named):
            return "float[]"
        return "bool[]" if named and isinstance(named[0], bool) else "int[]"


def _is_tensor(written: Any) -> bool:
    if isinstance(written, dict):
        return len(written) != 1 or next(iter(written)) not in ("str", *LIST_KINDS)
    return isinstance(written, np.ndarray)
