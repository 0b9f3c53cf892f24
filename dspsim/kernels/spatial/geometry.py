"""Cadence's kernels for small geometry."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.spatial._geometry import BoxStep, SvdStep


class Svd(Kernel):
    """U, S and Vh of 3 x 3 float32 matrices, by way of the eigenvectors of `A.T @ A`."""

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [SvdStep(*(operand.flat() for operand in (*outputs, *inputs)))]


class PackBoxes(Kernel):
    """Turns each row (image, left, top, right, bottom) into the 80 bytes that set up a sampling of that box."""

    height: int  # in samples
    width: int
    aligned: bool

    @property
    def can_fail(self) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BoxStep(outputs[0].flat(), inputs[0].flat(), self.height, self.width, self.aligned)]
