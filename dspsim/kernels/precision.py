"""The few types that sums and windows are compiled for, and how every other type maps to one of them."""

from dspsim.program.dtypes import FLOAT32, FLOAT64, INT64, SCALAR_TYPE_CODES, DType, is_floating


def working_dtype(dtype: DType) -> DType:
    """Holds every value of `dtype`. Integers that wrap in it wrap alike when they are narrowed again."""
    return INT64 if not is_floating(dtype) else FLOAT64 if dtype == FLOAT64 else FLOAT32


def type_codes(working: DType, precision: DType) -> tuple[int, int]:
    """A step's element type, and the type to which it rounds after each operation: 0 if there is none."""
    rounds = is_floating(working) and precision != working
    return SCALAR_TYPE_CODES[working.name], SCALAR_TYPE_CODES[precision.name] if rounds else 0
