"""The kernel of a softmax that uses no floats."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.quantize._fixed_softmax import FixedSoftmaxStep


class FixedSoftmax(Kernel):
    """Of each row of an int8 matrix, by gemmlowp's method. The result counts 256ths, from -128."""

    multiplier: int  # with the shift, from 0 to 31, it gives a difference from the row's maximum 26 fractional bits
    shift: int
    lowest_difference: int  # a lower one has no share

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [FixedSoftmaxStep(outputs[0], inputs[0], self.multiplier, self.shift, self.lowest_difference)]
