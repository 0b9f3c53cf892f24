"""The kernel of dynamic quantization."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.quantize._ranges import ChooseParametersStep


class ChooseParameters(Kernel):
    """For each row of a float32 matrix, a float64 scale and an int64 zero point that span it and 0. No row is empty."""

    lowest: int
    highest: int

    @property
    def can_fail(self) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [ChooseParametersStep(outputs[0], outputs[1], inputs[0], self.lowest, self.highest)]
