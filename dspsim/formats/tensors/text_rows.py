"""Splits text into rows of written numbers. Below its title, the text is either a table or a list in brackets."""

import csv
import re
from typing import NamedTuple

from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.text_listings import as_list
from dspsim.formats.tensors.text_numbers import NUMBER, misread
from dspsim.program.dtypes import DType

_CELL_ERROR = r"\#n/?[abdv]\b|\#[^\s#]{1,12}[!?]"  # a spreadsheet's #N/A and #DIV/0! are no comments
# These directives stay, so that an array which has one is refused. "# if" may begin a comment, but "# endif" does not.
_CHOOSES_NUMBERS = r"\#(?:(?:el)?if(?:n?def)?|else|include|[ \t]+endif|[ \t]+include(?=[ \t]*[\x22<]))\b"
_MISSING = re.compile(rf"{_CELL_ERROR}|n/?a|<na>|null|none|err:\d+|-|\?")
_EMPTY_CELL = '""'  # as pandas writes a missing value in a single column
_BRACKETS = dict.fromkeys("[{(", 1) | dict.fromkeys("]})", -1)
_IGNORED = re.compile(
    rf"""/\*.*?(?:\*/|\Z) | (?:// | (?<![\w.])(?!{_CELL_ERROR}|{_CHOOSES_NUMBERS})\#)[^\n]*  # comments and directives
    | ^(?:\(gdb\)|```)[^\n]* | \x1a  # gdb's prompt, Markdown's fence and DOS's end of file
    | ^\w+[ ]*=[ ]*(?=\[) | \b(?:array|tensor)(?=\() | \b(?:dtype|device|grad_fn|requires_grad)=[^,)\n]*  # Python
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
# These would pass for numbers, or for a title above numbers.
_DUMP = "this is a dump with addresses; save raw bytes, as `xxd -r`, `objcopy` and gdb's `dump binary memory` do"
_CHARACTERS = "these are characters; give numbers, as gdb's `print/d` does"
_REFUSED = {
    r"^(?:@[0-9a-f]++\s|:[0-9a-f]{10}|s[1-3][0-9a-f]{10})": _DUMP,  # Verilog, Intel HEX and S-records
    r"^(?:0{6,7} +\S|0{8} +[0-9a-f]{2,4}\b)": _DUMP,  # od and hexdump
    r"^(?=[a-f]*\d)(?:0x|(?=\d|\w{8}))[0-9a-f]{4,16} ?[:=] (?:[0-9a-f]{2})++(?: \S| ?$)": _DUMP,  # xxd, OpenOCD, J-Link
    r"^ *(?:[a-z]+:[0-9a-f]{8}\||0x[0-9a-f]++(?: <[^>\n]*+>)?:[^\n]*?\s0\d)": _DUMP,  # TRACE32; gdb in octal or binary
    r"^(?=\d*+[a-df])[0-9a-f]{18,}+$": "this is a run of hexadecimal bytes; make it raw bytes, as `xxd -r -p` does",
    r"""^\$\d+ = "|\d '.{1,4}'(?:[,}\t]|$)|=\s*\{[^;=']*+'""": _CHARACTERS,
}


class Row(NamedTuple):
    line: int
    fields: list[str]  # "" is an empty cell


class Text(NamedTuple):
    lines: list[str]
    rows: list[Row]  # the lines of a table, or the innermost brackets of a list
    header: list[str] | None  # the names above a table's columns, if any; None for a list
    unit: int | None  # see `as_list`


def split_text(data: bytes, name: str, dtype: DType, stacked: bool) -> Text:
    text = data.decode("utf-8-sig", "replace").lower().replace("\N{MINUS SIGN}", "-")
    text = _IGNORED.sub(lambda ignored: " " + "\n" * ignored[0].count("\n"), "\n".join(text.splitlines()))
    for pattern, cause in _REFUSED.items():
        if found := re.search(pattern, text, re.MULTILINE):
            raise misread(name, text.count("\n", 0, found.start()) + 1, cause)
    text, unit = as_list(text, name, dtype, stacked)
    lines, suffix = text.split("\n"), suffix_of(name)
    if unclosed := _unclosed(text):
        line, verb = (len(lines), "ends") if unclosed > 0 else (1, "begins")
        raise misread(name, line, f"the text {verb} inside brackets, so it was cut short")
    start = next((at for at, line in enumerate(lines) if not _is_title(line, suffix == ".hex")), len(lines))
    while start and lines[start - 1] == _EMPTY_CELL:
        start -= 1
    body = "\n".join(lines[start:])
    if unit is not None or suffix in (".h", ".inc", ".hex") or re.search(r"[\]})]", body):
        return Text(lines, _list_rows(body, start + 1, name), None, unit)
    separator = re.search(r'\d[" ]*+([;|\t])[" \t]*+[-+]?\d', body) or re.search("([,;|])", body)
    table = _table_rows(lines, start, separator[1] if separator else " ", name)
    header = [field for row in table if row.line <= start for field in row.fields if field]
    return Text(lines, [row for row in table if row.line > start], header, None)


def _unclosed(text: str) -> int:
    return text.count("[") + text.count("{") - text.count("]") - text.count("}")


def _is_title(line: str, is_hexadecimal: bool) -> bool:
    """Empty, or it begins with a word and is mostly words. One slip or gap in a line of numbers makes no title."""
    if _unclosed(line) > 0 and re.search(r"[\[{] *[-\d.]", line):
        return False
    words = re.findall(r"[^\s,;|\[\]{}()\"'`]+", line)
    if not words:
        return True
    numeric = [bool(NUMBER.fullmatch(word) or (is_hexadecimal and NUMBER.fullmatch("0x" + word))) for word in words]
    begins_as_data = numeric[0] or _MISSING.fullmatch(words[0]) or re.match(r"\W{0,2}\d", words[0])
    return not begins_as_data and 2 * sum(numeric) <= len(numeric)


def _list_rows(body: str, line: int, name: str) -> list[Row]:
    if found := re.search(r"\(\s*[0-9][0-9.]*\s*\)", body):
        cause = f"{found[0][:40]!r} may be a spreadsheet's negative number; use a sign"
        raise misread(name, line + body.count("\n", 0, found.start()), cause)
    rows, depth, row_depths = [], 0, set()
    for part in re.split(r"([\[\]{}()]|(?<=\d);(?= *[-\d]))", body):  # MATLAB ends a row with a semicolon
        if part in _BRACKETS:
            depth += _BRACKETS[part]
        elif numbers := re.sub("[\"'`]", " ", part).strip(" \t\n,;"):
            rows.append(Row(line, re.split(r"\s*+[,;]\s*+|\s++", numbers)))
            if any(map(NUMBER.fullmatch, rows[-1].fields)):  # words get a better message later
                row_depths.add(depth)
            if len(row_depths) > 1:
                raise misread(name, line, "there are numbers beside the brackets, such as an index or a shape")
        line += part.count("\n")
    return rows


def _table_rows(lines: list[str], start: int, separator: str, name: str) -> list[Row]:
    """The rows from `start` on that are not empty, after the last line of the title."""
    title = [at for at in range(start) if lines[at].strip(" \t,;|")][-1:]
    rows = []
    for at in [*title, *range(start, len(lines))]:
        line = " ".join(lines[at].split()) if separator == " " else lines[at]
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise misread(name, at + 1, str(error)) from None
        fields = [cell.strip().strip(";'`") for cell in cells]
        if any(fields) or line == _EMPTY_CELL:
            rows.append(Row(at + 1, fields))
    return rows
