"""ExecuTorch's scalar types as NumPy types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

UINT8, INT8, INT16, UINT16 = np.dtype("uint8"), np.dtype("int8"), np.dtype("int16"), np.dtype("uint16")
INT32, INT64, BOOL = np.dtype("int32"), np.dtype("int64"), np.dtype("bool")
FLOAT16, FLOAT32, FLOAT64 = np.dtype("float16"), np.dtype("float32"), np.dtype("float64")
COMPLEX64 = np.dtype("complex64")

SCALAR_TYPE_CODES = {
    "uint8": 0,
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "int64": 4,
    "float16": 5,
    "float32": 6,
    "float64": 7,
    "bool": 11,
    "bfloat16": 15,
    "uint16": 27,
    "uint32": 28,
    "uint64": 29,
}
COMPLEX64_CODE = 9  # kept apart: only the tensors inside a method of a .pte may have this type
_BITS16 = 22  # older compilers' spelling of uint16
_NAMES = {code: name for name, code in SCALAR_TYPE_CODES.items()} | {_BITS16: "uint16"}


def dtype_named(name: str) -> DType:
    """`name` is a key of SCALAR_TYPE_CODES."""
    if name == "bfloat16":
        import ml_dtypes  # slow to import, and seldom needed

        bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(name)


def dtype_of_code(code: int) -> DType | None:
    """None for a scalar type that is not in SCALAR_TYPE_CODES, such as the complex and 8-bit float types."""
    return dtype_named(_NAMES[code]) if code in _NAMES else None


def is_floating(dtype: DType) -> bool:
    return dtype.kind not in "iub"


def fits_int64(number: int) -> bool:
    """A program holds every integer as an int64."""
    return -(2**63) <= number < 2**63


def describe(dtype: DType, shape: tuple[int, ...]) -> str:
    """As in `int8[1, 3, 32]`."""
    return f"{dtype.name}{list(shape)}"
