"""Samples float32 or float64 images at the coordinates that a grid holds."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.spatial._grid_sample import GridSampleStep
from dspsim.program.dtypes import FLOAT64


class GridSample(Kernel):
    """`torch.grid_sampler_2d`, of [batch, channels, height, width] and a grid. The images are not empty."""

    interpolation: int
    padding: int
    align_corners: bool
    fused: bool = False  # in float32, a product that is then added is not rounded

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        source, grid = inputs
        memory, points = (outputs[0].bytes(), source.bytes(), grid.bytes()), grid.shape[1] * grid.shape[2]
        modes = self.interpolation, self.padding, self.align_corners, self.fused
        return [GridSampleStep(*memory, source.dtype == FLOAT64, source.shape, points, modes)]
