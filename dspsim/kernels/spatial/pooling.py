"""Pooling of images in the shape [batch, height, width, channels], of a `working_dtype`."""

import numpy as np

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.precision import type_codes
from dspsim.kernels.spatial._pooling import AverageStep, MaximumStep
from dspsim.kernels.spatial.taps import Taps
from dspsim.program.dtypes import Array, DType


class _Pool(Kernel):
    rows: Taps
    columns: Taps

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        images, _, _, channels = outputs[0].shape
        return images * channels * int(self.rows.counts.sum()) * int(self.columns.counts.sum())


class AveragePool(_Pool):
    """A window counts as `heights[row] * widths[column]` elements. It is divided by that, unless `divisor` is set."""

    heights: Array
    widths: Array
    precision: DType
    initial: float
    divisor: int = 0
    by_reciprocal: bool = False  # multiplies in float32 instead; integers are then rounded and saturated to uint8
    pad_value: int = 0  # is added once for each element by which the count falls short of `area`
    area: int = 0

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        source, codes = inputs[0], type_codes(inputs[0].dtype, self.precision)
        counts = np.ascontiguousarray(self.heights), np.ascontiguousarray(self.widths)
        average = *counts, self.initial, self.divisor, self.by_reciprocal, self.pad_value, self.area
        return [AverageStep(outputs[0].bytes(), source.bytes(), codes, source.shape, self.rows, self.columns, average)]


class MaximumPool(_Pool):
    """The first element that no later one exceeds, so a NaN wins only in first place. An empty window gives 0."""

    gives_positions: bool = False  # instead, as int64 `row * width + column`

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, source, codes = outputs[0].bytes(), inputs[0], type_codes(inputs[0].dtype, inputs[0].dtype)
        return [MaximumStep(out, source.bytes(), codes, source.shape, self.rows, self.columns, self.gives_positions)]
