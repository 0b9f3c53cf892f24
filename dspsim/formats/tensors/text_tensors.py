"""Decides whether rows of written numbers fit a tensor, and whether they are its elements or its bytes."""

import re
from math import prod

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.text_numbers import element
from dspsim.formats.tensors.text_rows import Row, Text, refuse, split_text
from dspsim.program.dtypes import Array, describe, is_floating
from dspsim.program.records import TensorSpec

_NARROWEST_WRAP = 4  # fewer numbers on each of many lines are columns, such as a time and a value


def read_text(data: bytes, name: str, spec: TensorSpec, stacked: bool) -> Array | bytes:
    """The elements in reading order, or the bytes of a dump of memory. The caller checks how many there are."""
    text = split_text(data, name)
    prefix = "0x" if suffix_of(name) == ".hex" else ""
    fields = [field if "x" in field else prefix + field for row in text.lines for field in row.fields if field]
    if not text.lines and spec.nbytes:
        raise invalid(f"{name} has 0 numbers; if it has some in another encoding, save it as UTF-8")
    is_whole = not stacked and len(fields) == prod(spec.shape)  # so a missing or an extra number would have shown
    lines = _without_margins(text, is_whole)
    if is_whole and b"\t" in data:  # several tabs may align one column
        lines = [Row(line, list(filter(None, written))) for line, written in lines]
    if _is_memory(text, fields, name, spec, is_whole, stacked):
        return bytes(int(field, 16) for field in fields)
    values = []
    with np.errstate(all="ignore"):
        for line, written in lines:
            for field in written:
                try:
                    values.append(element(prefix + field if field and "x" not in field else field, spec.dtype))
                except (ValueError, OverflowError) as error:
                    refuse(name, line, f"{field[:40]!r} {error}")
    if values:
        _check_rows(lines if text.is_table else text.rows, text, name, spec, is_whole)
    return np.array(values, np.float64 if is_floating(spec.dtype) else spec.dtype).astype(spec.dtype, copy=False)


def _without_margins(text: Text, is_whole: bool) -> list[Row]:
    """Drops the empty cells at the ends of lines, and the empty columns in front of a table.

    A lone row keeps them unless the tensor is whole without them, since they may be missing elements.
    """
    starts = [next((at for at, field in enumerate(row.fields) if field), 0) for row in text.lines]
    if text.is_table and len(starts) == 1 and not is_whole:
        return text.lines
    margin, rows = min(starts, default=0), []
    for (line, fields), start in zip(text.lines, starts, strict=True):
        end = max((at for at, field in enumerate(fields) if field), default=0) + 1
        rows.append(Row(line, fields[margin if text.is_table else start : end]))
    return [row for row in rows if text.is_table or any(row.fields)]


def _is_memory(text: Text, fields: list[str], name: str, spec: TensorSpec, is_whole: bool, stacked: bool) -> bool:
    size = spec.dtype.itemsize
    digits = "{1,2}" if text.unit == 1 else "{2}"
    are_bytes = bool(fields) and all(re.fullmatch(f"0x[0-9a-f]{digits}", field) for field in fields)
    if are_bytes and text.unit == 1 and (size > 1 or len(text.rows) == 1 or text.is_table):
        return True
    if text.unit and text.unit != size and not is_whole:
        raise invalid(f"{name} holds numbers of {text.unit} byte(s), but {spec.dtype.name} takes {size}")
    if not are_bytes or size == 1 or text.unit or is_whole:
        return False
    if not is_floating(spec.dtype) and (stacked or (spec.dynamism and len(fields) != spec.nbytes)):
        cause = f"could hold bytes or {spec.dtype.name} elements; write {2 * size} digits for each, or save raw bytes"
        raise invalid(f"{name} {cause}")
    return True


def _check_rows(rows: list[Row], text: Text, name: str, spec: TensorSpec, is_whole: bool) -> None:
    """A table is one row, one column, or has the tensor's last dimensions in each row."""
    shape = [size for size in spec.shape if size != 1] or [1]
    widths, width = [prod(shape[axis:]) for axis in reversed(range(len(shape)))], len(rows[0].fields)
    counts_rows = (len(rows) > 1 or not is_whole) and all(row.fields[0] == str(at) for at, row in enumerate(rows))
    if text.is_table and counts_rows and len(text.title) == width - 1 > 0:
        refuse(name, rows[0].line, "the first column has no name and counts the rows; save the table without an index")
    if text.is_table and len(rows) == 1 and not is_whole and len(text.title) == width + 1 > 2:
        refuse(name, rows[0].line, f"the row has {width} numbers, but the header names {width + 1}")
    if len(rows) == 1 or (
        is_whole and (text.is_table or len(shape) == 1) and _is_wrapped_list(rows, text.title, shape)
    ):
        return
    if width not in (1, *widths):
        needed = f"{describe(spec.dtype, spec.shape)} takes {' or '.join(map(str, widths))} in a row, or one column"
        advice = "check for an index or label column, decimal commas or a transposed table"
        refuse(name, rows[0].line, f"the row has {width} numbers, but {needed}; {advice}")
    if odd := next((row for row in rows if len(row.fields) != width), None):
        refuse(name, odd.line, f"the row has {len(odd.fields)} number(s), but line {rows[0].line} has {width}")
    if text.is_table and not is_whole and not text.title and _numbers_its_columns(rows, name, spec):
        refuse(name, rows[0].line, "this may be a header of numbers; remove it, or put a line of names above it")


def _is_wrapped_list(rows: list[Row], title: list[str], shape: list[int]) -> bool:
    """Whether the lines are merely where a long list was broken, and resemble no table of another shape."""
    width, lengths = len(rows[0].fields), [len(row.fields) for row in rows]
    if len(title) == width > 1 and len(set(lengths)) == 1:
        return False
    if len(shape) == 1:
        return width >= min(_NARROWEST_WRAP, len(rows)) or len(set(lengths)) > 1
    if width < _NARROWEST_WRAP or set(lengths[:-1]) != {width}:
        return False
    if lengths[-1] != width:
        return len(rows) > 2 or abs(width - shape[-1]) > 1
    return abs(width - shape[-1]) > 1 and width not in shape and len(rows) != shape[-1]


def _numbers_its_columns(rows: list[Row], name: str, spec: TensorSpec) -> bool:
    """pandas heads a table with 0, 1, 2, ... Data may begin so too, but then it counts on or is written alike."""
    first, width = rows[0].fields, len(rows[0].fields)
    if suffix_of(name) not in (".csv", ".tsv") or first != [str(column) for column in range(width)]:
        return False
    if all("." in row.fields[0] for row in rows[1:]):
        return True
    return rows[1].fields[0] != str(width) if width > 1 else bool(spec.dynamism)  # there, no count shows an extra row
