"""Kernels that copy whole strided operands, of any element size."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.movement._copies import CopyStep, ShortRunsStep, TransposeStep
from dspsim.kernels.operand import Operand, merge_dimensions

_VECTOR_BYTES = 16
_SHORT_RUN_BYTES = 256
_SHORT_ROW = 8
_STRIP_BYTES = 16384


def copy_steps(destination: Operand, source: Operand) -> list[Step]:
    """Both may have any strides."""
    if not destination.size:
        return []
    shape, strides = merge_dimensions([destination, source])
    memory = destination.bytes(), source.bytes(), source.dtype.itemsize
    to, of = strides
    if to[-1] == 1 and of[-1] > 1 and 1 in of and memory[2] <= 4 and shape[of.index(1)] * memory[2] >= _VECTOR_BYTES:
        return _transpose_steps(destination, source, shape, to, of)
    if len(shape) > 1 and to[-1] == of[-1] == 1 and shape[-1] * memory[2] <= _SHORT_RUN_BYTES:
        in_bytes = [[stride * memory[2] for stride in each[:-1]] for each in strides]
        return [ShortRunsStep(memory[0], memory[1], shape[-1] * memory[2], shape[:-1], in_bytes)]
    if len(shape) > 1 and shape[-1] < min(_SHORT_ROW, shape[-2]):  # the longer of the two makes the inner loop
        for each in (shape, to, of):
            each[-2:] = each[-1], each[-2]
    return [CopyStep(*memory, shape, strides)]


def _transpose_steps(
    destination: Operand, source: Operand, shape: list[int], to: list[int], of: list[int]
) -> list[Step]:
    """In strips of columns, which threads can share. The last strip also takes the odd columns."""
    across, size = of.index(1), source.dtype.itemsize
    rows, row_stride = shape.pop(), of.pop()
    columns, column_stride = shape.pop(across), to.pop(across)
    del to[-1], of[across]
    width = max(1, _STRIP_BYTES // (rows * 64)) * 64 // size
    strips = max(columns // width - (columns % width > 0), 0)
    steps: list[Step] = []
    for first, count, span in ((0, strips, width), (strips * width, 1, columns - strips * width)):
        if count and span:
            memory = destination.bytes()[first * column_stride * size :], source.bytes()[first * size :]
            walk = [*shape, count], [[*to, span * column_stride], [*of, span]]
            steps.append(TransposeStep(*memory, size, (rows, span, row_stride, column_stride), *walk))
    return steps


class Copy(Kernel):
    """Every permutation, slice, expansion and fill is this copy of a strided view."""

    pointwise = True

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 0

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return copy_steps(outputs[0], inputs[0])


class Concatenate(Kernel):
    dim: int

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 0

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        steps, start = [], 0
        for piece in inputs:
            steps += copy_steps(outputs[0].narrow(self.dim, start, piece.shape[self.dim]), piece)
            start += piece.shape[self.dim]
        return steps
