"""Elementwise functions of one operand."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._unary import UnaryStep
from dspsim.kernels.elementwise.tile import Elementwise, tile_arguments
from dspsim.kernels.kernel import Operands


class Unary(Elementwise):
    """`neg`, `abs`, `sign` or `relu`; for floats also a function of the host's C library, named without `f`.

    float64 has `sigmoid` and `gelu` too. For float32, those and the commonest functions are the kernel `Maths`.
    """

    function: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [UnaryStep(self.function, *tile_arguments(inputs, outputs))]
