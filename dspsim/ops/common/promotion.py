"""ExecuTorch's rules for the types of elementwise operators."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from dspsim.program.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor

# Sets of types go by name, since bfloat16's dtype is slow to import. `C_` sets leave out the 16-bit floats.
INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
C_FLOATS = ("float32", "float64")
FLOATS = ("float16", "bfloat16", *C_FLOATS)
C_NUMBERS = INTEGERS + C_FLOATS
NUMBERS = INTEGERS + FLOATS
INTEGERS_AND_BOOL = (*INTEGERS, "bool")
C_TYPES = (*C_NUMBERS, "bool")
ALL_TYPES = (*NUMBERS, "bool")

_LARGEST = {
    "float16": 65504.0,
    "bfloat16": float.fromhex("0x1.fep127"),
    "float32": float.fromhex("0x1.fffffep127"),
    "float64": float.fromhex("0x1.fffffffffffffp1023"),
}


def check_type(ctx: KernelRuntimeContext, tensor: Tensor, allowed: Sequence[str]) -> None:
    if tensor.declared and tensor.dtype.name not in allowed:
        ctx.fail(f"{ctx.name(tensor)} must be {' or '.join(allowed)}, found {tensor.dtype.name}")


def check_kernel_type(ctx: KernelRuntimeContext, tensor: Tensor, types: Sequence[str] = ALL_TYPES) -> None:
    """`types` are those that upstream's kernel is compiled for, less any that it lacks in the target's release."""
    lacking = ctx.target.release.types_lacking(ctx.operator)
    check_type(ctx, tensor, [name for name in types if name not in lacking] if lacking else types)


def check_castable(ctx: KernelRuntimeContext, dtype: DType, out: Tensor) -> None:
    """Refuses an `out` of a lower category than the result: an integer for a float, or a bool for a number."""
    if is_floating(dtype):
        check_type(ctx, out, FLOATS)
    else:
        check_type(ctx, out, ALL_TYPES if dtype == BOOL else NUMBERS)


def scalar_type(value: Scalar) -> DType:
    """The type that a number gives a result when nothing else decides it."""
    return BOOL if isinstance(value, bool) else INT64 if isinstance(value, int) else FLOAT32


def _category(dtype: DType) -> int:
    """Bools rank below integers, and integers below floats."""
    return 2 if is_floating(dtype) else int(dtype != BOOL)


def _promote(a: DType, b: DType) -> DType:
    if a == b or _category(a) != _category(b):
        return max(a, b, key=_category)
    if is_floating(a):
        return FLOAT64 if FLOAT64 in (a, b) else FLOAT32
    return np.promote_types(a, b)


def common_type(*values: Tensor | Scalar) -> DType:
    """The type to which the operands are promoted.

    A tensor of rank 0 counts like any other, unlike in PyTorch. A number counts only if its category is higher than
    that of every tensor, as a float's is among integers.
    """
    common = BOOL
    for value in values:
        if isinstance(value, Tensor):
            common = _promote(common, value.dtype)
    return max([common, *(scalar_type(value) for value in values if not isinstance(value, Tensor))], key=_category)


def floating(dtype: DType) -> DType:
    """The result type of a function such as `exp`: float32 for integers and bool."""
    return dtype if is_floating(dtype) else FLOAT32


def is_short_float(dtype: DType) -> bool:
    return dtype.itemsize == 2 and is_floating(dtype)


def compute_type(dtype: DType) -> DType:
    """The type in which an elementwise kernel computes: it widens 16-bit floats."""
    return FLOAT32 if is_short_float(dtype) else dtype


def fits(value: Scalar, dtype: DType) -> bool:
    """Whether the number lies in the type's range. Infinities and NaN lie in that of every float."""
    if dtype == BOOL:
        return True
    if is_floating(dtype):
        return not isfinite(value) or abs(value) <= _LARGEST[dtype.name]
    limits = np.iinfo(dtype)
    return limits.min <= value <= (float(limits.max) if isinstance(value, float) else limits.max)


def check_no_overflow(ctx: KernelRuntimeContext, name: str, value: Scalar, dtype: DType) -> None:
    """Upstream's check before it narrows a number. It lets a negative integer wrap into an unsigned type."""
    if not ctx.target.release.checks_scalar_overflow:
        return
    magnitude = abs(value) if dtype.kind == "u" and isinstance(value, int) else value
    if ctx.target.release.fractions_fit_up_to_next_integer:
        magnitude = truncated(magnitude, dtype)
    ctx.check(fits(magnitude, dtype), f"{name} must fit in {dtype.name}, found {value}")


def truncated(value: Scalar, dtype: DType) -> Scalar:
    """A positive float as the whole number that an integer type would get."""
    return int(value) if dtype.kind in "iu" and isinstance(value, float) and isfinite(value) and value > 0 else value
