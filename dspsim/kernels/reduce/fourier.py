"""The kernel for discrete Fourier transforms."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.reduce._fourier import FourierStep


class Fourier(Kernel):
    """The first bins, in complex64, of each float32 or complex64 line [..., n].

    The second input, float64 [n, 2], has the parts of each root of unity. Each sum runs in float64, in order.
    """

    scale: float  # multiplies each sum before it is rounded

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        per_term = 8 if inputs[0].dtype == outputs[0].dtype else 4
        return per_term * outputs[0].size * inputs[0].shape[-1]

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        lines, roots = inputs
        return [FourierStep(outputs[0], lines, roots, self.scale)]
