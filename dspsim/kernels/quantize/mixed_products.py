"""The kernel of weight-only quantization, where the order of roundings rules out the GEMM."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.precision import type_codes
from dspsim.kernels.quantize._mixed_products import MixedProductStep
from dspsim.program.dtypes import DType


class MixedProduct(Kernel):
    """float32 [M, K] times int8 [K, N] with float32 scales, summed in order into a `working_dtype`.

    Without a `group`, each term is (x * weight) * scales[k], and the output is float32. With one, each run of that many
    products is summed, and the sum multiplied by scales[run, n].
    """

    group: int
    product_precision: DType
    sum_precision: DType
    fused: bool = False  # if both are float32: a product that is then added is not rounded

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 2 * outputs[0].size * inputs[0].shape[-1]

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        (rows, weights, scales), out = inputs, outputs[0]
        roundings = type_codes(rows.dtype, self.product_precision)[1], type_codes(out.dtype, self.sum_precision)[1]
        return [MixedProductStep(out, rows, weights, scales, self.group, *roundings, self.fused)]
