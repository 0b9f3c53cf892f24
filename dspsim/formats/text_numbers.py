"""Numbers in text: CSV, a column from a debugger, a printed list or the body of a C array."""

import math
import re
from collections.abc import Iterator

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.dtypes import BOOL, Array, DType, is_floating
from dspsim.formats.files import decode_text

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|(?://|#)[^\r\n]*", re.DOTALL)
_BLANKS = str.maketrans(dict.fromkeys("[]{}()\"'", " ") | {"\N{MINUS SIGN}": "-", "\x1a": " "})
_INTEGER = re.compile(r"([-+]?[0-9]{1,400})(?:\.0*|[ul]*)")
_DECIMAL = re.compile(r"([-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan))f?")
_HEXADECIMAL = re.compile(r"([-+]?)0x([0-9a-f]{1,64})[ul]*")
_HEXADECIMAL_FLOAT = re.compile(r"([-+]?0x[0-9a-f.]+p[-+]?[0-9]+)f?")
_TRUTHS = {"true": 1, "false": 0}


def read_numbers(data: bytes, name: str, dtype: DType, bare_hexadecimal: bool = False) -> Array:
    """Every number in reading order. Lines of words above the first number are titles."""
    values: list[int | float] = []
    convert = _Converter(dtype)
    for line, fields in _fields(decode_text(data, name), name, dtype):
        if bare_hexadecimal:
            fields = [field if "x" in field else "0x" + field for field in fields]
        if not values and _is_title(fields):
            continue
        try:
            for field in fields:
                values.append(convert(field))
        except (ValueError, OverflowError) as error:
            raise Error(ErrorCode.InvalidArgument, f"{name}, line {line}: {field[:40]!r} {error}") from None
    return np.array(values, np.float64 if is_floating(dtype) else dtype).astype(dtype, copy=False)


def _is_title(fields: list[str]) -> bool:
    """A line that begins with a word and is mostly words. One slip in a line of numbers is no title."""
    patterns = (_DECIMAL, _INTEGER, _HEXADECIMAL, _HEXADECIMAL_FLOAT)
    numeric = [field in _TRUTHS or any(p.fullmatch(field) for p in patterns) for field in fields if field]
    first = next((field for field in fields if field), "")
    return not numeric or (not numeric[0] and first[0] not in "+-.0123456789" and 2 * sum(numeric) <= len(numeric))


def _fields(text: str, name: str, dtype: DType) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields. An empty cell between two others is an empty field."""
    text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text.lower())
    if declaration := re.match(r"[^={]*=\s*\{", text):
        text = "\n" * declaration[0].count("\n") + "{" + text[declaration.end() :]
    # Where semicolons, tabs or quotes set the cells apart, a comma between digits is a decimal comma.
    decimal_commas = re.search(r'\d"?[;\t] ?"?-?\d|"-?\d+,\d+"', text) and not re.search(r"[\[{]|\d\.\d|0x", text)
    if decimal_commas and (cells := re.findall(r"(?<![\d,])\d+,\d+", text) or re.findall(r"\d,\d", text)):
        if not is_floating(dtype) or all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in cells):
            cause = f"the comma in {cells[0][:40]!r} is ambiguous; write decimal points, and no thousands separators"
            raise Error(ErrorCode.InvalidArgument, f"{name}: {cause}")
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    for number, line in enumerate(text.translate(_BLANKS).splitlines(), 1):
        cells = re.split("[,;|]", line.strip().strip(",;| \t"))
        if cells != [""]:
            yield number, [field for cell in cells for field in cell.split() or [""]]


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
            raise ValueError("is not a number" + "; hexadecimal needs 0x" * bool(re.fullmatch("[0-9a-f]+", field)))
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
