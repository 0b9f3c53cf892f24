"""The kernels whose bits depend on how firmware is built: the float32 maths functions, and the fused multiply-add."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise.tile import Elementwise, tile_arguments
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Operands
from dspsim.kernels.maths._functions import MathsStep, MultiplyAddStep, PowerStep
from dspsim.kernels.maths.library import MathsLibrary

FUNCTIONS = (
    "exp",
    "expm1",
    "tanh",
    "log",
    "erf",
    "log1p",
    "sin",
    "cos",
    "sigmoid",
    "gelu",
)  # in the order of simd/isa.h


class Maths(Elementwise):
    """One of FUNCTIONS, of float32."""

    function: str
    library: MathsLibrary

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        code = FUNCTIONS.index(self.function)
        return [MathsStep(current_isa(), code, self.library, *tile_arguments(inputs, outputs))]


class Power(Elementwise):
    """The first input to the power of the second, in float32."""

    library: MathsLibrary

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [PowerStep(current_isa(), self.library, *tile_arguments(inputs, outputs))]


class MultiplyAdd(Elementwise):
    """The first input times the second plus the third, in float32 and rounded once."""

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [MultiplyAddStep(current_isa(), *tile_arguments(inputs, outputs))]
