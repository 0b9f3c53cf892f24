"""Elementwise functions of one operand."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._unary import UnaryStep
from dspsim.kernels.elementwise.tile import Elementwise, tile_arguments
from dspsim.kernels.kernel import Operands


class Unary(Elementwise):
    """`neg`, `abs`, `sign` or `relu`; for floats also `sigmoid`, `gelu` or a C library function, named without `f`."""

    function: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [UnaryStep(self.function, *tile_arguments(inputs, outputs))]
