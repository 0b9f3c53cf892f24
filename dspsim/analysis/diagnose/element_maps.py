"""Follows the elements of a tensor through the kernel calls that only move them or map each to one result."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array


class ElementMap:
    """Numbers the elements of an operand, which must have its storage to itself, in row-major order."""

    def __init__(self, source: Operand) -> None:
        self._numbers = {source.storage: np.full(source.storage.nbytes // source.dtype.itemsize, -1, np.int32)}
        self._sizes = {source.storage: source.dtype.itemsize}
        self._view(source)[...] = np.arange(source.size, dtype=np.int32).reshape(source.shape)

    def through(self, calls: Iterable[Call]) -> "ElementMap":
        for call in calls:
            if not (call.kernel.pointwise or isinstance(call.kernel, Copy)):
                continue
            out = call.outputs[0]
            known = [found for operand in call.inputs if (found := self.at(operand)) is not None]
            size = out.dtype.itemsize
            if known and known[0].shape == out.shape and self._sizes.setdefault(out.storage, size) == size:
                self._numbers.setdefault(out.storage, np.full(out.storage.nbytes // size, -1, np.int32))
                self._view(out)[...] = known[0]
        return self

    def at(self, operand: Operand) -> Array | None:
        """The number of the element that each of the operand's comes from. None unless all come from one."""
        if self._sizes.get(operand.storage) != operand.dtype.itemsize or not operand.size:
            return None
        numbers = self._view(operand)
        return numbers if numbers.min() >= 0 else None

    def _view(self, operand: Operand) -> Array:
        numbers = self._numbers[operand.storage][operand.offset // operand.dtype.itemsize :]
        return as_strided(numbers, operand.shape, [stride * numbers.itemsize for stride in operand.strides])
