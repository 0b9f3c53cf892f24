"""The kernel of average pooling in integers."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.spatial._byte_average import ByteAveragePoolStep
from dspsim.kernels.spatial.taps import Taps

LARGEST_WINDOW = 2**23  # elements, whose sum then fits int32


class ByteAveragePool(Kernel):
    """Of an int8 image [batch, height, width, channels]: the mean of the taps inside it, with ties away from zero.

    No window is empty.
    """

    rows: Taps
    columns: Taps

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        images, _, _, channels = outputs[0].shape
        return images * channels * int(self.rows.counts.sum()) * int(self.columns.counts.sum())

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [ByteAveragePoolStep(outputs[0], inputs[0], self.rows, self.columns)]
