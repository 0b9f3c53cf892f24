"""Normalisation in float32 or float64. The variance is the mean square less the squared mean, so it can cancel."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.reduce._norms import MomentsStep, NormStep
from dspsim.program.dtypes import FLOAT64


class Moments(Kernel):
    """The float32 sum, and sum of squares, of each row of a matrix."""

    fused: bool = False  # the squares of float32 rows are not rounded

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        source, (sums, squares) = inputs[0], outputs
        return [
            MomentsStep(
                sums.bytes(), squares.bytes(), source.bytes(), source.dtype == FLOAT64, self.fused, *source.shape
            )
        ]


class Normalize(Kernel):
    """Takes [rows, channels, pixels], not empty, a weight and a bias. Gives the result, the means and 1 / deviation.

    Layer norm has no `groups`, and one pixel. Group norm may lack both weight and bias, which changes its formula.
    """

    eps: float
    wide: bool  # what follows the two sums is computed in float64
    wide_squares: bool  # or else one factor of each square is narrowed to float32
    groups: int = 0
    fused: bool = False  # each float32 product that is then added is not rounded

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 7 * inputs[0].size

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        source, memory = inputs[0], [[operand.bytes() for operand in group] for group in (outputs, inputs)]
        doubles, widths = source.dtype == FLOAT64, (self.wide, self.wide_squares)
        return [NormStep(memory[0], memory[1], doubles, self.fused, source.shape, self.eps, widths, self.groups)]
