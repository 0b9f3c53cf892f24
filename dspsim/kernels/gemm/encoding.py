"""How a product's two operands are staged for the micro-kernels: the input as rows, the weights as columns."""

from typing import NamedTuple

from dspsim.kernels._isa import FORMATS
from dspsim.program.dtypes import DType


class Staging(NamedTuple):
    format: int
    itemsize: int


_STAGINGS = {name: Staging(FORMATS[name], size) for name, size in (("narrow", 1), ("wide", 2), ("ordered", 4))}
_STAGINGS |= {"fused": _STAGINGS["ordered"], "chained": _STAGINGS["narrow"]}
_FEW_ROWS = 2


class Encoding(NamedTuple):
    """The formats of the two operands, and how their zero points are taken off.

    Each zero point is an `offset` plus a `rest`. Staging subtracts the offset, which brings the values into the
    format's range. The rest is corrected for in the sums afterwards, modulo 2^32.

    Padding stands for the input's zero point, so it is staged as `row_rest`, which must then fit the format.
    Correcting for `column_rest` takes the sum of each row, which staging has only if the window has one tap.
    """

    name: str  # a key of FORMATS: narrow and chained are 8-bit, wide int16, mixed wide by narrow, the rest float32
    row_offset: int = 0
    column_offset: int = 0
    row_rest: int = 0
    column_rest: int = 0

    @property
    def format(self) -> int:
        return FORMATS[self.name]

    @property
    def rows(self) -> "Staging":
        return _STAGINGS["wide" if self.name == "mixed" else self.name]

    @property
    def columns(self) -> "Staging":
        return _STAGINGS["narrow" if self.name == "mixed" else self.name]

    @property
    def column_unit_bytes(self) -> int:
        return 4 * self.columns.itemsize // self.rows.itemsize


def integer_range(dtype: DType) -> tuple[int, int]:
    low = -(1 << 8 * dtype.itemsize - 1) if dtype.kind == "i" else 0
    return low, low + (1 << 8 * dtype.itemsize) - 1


def wrapped(value: int, dtype: DType) -> int:
    """As C narrows an integer."""
    low, high = integer_range(dtype)
    return (value - low) % (high - low + 1) + low


def fits_int16(dtype: DType, zero: int) -> bool:
    low, high = integer_range(dtype)
    return low - zero >= -(2**15) and high - zero < 2**15


def integer_encoding(
    narrow: DType | None, dtypes: tuple[DType, DType], zeros: tuple[int, int], padded: bool, one_tap: bool, rows: int
) -> Encoding | None:
    """The fastest encoding that gives exact sums, or None if there is none.

    `dtypes` and `zeros` are those of the input and the weights. `narrow` is the type in which the instruction set
    multiplies 8-bit rows, or None if it has no such product.
    """
    (row_low, row_high), (column_low, _) = integer_range(dtypes[0]), integer_range(dtypes[1])
    if narrow is not None and dtypes[0].itemsize == dtypes[1].itemsize == 1:
        encoding = _with_offsets("narrow", (row_low - integer_range(narrow)[0], column_low + 128), zeros)
        if (one_tap or not encoding.column_rest) and (not padded or row_low <= zeros[0] <= row_high):
            return encoding
    row, column = (zero if fits_int16(dtype, zero) else 0 for dtype, zero in zip(dtypes, zeros, strict=True))
    if narrow is None and rows <= _FEW_ROWS and one_tap and row == zeros[0] and dtypes[1].itemsize == 1:
        return _with_offsets("mixed", (row, column_low + 128), zeros)
    encoding = _with_offsets("wide", (row, column), zeros)
    return encoding if (one_tap or not encoding.column_rest) and not (padded and encoding.row_rest) else None


def chained_encoding(dtypes: tuple[DType, DType], zeros: tuple[int, int], padded: bool) -> Encoding | None:
    """The rows as uint8, and the weights less their zero point. None if they cannot be put so."""
    (row_low, row_high), (column_low, column_high) = map(integer_range, dtypes)
    fit = column_low <= zeros[1] <= column_high and (not padded or row_low <= zeros[0] <= row_high)
    one_byte = dtypes[0].itemsize == dtypes[1].itemsize == 1
    return _with_offsets("chained", (row_low, zeros[1]), zeros) if one_byte and fit else None


def _with_offsets(name: str, offsets: tuple[int, int], zeros: tuple[int, int]) -> Encoding:
    rests = ((zero - offset + 2**31) % 2**32 - 2**31 for zero, offset in zip(zeros, offsets, strict=True))
    return Encoding(name, *offsets, *rests)
