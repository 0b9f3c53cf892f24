"""Interpolation of float32 or float64 images."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.precision import type_codes
from dspsim.kernels.spatial._resampling import ResampleStep
from dspsim.program.dtypes import FLOAT64, Array, DType, is_floating

AxisWeights = tuple[Array, Array]  # for each output, two int64 positions and a row of float32 weights


class Resample(Kernel):
    """Of [batch, height, width, channels]. It blends the two positions, first along the width.

    With a `precision` it sums a window instead, in that type, and the positions are the window's start and length.
    """

    rows: AxisWeights
    columns: AxisWeights
    precision: DType | None = None
    fused: bool = False  # in float32, a product that is then added is not rounded

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 2 * outputs[0].size * int(self.rows[1].shape[1] * self.columns[1].shape[1])

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        source, accumulation = inputs[0], None
        if self.precision is not None:
            floating = is_floating(self.precision)
            accumulation = type_codes(source.dtype, self.precision)[1] if floating else 0, not floating
        out, doubles = outputs[0].bytes(), source.dtype == FLOAT64
        return [
            ResampleStep(out, source.bytes(), doubles, source.shape, self.rows, self.columns, accumulation, self.fused)
        ]
