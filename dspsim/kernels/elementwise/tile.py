"""The base of the elementwise kernels, whose steps work on a contiguous tile at a time, and the kernel that selects."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._tile import SelectStep
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand, merge_dimensions
from dspsim.program.dtypes import Array


def tile_arguments(inputs: Operands, outputs: Operands) -> tuple[list[Array], list[int], list[list[int]]]:
    """The operands' memory, their common shape and their strides, as a TileStep takes them: outputs first."""
    operands = [*outputs, *inputs]
    return [operand.flat() for operand in operands], *merge_dimensions(operands)


class Tiled(Kernel):
    """Binds to one TileStep, and so can be a link of a Pipeline."""

    pointwise = True


class Elementwise(Tiled):
    """Computes in int32, int64, float32 or float64. The operator casts other types on the way in and out."""

    def accepts(self, position: int, operand: Operand) -> bool:
        return True


class Select(Elementwise):
    """The second input where the first, of one byte, is not zero, and otherwise the third. They may have any type."""

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [SelectStep(*tile_arguments(inputs, outputs))]
