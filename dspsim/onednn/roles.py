"""The arrays that a problem reads and gives: checking a caller's, and making seeded ones."""

import math
import zlib
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.onednn.layouts import MemoryLayout
from dspsim.onednn.values import NUMPY_NAMES, quoted, unsupported
from dspsim.program.dtypes import FLOAT32, Array, DType, describe, dtype_named
from dspsim.program.records import Shape
from dspsim.runtime.inputs import converted

PHYSICAL = "_physical"  # ends the name of a role's flat form, which is in memory order
_TENSORS = ("src", "wei", "dst_in", "acc_in", "dst")  # the other roles may be given flat
_FINITE_IN_FLOAT16 = 30_000  # a centre and a half-width of this size add up to less than float16's largest value


class Role(NamedTuple):
    dtype: DType
    shape: Shape
    layout: MemoryLayout | None = None  # None where the problem leaves it open
    table: Callable[[], Array] | None = None  # makes the array, if the caller need not give it

    @property
    def size(self) -> int:
        """Elements, with padding. A size of 0 counts as 1, so the memory limit also bounds an empty tensor's shape."""
        return max(math.prod(length or 1 for length in self.shape), self.layout.size if self.layout else 0)


def numpy_type(name: str) -> DType:
    if name not in NUMPY_NAMES:
        raise unsupported(f"data type {name} is not modelled")
    return dtype_named(NUMPY_NAMES[name])


def real_number(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise invalid(f"{name} must be a number, found {type(value).__name__}")
    return float(converted(value if isinstance(value, np.floating) else _as_float(value), FLOAT32))


def _as_float(value: Any) -> float:
    return float(min(max(value, -1e300), 1e300)) if isinstance(value, int) else float(value)


def with_physical(roles: Mapping[str, Role]) -> dict[str, Role]:
    """Adds the flat form of each role that has a layout."""
    flat = {name + PHYSICAL: Role(role.dtype, (role.layout.size,)) for name, role in roles.items() if role.layout}
    return {**roles, **flat}


def with_physical_dst(results: dict[str, Array], dst: Role) -> dict[str, Array]:
    return results | ({"dst" + PHYSICAL: dst.layout.pack(results["dst"])} if dst.layout else {})


def named_array(name: str, value: Any, dtype: DType) -> Array:
    """`value` in that type. `name` is for errors."""
    try:
        return converted(value, dtype)
    except Error as error:
        raise error.prefixed(f"{name}: ") from None


def checked_array(name: str, value: Any, role: Role) -> Array:
    is_ready = type(value) is np.ndarray and value.dtype == role.dtype
    array: Array = value if is_ready else named_array(name, value, role.dtype)
    if array.shape == role.shape:
        return array
    if name not in _TENSORS and array.ndim <= 1 and array.size == math.prod(role.shape):
        return array.reshape(role.shape)
    raise invalid(f"{name}: expected shape {list(role.shape)}, found {list(array.shape)}")


def checked_arrays(given: Any, inputs: dict[str, Role], results: dict[str, Role]) -> dict[str, Array]:
    """One array for each input. Results among `given` are passed over, so that saved vectors can be fed back."""
    if not isinstance(given, Mapping):
        raise invalid(f'the arrays must be a dict by role, as in {{"src": a}}; found {type(given).__name__}')
    arrays = {name: _input(name, role, given) for name, role in inputs.items()}
    for name in given:
        if name not in inputs and name not in with_physical(inputs | results):
            raise invalid(f"this problem has no array {quoted(str(name))}; it reads {', '.join(inputs)}")
    return arrays


def _input(name: str, role: Role, given: Mapping[str, Any]) -> Array:
    array = checked_array(name, given[name], role) if name in given else None
    if role.layout and (flat := name + PHYSICAL) in given:
        unpacked = role.layout.unpack(checked_array(flat, given[flat], Role(role.dtype, (role.layout.size,))))
        if array is not None and array.tobytes() != unpacked.tobytes():
            raise invalid(f"{name} and {flat} hold different values; give one of them")
        return unpacked
    if array is not None:
        return array
    if role.table is None:
        found = ", ".join(map(str, given)) or "none"
        raise invalid(f"array {name!r} is missing: expected {describe(role.dtype, role.shape)}; found {found}")
    return role.table()


def seeded_array(name: str, role: Role, seed: int, centre: float, half_width: float) -> Array:
    """Each role has its own stream, so a problem gets the same data alone as in a batch.

    Made from raw bits, which unlike NumPy's distributions are the same in every release.
    """
    count = math.prod(role.shape)
    bits = np.random.PCG64([seed, zlib.crc32(name.encode())]).random_raw((count + 1) // 2).view(np.uint32)[:count]
    if role.dtype.kind in "iu":
        bounds = np.iinfo(role.dtype)
        reach, middle = int(min(max(half_width, 1), 2**30)), min(max(int(centre), bounds.min), bounds.max)
        low, high = max(middle - reach, bounds.min), min(middle + reach, bounds.max)
        bits %= np.uint32(high - low + 1)
        bits += np.uint32(low % 2**32)
        return bits.astype(role.dtype).reshape(role.shape)
    values = bits.view(np.int32).astype(FLOAT32)
    values *= np.float32(min(half_width, _FINITE_IN_FLOAT16) / 2**31)
    if half_width >= 4:  # every fourth becomes a whole or a half, on which roundings disagree
        values[::4] = np.rint(values[::4] * 2) / 2
    values += np.float32(round(min(max(centre, -_FINITE_IN_FLOAT16), _FINITE_IN_FLOAT16)))
    return values.astype(role.dtype, copy=False).reshape(role.shape)
