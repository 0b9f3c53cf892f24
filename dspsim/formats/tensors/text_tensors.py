"""Decides whether rows of written numbers fit a tensor, and whether they are its elements or its bytes."""

import re
from math import prod

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.text_numbers import element, misread
from dspsim.formats.tensors.text_rows import Row, Text, split_text
from dspsim.program.dtypes import Array, DType, describe, is_floating
from dspsim.program.records import TensorSpec

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NARROWEST_WRAP = 4  # fewer numbers on each line are columns, such as a time and a value


def read_text(data: bytes, name: str, spec: TensorSpec, stacked: bool) -> Array | bytes:
    """The elements in reading order, or the bytes of a dump of memory. The caller checks how many there are."""
    text = split_text(data, name, spec.dtype, stacked)
    fields = [field for row in text.rows for field in row.fields if field]
    if not text.rows and spec.nbytes:
        advice = "lines of words are skipped as a title; if the file is in another encoding, save it as UTF-8"
        raise invalid(f"{name} has 0 numbers: {advice}")
    is_whole = not stacked and len(fields) == prod(spec.shape)  # so a missing or an extra number would have shown
    if text.header is not None and (is_whole or len(text.rows) > 1):  # at the ends of a lone row, cells may be missing
        text = text._replace(rows=_without_margins(text.rows))
    if _is_memory(text, name, spec, is_whole, stacked):
        return bytes(int(field, 16) for field in fields)
    _check_thousands(text, name)
    values = _values(text, name, spec.dtype)
    if text.header is not None and text.rows and (len(text.rows) > 1 or not is_whole):
        _check_header(text.rows, text.header, name)
        if not is_whole:
            _check_first_row(text.rows, text.header, name, spec)
    if len(text.rows) > 1 and not (is_whole and _is_wrapped_list(text, spec)):
        _check_widths(text.rows, name, spec)
    return values


def _without_margins(rows: list[Row]) -> list[Row]:
    """Drops the empty columns in front of a table, and the empty cells at the end of each row."""
    filled = [[at for at, field in enumerate(row.fields) if field] or [0] for row in rows]
    margin = min((columns[0] for columns in filled), default=0)
    return [Row(row.line, row.fields[margin : columns[-1] + 1]) for row, columns in zip(rows, filled, strict=True)]


def _is_memory(text: Text, name: str, spec: TensorSpec, is_whole: bool, stacked: bool) -> bool:
    size, fields = spec.dtype.itemsize, [field for row in text.rows for field in row.fields]
    byte = ("(0x)?" if suffix_of(name) == ".hex" else "0x") + ("[0-9a-f]{1,2}" if text.unit == 1 else "[0-9a-f]{2}")
    are_bytes = bool(fields) and all(re.fullmatch(byte, field) for field in fields)
    if are_bytes and text.unit == 1 and (size > 1 or len(text.rows) == 1):
        return True
    if text.unit and text.unit != size and not is_whole:
        raise invalid(f"{name} holds numbers of {text.unit} byte(s), but {spec.dtype.name} takes {size}")
    if not are_bytes or size == 1 or text.unit or is_whole:
        return False
    if not is_floating(spec.dtype) and (stacked or (spec.dynamism and len(fields) != spec.nbytes)):
        cause = f"could hold bytes or {spec.dtype.name} elements; write {2 * size} digits for each, or save raw bytes"
        raise invalid(f"{name} {cause}")
    return True


def _values(text: Text, name: str, dtype: DType) -> Array:
    is_hexadecimal, values = suffix_of(name) == ".hex", []
    with np.errstate(all="ignore"):
        for line, fields in text.rows:
            for field in fields:
                number = "0x" + field if is_hexadecimal and field and "x" not in field else field
                try:
                    values.append(element(number.replace(",", "."), dtype))
                except (ValueError, OverflowError) as error:
                    raise misread(name, _line_of(field, text.lines, line), f"{field[:40]!r} {error}") from None
    return np.array(values, np.float64 if is_floating(dtype) else dtype).astype(dtype, copy=False)


def _check_thousands(text: Text, name: str) -> None:
    """A comma in a cell is decimal, and so is a point, unless both occur or all could set thousands apart."""
    cells = [(line, field) for line, fields in text.rows for field in fields]
    commas = [(line, cell) for line, cell in cells if re.match(r"[-+\d.]*+,\d", cell)]
    points = [(line, cell) for line, cell in cells if "." in cell]
    # Semicolons separate the cells where the decimal sign is a comma, and there a point sets thousands apart.
    has_semicolons = text.header is not None and any(";" in text.lines[row.line - 1] for row in text.rows)
    doubted = commas or (points if has_semicolons else [])
    unclear = [(line, cell) for line, cell in commas if "." in cell or cell.count(",") > 1]
    if (commas and points) or all(_THOUSANDS.fullmatch(cell) for _, cell in doubted):
        unclear += doubted
    for line, cell in unclear:
        sign = "comma" if commas else "point"
        cause = f"the {sign} in {cell[:40]!r} is ambiguous; write decimal points, no thousands separators"
        raise misread(name, line, f"{cause}, and commas between the cells")


def _line_of(field: str, lines: list[str], first: int) -> int:
    """A row in brackets may take several lines."""
    pattern = re.compile(rf"(?<![-\w.]){re.escape(field)}(?![\w.])" if field else r",\s*+,|^\s*+,")
    return next((at for at, line in enumerate(lines[first - 1 :], first) if pattern.search(line)), first)


def _check_header(rows: list[Row], header: list[str], name: str) -> None:
    line, width = rows[0].line, len(rows[0].fields)
    if len(header) == width - 1 > 0 and all(row.fields[0] == str(at) for at, row in enumerate(rows)):
        raise misread(name, line, "the first column has no name and counts the rows; save the table without an index")
    if len(rows) == 1 and len(header) == width + 1 > 2:
        raise misread(name, line, f"the row has {width} numbers, but the header names {width + 1}")


def _check_first_row(rows: list[Row], header: list[str], name: str, spec: TensorSpec) -> None:
    """Where no count of elements would show it, refuses a number taken for a header, and the reverse."""
    first, width = rows[0], len(rows[0].fields)
    if width == 1 and re.fullmatch(r"\S+ (-\d+|-?\d+[.,]\d+)", title := " ".join(header)):
        raise misread(name, first.line, f"{title[:40]!r} above this line may be the first number; remove or mend it")
    if header or len(rows) == 1 or first.fields != [str(column) for column in range(width)]:
        return
    if width == 1 and suffix_of(name) not in (".csv", ".tsv"):  # a plain list often begins with 0
        return
    # pandas heads a table with 0, 1, 2, ... Data may begin so too, but then it counts on and is written alike.
    count_would_show = not spec.dynamism and prod(spec.shape) > 1
    is_data = rows[1].fields[0] == str(width) if width > 1 else count_would_show
    if not is_data or all("." in row.fields[0] for row in rows[1:]):
        raise misread(name, first.line, "this may be a header of numbers; remove it, or put a line of names above it")


def _is_wrapped_list(text: Text, spec: TensorSpec) -> bool:
    """Full lines are no table if the last is shorter, or if they have neither a header nor any size of the tensor."""
    if text.header is None:
        return max(spec.shape) == prod(spec.shape) and len(text.rows[0].fields) >= _NARROWEST_WRAP
    width = len(text.rows[0].fields)
    if width < _NARROWEST_WRAP or any(len(row.fields) != width for row in text.rows[:-1]):
        return False
    is_rectangle = len(text.rows[-1].fields) == width
    return not is_rectangle or not (len(text.header) == width or {width, len(text.rows)} & set(spec.shape))


def _check_widths(rows: list[Row], name: str, spec: TensorSpec) -> None:
    """Several rows are one column, or each has the tensor's last dimensions."""
    shape, width = [size for size in spec.shape if size != 1] or [1], len(rows[0].fields)
    widths = [prod(shape[axis:]) for axis in reversed(range(len(shape)))]
    if width not in (1, *widths):
        needed = f"{describe(spec.dtype, spec.shape)} takes {' or '.join(map(str, widths))} in a row, or one column"
        advice = "check for an index or label column, decimal commas or a transposed table"
        raise misread(name, rows[0].line, f"the row has {width} numbers, but {needed}; {advice}")
    if odd := next((row for row in rows if len(row.fields) != width), None):
        raise misread(name, odd.line, f"the row has {len(odd.fields)} number(s), but line {rows[0].line} has {width}")
