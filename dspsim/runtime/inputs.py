"""Checks a caller's inputs against a method's, and converts them where that is what a user expects."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.program.dtypes import UINT16, Array, DType, describe, is_floating
from dspsim.program.records import MethodSpec, Shape, TensorSpec
from dspsim.runtime.tensor import Tensor, resize_tensor


def checked_inputs(method: MethodSpec, inputs: Any) -> list[Any]:
    if not isinstance(inputs, list | tuple):
        raise invalid(f"the inputs must be a list, as in execute([x]); found {type(inputs).__name__}")
    specs = method.input_specs
    if len(inputs) != len(specs):
        wanted = ", ".join(describe(s.dtype, s.shape) if isinstance(s, TensorSpec) else repr(s) for s in specs)
        raise invalid(f"method {method.name!r} takes {len(specs)} input(s) ({wanted}), found {len(inputs)}")
    checked = []
    for position, (spec, value) in enumerate(zip(specs, inputs, strict=True)):
        try:
            checked.append(_tensor(spec, value) if isinstance(spec, TensorSpec) else _scalar(spec, value))
        except Error as error:
            raise error.prefixed(f"method {method.name!r}, input {position}: ") from None
    shapes: dict[int, Shape] = {}
    for position, (index, value) in enumerate(zip(method.inputs, checked, strict=True)):
        if isinstance(value, np.ndarray) and shapes.setdefault(index, value.shape) != value.shape:
            cause = f"it is the same tensor as an earlier input, so it must have the shape {list(shapes[index])}"
            raise invalid(f"method {method.name!r}, input {position}: {cause}")
    return checked


def converted(value: Any, dtype: DType) -> Array:
    """Widening is free. Python's and NumPy's default types may also narrow, if no integer changes on the way.

    Any other type is refused: it suggests the wrong array, such as quantized data for a float input.
    """
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise invalid(f"expected an array of {dtype.name}: {error}") from None
    found = array.dtype.newbyteorder("=") if array.dtype.kind in "iuf" else array.dtype
    if dtype.name == "bfloat16" and found == UINT16:
        return array.astype(UINT16).view(dtype)
    same_family = found.kind + dtype.kind in ("ff", "ii", "uu", "ui")
    if found == dtype:
        return array.astype(dtype, copy=False)
    if same_family and np.can_cast(found, dtype):
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return array.astype(dtype)
    narrows_float = found.kind == "f" and is_floating(dtype)
    if not narrows_float and found.name not in ("float64", "int64", "uint64"):
        raise invalid(f"expected {dtype.name}, found {found.name}")
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if narrows_float:
            changed = np.isinf(result) & np.isfinite(array)
        else:
            changed = (result.astype(found) != array) | ((result < 0) != (array < 0)) | ~_in_range(array, dtype)
    if changed.any():
        place = tuple(int(i) for i in np.unravel_index(changed.argmax(), array.shape))
        raise invalid(f"element {list(place)} is {array[place]}, which {dtype.name} cannot hold")
    return result


def _in_range(array: Array, dtype: DType) -> Any:
    """Out of range, a conversion depends on the CPU and may come back unchanged by chance."""
    if array.dtype.kind == "f" and dtype.kind in "iu":
        return (array >= float(np.iinfo(dtype).min)) & (array < float(np.iinfo(dtype).max + 1))
    return np.True_


def _tensor(spec: TensorSpec, value: Any) -> Array:
    array = converted(value, spec.dtype)
    try:
        resize_tensor(Tensor(spec, None), array.shape)
    except Error as error:
        bound = f"at most the {math.prod(spec.shape)} elements of " if spec.dynamism else ""
        raise Error(error.code, f"expected {bound}shape {list(spec.shape)}, found {list(array.shape)}") from None
    return array


def _scalar(spec: Any, value: Any) -> Any:
    """A scalar input is fixed at export. Upstream only checks that the caller passes the same one."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(spec, float) and isinstance(value, int | float):
        same = (
            value == spec
            or abs(value - spec) <= 1e-4 + abs(1e-5 * spec) < math.inf
            or (value != value and spec != spec)
        )
    else:
        same = not isinstance(value, np.ndarray | Sequence) or isinstance(value, str)
        same = same and not isinstance(spec, tuple) and value == spec
    if not same:
        found = "an array" if isinstance(value, np.ndarray) else repr(value)[:80]
        raise invalid(f"expected {spec!r}, the value that the method was exported with; found {found}")
    return spec


def all_ones(method: MethodSpec) -> list[Any]:
    """The inputs that the stock runners use."""
    values = method.input_specs
    return [np.ones(value.shape, value.dtype) if isinstance(value, TensorSpec) else value for value in values]
