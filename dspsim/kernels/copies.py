"""Kernels that move elements without changing them."""

from dspsim.kernels._copy import CopyStep
from dspsim.kernels._step import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand, merge_dimensions


def copy_steps(destination: Operand, source: Operand) -> list[Step]:
    """Both may have any strides."""
    if not destination.size:
        return []
    shape, strides = merge_dimensions([destination, source])
    return [CopyStep(destination.bytes(), source.bytes(), source.dtype.itemsize, shape, strides)]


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
