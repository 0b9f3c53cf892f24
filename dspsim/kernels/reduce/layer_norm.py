"""The kernel of quantized layer norm."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Operands
from dspsim.kernels.quantize.requantization import Requantizing
from dspsim.kernels.reduce._layer_norm import LayerNormStep


class QuantizedLayerNorm(Requantizing):
    """Of 8-bit or int16 rows [count, length], with a float32 weight and bias [length]."""

    scale: float
    zero_point: int
    eps: float
    in_float32: bool = False  # no step of the mean and variance is in double
    exact_sums: bool = False  # they are in int64, and the variance does not come from the rounded mean
    fused: bool = False  # each float32 product that is then added is not rounded

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 8 * outputs[0].size

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        (source, weight, bias), out = inputs, outputs[0]
        parameters = (
            self.scale,
            self.zero_point,
            self.eps,
            self.in_float32,
            self.exact_sums,
            self.fused,
            self.epilogue(out.dtype, True),
        )
        return [LayerNormStep(current_isa(), out.bytes(), source, weight.flat(), bias.flat(), *parameters)]
