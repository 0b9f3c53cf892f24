"""The kernel for matrix products in wide integers, float64 and the 16-bit floats."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm._plain_matmul import PlainMatmulStep
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.precision import type_codes
from dspsim.program.dtypes import DType


class PlainMatmul(Kernel):
    """[B, M, K] times [B, K, N] in a `working_dtype`. Each sum starts at the bias [N] and runs in order."""

    precision: DType  # each product and each partial sum is rounded to it

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 2 * outputs[0].size * inputs[0].shape[-1]

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        rows, matrices, bias = inputs
        return [PlainMatmulStep(outputs[0], rows, matrices, bias, type_codes(rows.dtype, self.precision))]
