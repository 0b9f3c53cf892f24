"""The elements of a constant: written in the sequence, or in a NumPy file beside it."""

import os
from math import prod
from typing import Any

import numpy as np

from dspsim import limits
from dspsim.errors import invalid
from dspsim.formats.files import read_head
from dspsim.formats.tensors.npy import Archive, StoredArray, is_npy, is_npz, open_npy
from dspsim.program.dtypes import SCALAR_TYPE_CODES, Array, DType, describe
from dspsim.program.records import Shape
from dspsim.runtime.inputs import converted
from dspsim.sequence.fields import NON_FINITE, shown


class Folder:
    """Where a sequence's files are. `path` is None for a sequence that came as bytes."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._archives: dict[str, Archive] = {}
        self._bytes = 0

    def count(self, data: Array) -> None:
        """Checks the size of all data so far. A short sequence can fill large tensors, or name one file many times."""
        self._bytes += data.nbytes
        limits.ARENA_BYTES.check(self._bytes, "the sequence's constants and state")

    def array(self, file: str, key: str, shape: Shape | None) -> Array:
        """Refuses one that is larger than `shape` before it is read."""
        stored = self._stored(file, key)
        if shape is not None and prod(stored.shape) > max(prod(shape), 1):
            raise invalid(f"{stored.name} has shape {list(stored.shape)}, which does not fit {list(shape)}")
        return stored.read()

    def _stored(self, file: str, key: str) -> StoredArray:
        if self._path is None:
            raise invalid(f"{file!r} cannot be found, since the sequence came as bytes; load it by its path")
        parts = file.replace("\\", "/").split("/")
        if not parts[0] or ".." in parts or any(os.path.splitdrive(part)[0] for part in parts):
            raise invalid(f"{file!r} must be a relative path, in or below the sequence's folder")
        path = os.path.join(self._path, *parts)
        if path not in self._archives:
            head = b"" if os.path.exists(path) and not os.path.isfile(path) else read_head(path, 8)
            if is_npy(head):
                return open_npy(path)
            if not is_npz(head):
                raise invalid(f"{path} is not an .npz or .npy file")
            self._archives[path] = Archive(path)
        return self._archives[path].array(key)


def elements(data: Any, dtype: DType | None, shape: Shape | None) -> Array:
    """`data` has the shape, is flat, or is one number for every element."""
    if dtype is None:
        if not isinstance(data, np.ndarray | np.generic):
            raise invalid('the data needs a "dtype"')
        if data.dtype.name not in SCALAR_TYPE_CODES:
            raise invalid(f"ExecuTorch has no type {data.dtype.name}")
        dtype = data.dtype
    array = converted(data if isinstance(data, np.ndarray | np.generic) else _numbers(data, dtype), dtype)
    if shape is None or array.shape == shape:
        return array
    if array.ndim == 0:
        return np.broadcast_to(array, shape)
    if array.ndim != 1 or array.size != prod(shape):
        raise invalid(f"the data has shape {list(array.shape)}, which does not fit {describe(dtype, shape)}")
    return array.reshape(shape)


def _numbers(data: Any, dtype: DType) -> Array:
    try:
        items = np.array(data, object)
    except ValueError:
        raise invalid("the rows of the data differ in length") from None
    if items.ndim > limits.MAX_RANK:
        raise invalid(f"the data's rank is past ExecuTorch's limit of {limits.MAX_RANK}")
    flat = [float(item) if isinstance(item, str) and item in NON_FINITE else item for item in items.flat]
    for item in flat:
        if isinstance(item, list):
            raise invalid("the rows of the data differ in length")
        if not isinstance(item, int | float | np.number):
            raise invalid(f"the data holds {shown(item)}, which is not a number")
    if dtype.kind in "iub":  # one 1.0 must not take large integers through float64
        flat = [int(item) if isinstance(item, float) and abs(item) < 2**53 and item % 1 == 0 else item for item in flat]
    exact = dtype.kind in "iub" and not any(isinstance(item, float | np.floating) for item in flat)
    try:
        wide = (np.uint64 if max(flat, default=0) >= 2**63 else np.int64) if exact else np.float64
        return np.array(flat, wide).reshape(items.shape)
    except OverflowError:
        raise invalid(f"the data holds a number that {dtype.name} cannot hold") from None
