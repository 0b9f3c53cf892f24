"""Softmax kernels. All work along the last dimension."""

from math import inf

from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm.bands import starts
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import type_codes
from dspsim.kernels.quantize.requantization import Requantizing
from dspsim.kernels.reduce._softmax import ByteSoftmaxStep, MaskedSoftmaxStep, QuantizedSoftmaxStep, SoftmaxStep
from dspsim.program.dtypes import Array, DType


class Softmax(Kernel):
    """Of float32 or float64: exp(x - max) / sum."""

    logarithm: bool
    precision: DType  # of every step but the last
    library: MathsLibrary  # float64 takes the host's

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        rounding = type_codes(outputs[0].dtype, self.precision)[1]
        return [SoftmaxStep(current_isa(), outputs[0], inputs[0], self.logarithm, rounding, self.library)]


class QuantizedSoftmax(Requantizing):
    """exp(x - max) * (1 / sum). The second input is an int64 p: row r sees elements 0 to p + r, or none if p < 0."""

    scale: float
    zero_point: int
    library: MathsLibrary

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        parameters = (self.scale, self.zero_point, self.epilogue(outputs[0].dtype, True), self.library)
        return [QuantizedSoftmaxStep(current_isa(), outputs[0], inputs[0], inputs[1].flat(), *parameters)]


class ByteSoftmax(Requantizing):
    """The float32 Softmax of a table of an 8-bit input. The entries are finite and never fall as the input rises.

    A second input is a float32 mask of the same shape, which is first added.
    """

    entries: Array
    library: MathsLibrary
    replaces: bool = False  # the mask takes the place of each value instead, where it is not 0

    def accepts(self, position: int, operand: Operand) -> bool:
        return operand.contiguous or (position == 1 and operand.strides[-1] == 1)

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        masked = len(inputs) > 1
        largest = inf if masked else 1.0  # a mask can make a row NaN, which no bound covers
        epilogue = self.epilogue(outputs[0].dtype, True, largest) if self.requantization else None
        plain = current_isa(), outputs[0], inputs[0], self.entries, epilogue, self.library
        if not masked:
            return [ByteSoftmaxStep(*plain)]
        mask = inputs[1]
        return [MaskedSoftmaxStep(*plain, mask.flat(), starts(mask.shape[:-1], mask.strides[:-1]), self.replaces)]
