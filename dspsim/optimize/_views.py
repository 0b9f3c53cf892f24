"""Reading a temporary's elements from where they came from."""

from dspsim.kernels.operand import Operand, merge_dimensions
from dspsim.limits import MAX_RANK


def is_number(operand: Operand) -> bool:
    """Whether it is one constant element, however often repeated."""
    return operand.constant and operand.end - operand.offset == operand.dtype.itemsize


class Alias:
    """Says that element i of a dense temporary stands for element i, in row-major order, of `source`."""

    def __init__(self, temporary: Operand, source: Operand) -> None:
        self.dtype = temporary.dtype
        self.source = source
        self._sizes, (self._strides,) = merge_dimensions([source])

    def view(self, operand: Operand, split: bool = False) -> Operand | None:
        """What `operand`, a view of the temporary, is as a view of the source, if strides can say it.

        With `split` the result may have several dimensions in the place of one, with the elements in the same order.
        """
        if operand.dtype != self.dtype or operand.offset % self.dtype.itemsize or not operand.size:
            return None
        reach, skip, rest = [0] * len(self._sizes), 0, operand.offset // self.dtype.itemsize
        for dim in reversed(range(len(reach))):
            rest, reach[dim] = divmod(rest, self._sizes[dim])
            skip += reach[dim] * self._strides[dim]
        shape: list[int] = []
        strides: list[int] = []
        for size, stride in zip(operand.shape, operand.strides, strict=True):
            pieces = [(size, 0)] if size == 1 or not stride else self._pieces(size, stride, reach)
            if not pieces or (len(pieces) > 1 and not split):
                return None
            shape += [piece[0] for piece in pieces]
            strides += [piece[1] for piece in pieces]
        return self.source.strided(tuple(shape), tuple(strides), skip) if len(shape) <= MAX_RANK else None

    def _pieces(self, size: int, step: int, reach: list[int]) -> list[tuple[int, int]]:
        """One dimension of a view of the temporary, as (size, stride) pairs in the source, or [] if none fit.

        `reach` is the largest index that the view takes in each of the source's dimensions, and is updated. An index
        past a dimension's end would carry into the next dimension, which strides cannot express.
        """
        pieces: list[tuple[int, int]] = []
        for dim in reversed(range(len(reach))):
            length = self._sizes[dim]
            if step % length == 0:
                step //= length
                continue
            count = size if (size - 1) * step < length else length // step
            reach[dim] += (count - 1) * step
            if reach[dim] >= length or (count < size and (length % step or size % count)):
                return []
            pieces.insert(0, (count, step * self._strides[dim]))
            if count == size:
                return pieces
            size, step = size // count, 1
        return []
