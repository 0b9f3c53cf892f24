"""The integer requantizer by itself, and the compiler's way to make its parameters. See docs/arithmetic.md."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dspsim import limits
from dspsim.errors import invalid, memory_errors_reported
from dspsim.kernels.engine.plan import run_once
from dspsim.kernels.isa import current_isa
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Quantize
from dspsim.kernels.quantize.requantization import MAX_SHIFT, Requantization, Rounding
from dspsim.program.dtypes import FLOAT32, INT32, Array

_ROUNDINGS = {"double": Rounding.DOUBLE, "double_negated": Rounding.DOUBLE_NEGATED, "single": Rounding.SINGLE}
_CHUNK = 2**17  # elements in one kernel call, which bounds the memory beside the result


def requantize(acc: ArrayLike, multiplier: ArrayLike, shift: ArrayLike, rounding: str = "double") -> Any:
    """acc * multiplier * 2^(shift - 31), rounded to int32. The arguments are integers, and broadcast.

    `rounding` is "double", "double_negated" or "single". Where acc * 2^shift leaves int32, it saturates.
    """
    if not isinstance(rounding, str) or rounding not in _ROUNDINGS:
        raise invalid(f"rounding must be one of {', '.join(_ROUNDINGS)}, found {rounding!r}")
    current_isa()  # refuses a DSPSIM_ISA that cannot be used
    with memory_errors_reported():
        arrays = [
            _integers("acc", acc, -(2**31), 2**31 - 1),
            _integers("multiplier", multiplier, 0, 2**31 - 1),
            _integers("shift", shift, -MAX_SHIFT, MAX_SHIFT),
        ]
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError:
            shapes = ", ".join(str(list(array.shape)) for array in arrays)
            raise invalid(f"the shapes of acc, multiplier and shift do not broadcast: {shapes}") from None
        limits.ARENA_BYTES.check(prod(shape) * INT32.itemsize, "the result")
        result = np.empty(shape, INT32)
        if result.size:
            _fill(result.reshape(-1), arrays, _ROUNDINGS[rounding])
    return result[()] if not shape else result


def split_scale(scale: ArrayLike) -> tuple[Any, Any]:
    """The int32 multiplier and shift that the compiler makes of a scale, which it first narrows to float32.

    That float32 is exactly multiplier * 2^(shift - 31), with a multiplier from 2^30 up. A scale of 0 gives 0 and 0.
    """
    with memory_errors_reported():
        given = _array("scale", scale)
        if given.dtype.kind not in "fiu":
            raise invalid(f"scale must hold real numbers, found {given.dtype.name}")
        with np.errstate(all="ignore"):
            narrowed = given.astype(FLOAT32)
        if (outside := ~np.isfinite(narrowed) | (given < 0)).any():
            raise invalid(f"scale must be from 0 to {np.finfo(FLOAT32).max:.7g}, found {given[outside][0]}")
        significand, exponent = np.frexp(narrowed)
        return np.ldexp(significand, 31).astype(INT32), exponent.astype(INT32)


def _array(name: str, value: Any) -> Array:
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise invalid(f"{name} is not an array of numbers: {error}") from None


def _integers(name: str, value: Any, low: int, high: int) -> Array:
    array = _array(name, value)
    if not array.size:
        return array
    wanted = f"{name} must hold integers from {low} to {high}"
    is_huge = array.dtype == object and all(type(item) is int for item in array.flat)
    if array.dtype.kind not in "iu" and not is_huge:
        advice = "; dspsim.split_scale makes one from a scale" * (name == "multiplier" and array.dtype.kind == "f")
        raise invalid(f"{wanted}, found {array.dtype.name}{advice}")
    for extreme in (int(array.min()), int(array.max())):
        if not low <= extreme <= high:
            raise invalid(f"{wanted}, found {extreme if extreme.bit_length() <= 128 else 'a far larger one'}")
    return array.astype(INT32) if is_huge else array


def _fill(result: Array, arrays: list[Array], rounding: Rounding) -> None:
    """`result` is flat. Parameters that are one number stay so, which the vector code runs faster."""
    uniform = arrays[1].size == arrays[2].size == 1
    out, done = Operand.allocated(INT32, (min(result.size, _CHUNK),)), 0
    flags: Any = ["external_loop", "buffered"]
    for sums, *parts in np.nditer(arrays, flags, op_dtypes=[INT32] * 3, order="C", casting="unsafe", buffersize=_CHUNK):
        multiplier, shift = (int(part[0]) for part in parts) if uniform else parts
        piece = out.narrow(0, 0, sums.size)
        run_once(Quantize(Requantization(rounding, 1.0, 0, multiplier, shift)), [Operand.of(sums)], [piece])
        result[done : done + sums.size] = piece.array()
        done += sums.size
