"""The kernel of quantized max pooling."""

from math import prod

from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm.bands import Pair, Window
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.spatial._byte_pool import ByteMaxPoolStep


class ByteMaxPool(Kernel):
    """Of an 8-bit image [batch, height, width, channels]. A window outside the image gives the type's lowest value."""

    taps: Pair
    window: Window

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return outputs[0].size * prod(self.taps)

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [ByteMaxPoolStep(outputs[0], inputs[0], self.taps, self.window)]
