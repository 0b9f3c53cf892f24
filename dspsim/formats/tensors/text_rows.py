"""Splits text into rows of written numbers: a table, a printed list, a C array or gdb's output."""

import re
from itertools import cycle, pairwise, product
from typing import NamedTuple, NoReturn

from dspsim.errors import invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.text_numbers import NUMBER

_MISSING = r"#n/?[abdv]\b|#[a-z/0]+[!?]"  # a spreadsheet's errors are cells, not comments
_NOISE = re.compile(
    rf"/\*.*?(?:\*/|\Z)|(?://|(?<![\w.])(?!{_MISSING}|#el(?:se|if))#|^\(gdb\)|^```)[^\n]*|\x1a"
    r"|\b(?:array|tensor)(?=\()|\b(?:dtype|device|grad_fn|requires_grad)=[^,)\n]*|^\w+ *= *(?=\[)",
    re.DOTALL | re.MULTILINE,
)
_DUMP = "this is a dump with addresses; save raw bytes, as `xxd -r`, `objcopy` and gdb's `dump binary memory` do"
_CHARACTERS = "these are characters; print numbers, as gdb's `x/d` and `print/d` do"
_REFUSED_ANYWHERE = {
    r"^(?:@[0-9a-f]++\s|:[0-9a-f]{10}|s[1-3][0-9a-f]{10}|0{6,7} +\S|0{8} +[0-9a-f]{2,4}\b)": _DUMP,
    r"^(?=[a-f]*\d)(?:0x|(?=\d|\w{8}))[0-9a-f]{4,16} ?[:=] (?:[0-9a-f]{2})++(?: \S| ?$)": _DUMP,
    r"^ *(?:[a-z]+:[0-9a-f]{8}\||0x[0-9a-f]++(?: <[^>\n]*+>)?:[^\n]*?\s0\d)": _DUMP,
    r"^(?=\d*+[a-df])[0-9a-f]{18,}+$": "this is a run of hexadecimal bytes; make it raw bytes, as `xxd -r -p` does",
    r'^\$\d+ = "': _CHARACTERS,
}
_REFUSED_BELOW_TITLE = {
    r"\d,? *(?:\.\.\.|<repeats)|^ *\.\.\.": "the printout leaves numbers out; print them all, or save an .npy file",
    r"\d '.{1,4}'(?:[,}\t]|$)": _CHARACTERS,
    r"\(\s*[0-9][0-9.]*\s*\)": "{} may be a spreadsheet's negative number; use a sign",
}
_ADDRESS = re.compile(r"^[ \t]*+0x([0-9a-f]++)(?: <[^>\n]*+>)?:(.*)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"(?<![\w.])([a-z_][\w.]*+) ?((?:\[ *\d{1,9}\])++) *[=:](?= *[-+.\w(])")
_INITIALISER = re.compile(r"=\s*+\{")
_CAST = re.compile(r"\((u(?:nsigned )?|signed )?(char|short|int(?:8|16|32|64)_t|int)\) *([-+]?(?:0x[0-9a-f]+|\d+))\b")
_CAST_BITS = {"char": 8, "int8_t": 8, "short": 16, "int16_t": 16, "int": 32, "int32_t": 32, "int64_t": 64}
_BLANKS = str.maketrans(dict.fromkeys("[]{}()\"'`", " "))


class Row(NamedTuple):
    line: int
    fields: list[str]  # "" is an empty cell


class Text(NamedTuple):
    lines: list[Row]  # from the first that holds numbers
    rows: list[Row]  # the lines of a table, or the innermost brackets of a list
    title: list[str]  # the fields of the last line above the numbers
    is_table: bool
    unit: int | None  # the bytes of memory that each number takes, where a C type, xxd or addresses show it


def split_text(data: bytes, name: str) -> Text:
    text, suffix = data.decode("utf-8-sig", "replace").lower().replace("\N{MINUS SIGN}", "-"), suffix_of(name)
    text = _NOISE.sub(lambda noise: " " + "\n" * noise[0].count("\n"), "\n".join(text.splitlines()))
    _refuse_any(_REFUSED_ANYWHERE, text, name)
    text, unit, is_source = _without_c(text, name)
    text, stride = _without_labels(text, name)
    lines = list(enumerate(text.split("\n"), 1))
    start = next((at for at, (_, line) in enumerate(lines) if not _is_title(line, suffix == ".hex")), len(lines))
    title = next((words for _, line in reversed(lines[:start]) if (words := list(filter(None, _fields(line))))), [])
    text = "\n" * start + "\n".join(line for _, line in lines[start:])
    _refuse_any(_REFUSED_BELOW_TITLE, text, name)
    if len(re.findall(r"[\[{]", text)) > len(re.findall(r"[\]}]", text)):
        refuse(name, len(lines), "the text ends inside brackets, so it was cut short")
    is_table = not (is_source or stride is not None or suffix == ".hex" or re.search(r"[\[{(]", text))
    text = _with_decimal_points(text, name) if is_table else re.sub(r"(?m)^[ \t,;]+|\t", " ", text)
    found = [Row(number, _fields(line)) for number, line in enumerate(text.split("\n"), 1)]
    found = [row for row in found if any(row.fields) or (row.line, '""') in lines[row.line - 1 : row.line]]
    return Text(found, found if is_table else _bracketed(text), title, is_table, stride or unit)


def refuse(name: str, line: int, cause: str) -> NoReturn:
    raise invalid(f"{name}, line {line}: {cause}")


def _refuse_any(causes: dict[str, str], text: str, name: str) -> None:
    for pattern, cause in causes.items():
        if found := re.search(pattern, text, re.MULTILINE):
            refuse(name, text.count("\n", 0, found.start()) + 1, cause.replace("{}", repr(found[0][:40])))


def _fields(line: str) -> list[str]:
    cells = re.split("[,;|]" if re.search("[,;|]", line) else "\t", line.translate(_BLANKS))
    return [field for cell in cells for field in cell.split() or [""]]


def _bracketed(text: str) -> list[Row]:
    rows, line = [], 1
    for part in re.split(r"[\[\]{}()]|(?<=\d);(?= *[-\d])", text):
        if fields := re.findall(r"[^\s,;|\"'`]+", part):
            rows.append(Row(line, fields))
        line += part.count("\n")
    return rows


def _is_title(line: str, bare_hexadecimal: bool) -> bool:
    """Empty, or it begins with a word and is mostly words. One slip or gap in a line of numbers makes no title."""
    fields = list(filter(None, _fields(line)))
    numeric = [bool(NUMBER.fullmatch(f) or (bare_hexadecimal and NUMBER.fullmatch("0x" + f))) for f in fields]
    if line.strip() == '""' or re.search(r"[\[{] *[-\d.][^\]}]*$", line):
        return False
    if not fields or re.fullmatch(rf"{_MISSING}|n/?a|<na>|null|none|err:\d+|-|\?", fields[0]):
        return not fields
    return not numeric[0] and not re.match(r"[-+]?\.?\d", fields[0]) and 2 * sum(numeric) <= len(numeric)


def _without_c(text: str, name: str) -> tuple[str, int | None, bool]:
    """Of C source, only the initialiser, on the same lines and in decimal. Also its type's size, and if it is C."""
    starts = [match.end() - 1 for match in _INITIALISER.finditer(text)]
    if len(starts) > 1:
        raise invalid(f"{name} declares {len(starts)} arrays; put each tensor in a file of its own")
    unit = 1 if re.fullmatch(r"(?:  (?:0x\w\w, )*+0x\w\w,?(?:\n|\Z))++", text) else None  # xxd -i, from a pipe
    if starts:
        declaration = re.sub(r"\[[^\]]*+\]", "", text[: starts[0]][-500:].rpartition(";")[2])
        types = re.findall(rf"\bu?({'|'.join(_CAST_BITS)})\b", declaration)
        unit = min((_CAST_BITS[written] // 8 for written in types), default=None)
        text = "\n" * text.count("\n", 0, starts[0]) + re.split(r"(?<=\})\s*+;", text[starts[0] :], maxsplit=1)[0]
    elif suffix_of(name) not in (".h", ".inc"):
        return text, unit, False
    text = re.sub(r"(?<![\w.])(?<![ep][-+])0[0-7]{1,30}(?=[ul]*(?![\w.]))", lambda octal: str(int(octal[0], 8)), text)
    return _CAST.sub(_cast, re.sub(r"\((?:float|double|float32_t)\)", "", text)), unit, True


def _cast(match: re.Match[str]) -> str:
    span, value = 1 << _CAST_BITS[match[2]], int(match[3][:70], 16 if "x" in match[3] else 10)
    low = 0 if (match[1] or "").startswith("u") else -span // 2
    return str((value - low) % span + low)


def _without_labels(text: str, name: str) -> tuple[str, int | None]:
    """Removes `out[0] =` and gdb's addresses. With them, also the bytes between numbers, or 0 if that is not known."""
    if labels := list(_ASSIGNMENT.finditer(text)):
        indices = [tuple(map(int, re.findall(r"\d+", label[2]))) for label in labels]
        order = cycle(product(*(range(min(max(axis) + 1, len(labels))) for axis in zip(*indices, strict=False))))
        for label, index, due in zip(labels, indices, order, strict=False):
            if index != due or label[1] != labels[0][1]:
                cause = f"expected {labels[0][1][:40]}{list(due)}; give each element of one array in order, from 0"
                refuse(name, text.count("\n", 0, label.start()) + 1, cause)
        return _ASSIGNMENT.sub(lambda label: "][" if re.search(r"\[ *0+\]$", label[2]) else " ", text), 0
    if not (dump := _ADDRESS.findall(text)):
        return text, None
    steps = {(int(b[0], 16) - int(a[0], 16)) / max(len(a[1].split()), 1) for a, b in pairwise(dump)}
    digits = {len(field) / 2 - 1 if field.startswith("0x") else 0 for field in dump[0][1].split()}
    sizes = (steps | digits) & {1, 2, 4, 8}
    return _ADDRESS.sub(r"\2", text), int(sizes.pop()) if len(sizes) == 1 else 0


def _with_decimal_points(text: str, name: str) -> str:
    """A comma belongs to a number if that stands in quotes, or if semicolons or tabs set the cells apart."""
    pattern, unclear = r'(?<=")-?\d+(?:,\d+)+(?:\.\d+)?(?:e[-+]?\d+)?(?=")', r"(?<![\d,])-?\d++,\d++ +-?\d++,\d+"
    if re.search(r"\d[;\t] ?-?\d", text) and not re.search(r"0x|, ", text):
        pattern, unclear = r"(?<![\d.,])\d[\d.]*+(?:,[\d.]++)+", r"(?<![\d.])\d++\s\d{3},\d+"
    cells = re.findall(pattern, text)
    doubtful = [cell for cell in cells if cell.count(",") > 1 or "." in cell]
    if doubtful or all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in cells):
        unclear = re.escape((doubtful or cells)[0]) if cells else unclear
    _refuse_any({unclear: "the comma in {} is ambiguous; write decimal points and no thousands separators"}, text, name)
    return re.sub(pattern, lambda cell: cell[0].replace(",", "."), text)
