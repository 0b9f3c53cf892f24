"""Rewrites C source and a debugger's output as plain lists in brackets, with each number on its own line as before."""

import re
from itertools import cycle, pairwise, product

from dspsim.errors import invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.text_numbers import misread
from dspsim.program.dtypes import DType, is_floating

UNKNOWN_SIZE = 0  # the numbers are elements, of a type that the text does not show
_TYPE_BYTES = {"char": 1, "int8_t": 1, "short": 2, "int16_t": 2, "int": 4, "int32_t": 4, "int64_t": 8}
_TYPE = "|".join(_TYPE_BYTES)
_CAST = re.compile(rf"\((u|unsigned )?(?:signed )?({_TYPE})\) *([-+]?(?:0x[0-9a-f]{{1,64}}|[1-9]\d{{0,63}}|0))\b")
_OCTAL = re.compile(r"(?<![\w.])(?<![ep][-+])0[0-7]{1,30}(?=[ul]*(?![\w.]))")
_XXD_BODY = re.compile(r"(?:  (?:0x\w\w, )*+0x\w\w,?(?:\n|\Z))++")  # from a pipe, `xxd -i` writes no declaration
_LABEL = re.compile(r"(?<![\w.])([a-z_][\w.]*+) ?((?:\[ *\d{1,9}\])++) *[=:](?= *[-+.\w(])")
_TWO_NUMBERS = re.compile(r" *+[^\s,;]++[ \t,;]++[-+.]?\d")
_GDB_VALUE = re.compile(r"^\$\d++ = ", re.MULTILINE)
_GDB_ROW = re.compile(r"^[ \t]*+0x([0-9a-f]++)(?: <[^>\n]*+>)?:(.*)", re.MULTILINE)


def as_list(text: str, name: str, dtype: DType, stacked: bool) -> tuple[str, int | None]:
    """Also gives the bytes of memory that each number takes. Text of another kind comes back as it is, with None."""
    if is_floating(dtype) and (_GDB_VALUE.search(text) or _GDB_ROW.search(text)):
        _refuse_float_bits(text, name, dtype)
    if _XXD_BODY.fullmatch(text):
        return f"[{text}]", 1
    if starts := [match.end() - 1 for match in re.finditer(r"=\s*+\{", text)]:
        if len(starts) > 1:
            raise invalid(f"{name} declares {len(starts)} arrays; put each tensor in a file of its own")
        return _initialiser(text[: starts[0]], text[starts[0] :])
    if suffix_of(name) in (".h", ".inc"):
        text = _in_decimal(text)
    if _LABEL.search(text):
        return _without_labels(text, name), UNKNOWN_SIZE
    if _GDB_ROW.search(text):
        unit = _unit_of_dump(text, name, dtype, stacked)
        return _GDB_ROW.sub(r"\2", _GDB_ROW.sub(r"[\2", text, count=1)) + "]", unit
    return text, None


def _initialiser(before: str, rest: str) -> tuple[str, int | None]:
    declaration = re.sub(r"\[[^\]]*+\]", "", before[-500:].rpartition(";")[2])
    sizes = [_TYPE_BYTES[written] for written in re.findall(rf"\bu?({_TYPE})\b", declaration)]
    body = re.split(r"(?<=\})\s*+;", rest, maxsplit=1)[0]
    return "\n" * before.count("\n") + _in_decimal(body), min(sizes, default=None)


def _in_decimal(source: str) -> str:
    source = _OCTAL.sub(lambda octal: str(int(octal[0], 8)), source)
    return _CAST.sub(_cast, re.sub(r"\((?:float|double|float32_t)\)", "", source))


def _cast(match: re.Match[str]) -> str:
    unsigned, written_type, number = match.groups()
    span = 256 ** _TYPE_BYTES[written_type]
    lowest = 0 if unsigned else -span // 2
    return str((int(number, 0) - lowest) % span + lowest)


def _without_labels(text: str, name: str) -> str:
    """`out[0][0] = 1`: the indices must count up. A last index of 0 begins a row, as does a label of two numbers."""
    labels = list(_LABEL.finditer(text))
    indices = [tuple(map(int, re.findall(r"\d+", label[2]))) for label in labels]
    shape = [min(max(axis) + 1, len(labels)) for axis in zip(*indices, strict=False)]
    array = labels[0][1]
    for label, index, due in zip(labels, indices, cycle(product(*map(range, shape)))):
        if index != due or label[1] != array:
            cause = f"expected {array[:40]}{list(due)}; give each element of one array in order, from 0"
            raise misread(name, text.count("\n", 0, label.start()) + 1, cause)
    return _LABEL.sub(_row_break, _LABEL.sub("[", text, count=1)) + "]"


def _row_break(label: re.Match[str]) -> str:
    return "][" if re.search(r"\[ *0+\]$", label[2]) or _TWO_NUMBERS.match(label.string, label.end()) else " "


def _refuse_float_bits(text: str, name: str, dtype: DType) -> None:
    """gdb prints a float32 with at most 9 digits, and a float64 with 17. More are its bits, from `/d` or `/o`."""
    if found := re.search(rf"(?<![\w.+])\d{{{2 * dtype.itemsize + 2},}}+(?![\w.])", text):
        cause = f"{found[0][:40]!r} may be a float's bits; print floats with gdb's `print` or `x/f`"
        raise misread(name, text.count("\n", 0, found.start()) + 1, cause)


def _unit_of_dump(text: str, name: str, dtype: DType, stacked: bool) -> int:
    """The steps between addresses show it, and so do the digits of a hexadecimal number.

    gdb's `x` ignores the variable's type, so any unit but the element's size or hexadecimal bytes is a mistake.
    """
    rows = list(_GDB_ROW.finditer(text))
    digits = {len(field) / 2 - 1 for field in rows[0][2].split() if field.startswith("0x")}
    steps = {
        row: (int(row[1], 16) - int(before[1], 16)) / max(len(before[2].split()), 1)
        for before, row in pairwise(rows)
        if not (stacked and row[1] == rows[0][1])  # the same buffer again, with the next sample
    }
    unit = int(min((digits or set(steps.values())) & {1, 2, 4, 8}, default=UNKNOWN_SIZE))
    if jump := next((row for row, step in steps.items() if not unit or step != unit), None):
        raise misread(name, text.count("\n", 0, jump.start()) + 1, "the address does not follow the line above")
    if unit not in (UNKNOWN_SIZE, dtype.itemsize) and digits != {1}:
        cause = f"holds numbers of {unit} byte(s), but {dtype.name} takes {dtype.itemsize}; dump it with gdb's `x/xb`"
        raise invalid(f"{name} {cause}")
    return unit
