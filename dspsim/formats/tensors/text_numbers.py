"""Numbers in text: CSV, a column from a debugger, a printed list or the body of a C array."""

import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.files import decode_text
from dspsim.program.dtypes import BOOL, Array, DType, is_floating

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|(?://|#(?!n/a|[a-z/0]+[!?]))[^\r\n]*", re.DOTALL)  # #N/A and #DIV/0! are cells
_BLANKS = str.maketrans(dict.fromkeys("[]{}()\"'`", " ") | {"\N{MINUS SIGN}": "-", "\x1a": " "})
_INTEGER = re.compile(r"([-+]?[0-9]{1,400})(?:\.0*|[ul]*)")
_DECIMAL = re.compile(r"([-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan))f?")
_HEXADECIMAL = re.compile(r"([-+]?)0x([0-9a-f]{1,64})[ul]*")
_HEXADECIMAL_FLOAT = re.compile(r"([-+]?0x[0-9a-f.]+p[-+]?[0-9]+)f?")
_BYTE = re.compile(r"0x[0-9a-f]{2}")
_C_ARRAY = re.compile(r"=\s*+\{")
_DEBUGGER_ADDRESS = re.compile(r"^[ \t]*+0x[0-9a-f]++(?: <[^>\n]*+>)?:", re.MULTILINE)
_DUMP_ADDRESS = re.compile(r"^(?:@[0-9a-f]++\s|:[0-9a-f]{10}|0{7,8}:?(?: ++[0-9a-f]{2,4}\b){2})", re.MULTILINE)
_TRUTHS = {"true": 1, "false": 0}


def read_numbers(data: bytes, name: str, dtype: DType, bare_hexadecimal: bool = False) -> Array:
    """Every number in reading order. Lines of words above the first number are titles."""
    values: list[int | float] = []
    convert = _Converter(dtype)
    for line, written in _fields(decode_text(data, name), name, dtype):
        fields = _prefixed(written) if bare_hexadecimal else written
        if not values and _is_title(fields):
            continue
        try:
            for field in fields:
                values.append(convert(field))
        except (ValueError, OverflowError) as error:
            raise invalid(f"{name}, line {line}: {written[fields.index(field)][:40]!r} {error}") from None
    return np.array(values, np.float64 if is_floating(dtype) else dtype).astype(dtype, copy=False)


def read_bytes(data: bytes, name: str, dtype: DType, bare_hexadecimal: bool = False) -> bytes | None:
    """None unless every number is two hexadecimal digits, as in a dump of memory."""
    found = bytearray()
    for _, written in _fields(decode_text(data, name), name, dtype):
        fields = _prefixed(written) if bare_hexadecimal else written
        if all(map(_BYTE.fullmatch, fields)):
            found.extend(int(field, 16) for field in fields)
        elif found or not _is_title(fields):
            return None
    return bytes(found)


def _prefixed(fields: list[str]) -> list[str]:
    return [field if "x" in field else "0x" + field for field in fields]


def _is_title(fields: list[str]) -> bool:
    """A line that begins with a word and is mostly words. One slip in a line of numbers is no title."""
    patterns = (_DECIMAL, _INTEGER, _HEXADECIMAL, _HEXADECIMAL_FLOAT)
    numeric = [field in _TRUTHS or any(p.fullmatch(field) for p in patterns) for field in fields if field]
    first = next((field for field in fields if field), "")
    return not numeric or (not numeric[0] and first[0] not in "+-.0123456789" and 2 * sum(numeric) <= len(numeric))


def _fields(text: str, name: str, dtype: DType) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields. An empty cell between two others is an empty field."""
    text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text.lower())
    text = _without_addresses(_array_body(text, name), name)
    if bracketed := re.search(r"\(\s*[0-9][0-9.]*\s*\)", text):
        line_number = text.count("\n", 0, bracketed.start()) + 1
        cause = f"{bracketed[0][:40]!r} may be a spreadsheet's negative number; write it with a sign, without brackets"
        raise invalid(f"{name}, line {line_number}: {cause}")
    text = _with_decimal_points(text, name, dtype)
    for number, line in enumerate(text.translate(_BLANKS).splitlines(), 1):
        cells = re.split("[,;|]", line.strip().strip(",;| \t"))
        if cells != [""]:
            yield number, [field for cell in cells for field in cell.split() or [""]]


def _array_body(text: str, name: str) -> str:
    """Of C source, only the array's initialiser, on the same lines. A length may be declared before or after it."""
    starts = [match.end() - 1 for match in _C_ARRAY.finditer(text)]
    if len(starts) > 1:
        raise invalid(f"{name} declares {len(starts)} arrays; put each tensor in a file of its own")
    if not starts:
        return text
    return "\n" * text.count("\n", 0, starts[0]) + re.split(r"\}\s*+;", text[starts[0] :], maxsplit=1)[0]


def _without_addresses(text: str, name: str) -> str:
    """Removes a debugger's addresses, as it prints whole elements.

    Other dumps with addresses are refused, because their text does not show the order of the bytes in a group.
    """
    if dump := _DUMP_ADDRESS.search(text):
        cause = "this is a dump with addresses; remove them, or make raw bytes of it, as `xxd -r` and `objcopy` do"
        line_number = text.count("\n", 0, dump.start()) + 1
        raise invalid(f"{name}, line {line_number}: {cause}")
    return _DEBUGGER_ADDRESS.sub("", text)


def _with_decimal_points(text: str, name: str, dtype: DType) -> str:
    """A comma belongs to a number if that stands in quotes, or if semicolons or tabs set the cells apart."""
    pattern = r'(?<=")-?\d+(?:,\d+)+(?:\.\d+)?(?:e[-+]?\d+)?(?=")'
    if re.search(r"\d[;\t] ?-?\d", text) and not re.search(r"[\[{]|0x|, ", text):
        pattern = r"(?<![\d.,])\d[\d.]*+(?:,[\d.]++)+"
    cells = re.findall(pattern, text)
    unclear = [cell for cell in cells if cell.count(",") > 1 or "." in cell or not is_floating(dtype)]
    if cells and (unclear or all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in cells)):
        cause = f"the comma in {(unclear or cells)[0][:40]!r} is ambiguous"
        raise invalid(f"{name}: {cause}; write decimal points, and no thousands separators")
    return re.sub(pattern, lambda cell: cell[0].replace(",", "."), text) if cells else text


def uneven_line(data: bytes, name: str, dtype: DType) -> str:
    """The end of a message about a wrong count, if one row of a table stands out."""
    lengths = {line: len(row) for line, row in _fields(decode_text(data, name), name, dtype) if not _is_title(row)}
    usual = max(counts := Counter(lengths.values()), key=counts.__getitem__, default=0)
    odd = [line for line, length in lengths.items() if length != usual]
    return f"; line {odd[0]} has {lengths[odd[0]]}, where most have {usual}" if odd else ""


class _Converter:
    """A field as a Python number that `dtype` holds. A ValueError's text continues a sentence about the field."""

    def __init__(self, dtype: DType) -> None:
        self._dtype = dtype
        self._name = dtype.name
        self._floating = is_floating(dtype)
        if not self._floating:
            self._low, self._high = (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))

    def __call__(self, field: str) -> int | float:
        value: int | float
        if not self._floating and (match := _INTEGER.fullmatch(field)):
            value = int(match[1])
        elif match := _DECIMAL.fullmatch(field):
            value = float(match[1])
            if math.isinf(value) and "inf" not in field:
                raise ValueError(f"is a number that {self._name} cannot hold")
        elif match := _HEXADECIMAL.fullmatch(field):
            value = self._hexadecimal(*match.groups())
        elif match := _HEXADECIMAL_FLOAT.fullmatch(field):
            value = float.fromhex(match[1])
        elif field in _TRUTHS:
            value = _TRUTHS[field]
        elif not field:
            raise ValueError("is an empty cell; every element needs a number")
        else:
            advice = "; hexadecimal needs 0x" if re.fullmatch("[0-9a-f]+", field) else ""
            raise ValueError(f"is not a number{advice}")
        if not self._holds(value):
            raise ValueError(f"is a number that {self._name} cannot hold")
        return value if self._floating else int(value)

    def _hexadecimal(self, sign: str, digits: str) -> int | float:
        """Without a sign it gives an element's bits, as a debugger prints them."""
        value, size = int(digits, 16), self._dtype.itemsize
        if self._floating:
            if sign or (value and len(digits) != 2 * size):
                raise ValueError(f"is ambiguous: give all {2 * size} digits of the {self._name}'s bits, or a decimal")
            return float(np.array(value, f"u{size}").view(self._dtype))
        if sign or self._dtype.kind != "i" or value >> 8 * size:
            return -value if sign == "-" else value
        return value - (1 << 8 * size) if value > self._high else value

    def _holds(self, value: int | float) -> bool:
        if not self._floating:
            return self._low <= value <= self._high and value == int(value)
        if abs(value) <= 65504 or not math.isfinite(value):  # the largest float16
            return True
        with np.errstate(over="ignore"):
            return bool(np.isfinite(np.array(value).astype(self._dtype)))
