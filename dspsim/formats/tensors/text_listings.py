"""Rewrites C source and a debugger's output as plain lists in brackets, with each number on its own line as before."""

import re
from itertools import cycle, pairwise, product

from dspsim.errors import invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.text_numbers import misread

UNKNOWN_SIZE = 0  # the numbers are elements, of a type that the text does not show
_TYPE_BYTES = {"char": 1, "int8_t": 1, "short": 2, "int16_t": 2, "int": 4, "int32_t": 4, "int64_t": 8}
_TYPE = "|".join(_TYPE_BYTES)
_CAST = re.compile(rf"\((u|unsigned )?(?:signed )?({_TYPE})\) *([-+]?(?:0x[0-9a-f]{{1,64}}|[1-9]\d{{0,63}}|0))\b")
_OCTAL = re.compile(r"(?<![\w.])(?<![ep][-+])0[0-7]{1,30}(?=[ul]*(?![\w.]))")
_XXD_BODY = re.compile(r"(?:  (?:0x\w\w, )*+0x\w\w,?(?:\n|\Z))++")  # from a pipe, `xxd -i` writes no declaration
_LABEL = re.compile(r"(?<![\w.])([a-z_][\w.]*+) ?((?:\[ *\d{1,9}\])++) *[=:](?= *[-+.\w(])")
_GDB_ROW = re.compile(r"^[ \t]*+0x([0-9a-f]++)(?: <[^>\n]*+>)?:(.*)", re.MULTILINE)


def as_list(text: str, name: str) -> tuple[str, int | None]:
    """Also gives the bytes of memory that each number takes. Text of another kind comes back as it is, with None."""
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
    if rows := _GDB_ROW.findall(text):
        return _GDB_ROW.sub(r"\2", _GDB_ROW.sub(r"[\2", text, count=1)) + "]", _size_in_dump(rows)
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
    """`out[0][0] = 1`: the indices must count up, and a last index of 0 begins a row."""
    labels = list(_LABEL.finditer(text))
    indices = [tuple(map(int, re.findall(r"\d+", label[2]))) for label in labels]
    shape = [min(max(axis) + 1, len(labels)) for axis in zip(*indices, strict=False)]
    array = labels[0][1]
    for label, index, due in zip(labels, indices, cycle(product(*map(range, shape)))):
        if index != due or label[1] != array:
            cause = f"expected {array[:40]}{list(due)}; give each element of one array in order, from 0"
            raise misread(name, text.count("\n", 0, label.start()) + 1, cause)
    text = _LABEL.sub("[", text, count=1)
    return _LABEL.sub(lambda label: "][" if re.search(r"\[ *0+\]$", label[2]) else " ", text) + "]"


def _size_in_dump(rows: list[tuple[str, str]]) -> int:
    """The steps between addresses show it, and so do the digits of a hexadecimal number."""
    steps = {(int(b[0], 16) - int(a[0], 16)) / max(len(a[1].split()), 1) for a, b in pairwise(rows)}
    digits = {len(field) / 2 - 1 for field in rows[0][1].split() if field.startswith("0x")}
    sizes = (steps | digits) & {1, 2, 4, 8}
    return int(sizes.pop()) if len(sizes) == 1 else UNKNOWN_SIZE
