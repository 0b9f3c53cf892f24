"""Strided views of memory: what kernel calls read and write."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dspsim.program.dtypes import Array, DType
from dspsim.program.records import Shape

ALIGNMENT = 64


def aligned_zeros(nbytes: int) -> Array:
    """Bytes that start on a cache line. The system supplies a large block's pages only when they are touched."""
    block = np.zeros(nbytes + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + nbytes]


class Storage:
    """A block of bytes: an arena, a constant, or a temporary, whose `data` is None until its plan is bound."""

    __slots__ = ("constant", "data", "derived", "following", "nbytes")

    def __init__(self, nbytes: int, data: Array | None = None, constant: bool = False) -> None:
        self.nbytes = nbytes
        self.data = data
        self.constant = constant
        self.following: Array | None = None  # see TensorSpec
        self.derived: dict[Hashable, Any] = {}  # what kernels made of a constant, such as packed weights

    @classmethod
    def allocated(cls, nbytes: int) -> "Storage":
        return cls(nbytes, aligned_zeros(nbytes))


def contiguous_strides(shape: Sequence[int]) -> Shape:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


class Operand(NamedTuple):
    storage: Storage
    offset: int  # in bytes
    dtype: DType
    shape: Shape
    strides: Shape  # in elements, never negative; 0 repeats an element

    @classmethod
    def dense(cls, storage: Storage, offset: int, dtype: DType, shape: Shape) -> "Operand":
        return cls(storage, offset, dtype, shape, contiguous_strides(shape))

    @classmethod
    def temporary(cls, dtype: DType, shape: Shape) -> "Operand":
        return cls.dense(Storage(prod(shape) * dtype.itemsize), 0, dtype, shape)

    @classmethod
    def allocated(cls, dtype: DType, shape: Shape) -> "Operand":
        return cls.dense(Storage.allocated(prod(shape) * dtype.itemsize), 0, dtype, shape)

    @classmethod
    def of(cls, array: Any, constant: bool = True) -> "Operand":
        """Shares the array's memory if that is contiguous and aligned."""
        array = np.require(array, requirements=["C", "A", "E"])
        data = array.reshape(-1).view(np.uint8)
        return cls.dense(Storage(array.nbytes, data, constant), 0, array.dtype, array.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    @property
    def constant(self) -> bool:
        return self.storage.constant

    @property
    def end(self) -> int:
        """The offset just past the last byte."""
        last = 0
        for size, stride in zip(self.shape, self.strides, strict=True):
            if not size:
                return self.offset
            last += (size - 1) * stride
        return self.offset + (last + 1) * self.dtype.itemsize

    @property
    def contiguous(self) -> bool:
        expected = 1
        for size, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if size != 1 and stride != expected:
                return 0 in self.shape
            expected *= size
        return True

    @property
    def inner_stride(self) -> int:
        """The stride of the last dimension that has several elements."""
        return next((t for s, t in zip(reversed(self.shape), reversed(self.strides), strict=True) if s > 1), 1)

    @property
    def memory_order(self) -> Shape:
        """The dimensions from the largest stride to the smallest."""
        return tuple(sorted(range(len(self.shape)), key=lambda dim: -self.strides[dim]))

    def overlaps(self, other: "Operand") -> bool:
        return self.storage is other.storage and max(self.offset, other.offset) < min(self.end, other.end)

    def strided(self, shape: Shape, strides: Shape, skip: int = 0) -> "Operand":
        """Any view that starts `skip` elements further on. The caller keeps it inside this one."""
        return Operand(self.storage, self.offset + skip * self.dtype.itemsize, self.dtype, shape, strides)

    def permute(self, dims: Sequence[int]) -> "Operand":
        return self.strided(tuple([self.shape[d] for d in dims]), tuple([self.strides[d] for d in dims]))

    def reshape(self, shape: Shape) -> "Operand":
        """For a contiguous operand only."""
        assert self.contiguous and prod(shape) == self.size
        return self.strided(shape, contiguous_strides(shape))

    def unsqueeze(self, dim: int) -> "Operand":
        return self.strided((*self.shape[:dim], 1, *self.shape[dim:]), (*self.strides[:dim], 0, *self.strides[dim:]))

    def broadcast_to(self, shape: Shape) -> "Operand":
        strides = [stride if size != 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.strided(shape, (0,) * (len(shape) - len(strides)) + tuple(strides))

    def narrow(self, dim: int, start: int, count: int, step: int = 1) -> "Operand":
        shape, strides = list(self.shape), list(self.strides)
        shape[dim] = count
        strides[dim] *= step if count > 1 else 1
        return self.strided(tuple(shape), tuple(strides), start * self.strides[dim] if 0 not in shape else 0)

    def bytes(self) -> Array:
        """From the first byte to the last, for a step to hold. Never empty, so element 0 always has an address."""
        assert self.storage.data is not None
        end = self.end
        assert end <= self.storage.nbytes
        return self.storage.data[self.offset : end] if end > self.offset else np.zeros(8, np.uint8)

    def flat(self) -> Array:
        """`bytes()` in the operand's own type, to be indexed with its strides."""
        return self.bytes().view(self.dtype)

    def array(self) -> Array:
        """A NumPy view of the same memory."""
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, self.bytes(), 0, strides)


def merge_dimensions(operands: Sequence[Operand]) -> tuple[list[int], list[list[int]]]:
    """The common shape with as few dimensions as walk the same elements (at least one), and each operand's strides."""
    shape: list[int] = []
    strides: list[list[int]] = [[] for _ in operands]
    for dim, size in enumerate(operands[0].shape):
        if size == 1:
            continue
        pairs = list(zip(operands, strides, strict=True))
        if shape and all(merged[-1] == operand.strides[dim] * size for operand, merged in pairs):
            shape[-1] *= size
            for operand, merged in pairs:
                merged[-1] = operand.strides[dim]
        else:
            shape.append(size)
            for operand, merged in pairs:
                merged.append(operand.strides[dim])
    return (shape, strides) if shape else ([1], [[1] for _ in operands])
