"""The kernels that run on the one GEMM: convolutions and, as their simplest case, matrix products.

The inputs are an image [..., height, width, channels], weights [..., output channels, rows, columns, channels of a
group] with the image's batch dimensions or none, and a bias [output channels]. The output is channels-last too.
"""

from math import prod
from typing import Literal

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm.bands import Convolution, Window
from dspsim.kernels.gemm.chains import relative_cost
from dspsim.kernels.gemm.depthwise import depthwise_steps
from dspsim.kernels.gemm.driver import gemm_steps
from dspsim.kernels.gemm.encoding import Encoding, chained_encoding, fits_int16, integer_encoding
from dspsim.kernels.gemm.sum_bounds import Terms
from dspsim.kernels.gemm.winograd import suits_winograd, winograd_steps
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand, Storage
from dspsim.kernels.quantize.requantization import Requantizing
from dspsim.program.dtypes import DType


def as_product(rows: Operand, columns: Operand, bias: Operand, out: Operand) -> tuple[list[Operand], list[Operand]]:
    """The inputs and outputs for rows [..., M, K] times columns [..., N, K], giving [..., M, N]."""
    rank, column_rank = len(rows.shape), len(columns.shape)
    weights = columns.unsqueeze(column_rank - 1).unsqueeze(column_rank - 1)
    return [rows.unsqueeze(rank - 1), weights, bias], [out.unsqueeze(rank - 1)]


def zero_bias(dtype: DType, columns: int) -> Operand:
    return Operand.of(np.zeros(columns, dtype))


class _Product(Kernel):
    def accepts(self, position: int, operand: Operand) -> bool:
        return operand.strides[-1] == 1 or operand.shape[-1] <= 1 or (position == 1 and operand.constant)

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 2 * outputs[0].size * prod(inputs[1].shape[-3:])


class FloatProduct(_Product):
    """In float32. Each sum starts at the bias and adds its rounded products by row, column and channel."""

    window: Window = Window()
    groups: int = 1
    channel_major: bool = False  # by channel, row and column instead
    fused: bool = False  # the products are not rounded

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        problem = Convolution.of(inputs[0], inputs[1], inputs[2], outputs[0], self.window, self.groups)
        encoding = Encoding("fused" if self.fused else "ordered")
        return gemm_steps(current_isa(), problem, encoding, None, threads, self.channel_major)


class IntegerProduct(Requantizing, _Product):
    """The bias plus the sum of (input - input_zero) * (weight - weight_zero), in wrapping int32.

    With `float_sum`, the sum is instead that of FloatProduct, in the named order. Without a requantization the
    output is the sums, which are then always the int32 ones.
    """

    input_zero: int
    weight_zero: int
    window: Window = Window()
    groups: int = 1
    float_sum: Literal["channels first", "channels last"] | None = None
    fused: bool = False  # as in FloatProduct

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        (image, weights, bias), out, isa = inputs, outputs[0], current_isa()
        problem = Convolution.of(image, weights, bias, out, self.window, self.groups)
        dtypes, zeros = (image.dtype, weights.dtype), (self.input_zero, self.weight_zero)
        one_tap, rows = weights.shape[-3:-1] == (1, 1), prod(out.shape[-3:-1])
        encoding = integer_encoding(isa.narrow_dtype, dtypes, zeros, problem.padded, one_tap, rows)
        if not (self.float_sum and self.requantization):
            if encoding is None:
                raise Error(ErrorCode.NotSupported, f"the zero points {zeros} are too far outside their types' ranges")
            return self._integer_steps(inputs, out, encoding, threads)
        # Where no float32 product or partial sum can be rounded, an integer sum gives the same bits.
        terms = Terms(image, weights, bias, *zeros)
        if encoding is None or not terms.can_be_exact():
            return self._float_steps(problem, threads)
        if terms.always_exact():
            return self._integer_steps(inputs, out, encoding, threads)
        if not terms.can_be_guarded():
            return self._float_steps(problem, threads)
        # The float steps seldom run. With weights not marked as constant, they pack them only when they do.
        unpacked = problem.weights._replace(storage=Storage(weights.storage.nbytes, weights.storage.data))
        seldom = self._float_steps(problem._replace(weights=unpacked), threads)
        by_group = terms._replace(image=problem.image)  # a sum meets only its own group's channels
        return by_group.guarded(isa, self._integer_steps(inputs, out, encoding, threads), seldom)

    def sum_bound(self, inputs: Operands) -> int:
        """No partial sum, taken in any order, is larger in magnitude. A bias that is not constant counts as 0."""
        return Terms(inputs[0], inputs[1], inputs[2], self.input_zero, self.weight_zero).bound()

    def _float_steps(self, problem: Convolution, threads: int) -> list[Step]:
        encoding, epilogue = (
            Encoding("fused" if self.fused else "ordered", self.input_zero, self.weight_zero),
            self.epilogue(problem.out.dtype, True),
        )
        return gemm_steps(current_isa(), problem, encoding, epilogue, threads, self.float_sum == "channels first")

    def _integer_steps(self, inputs: Operands, out: Operand, encoding: Encoding, threads: int) -> list[Step]:
        (image, weights, bias), zeros = inputs, (self.input_zero, self.weight_zero)
        epilogue = self.epilogue(out.dtype, False) if self.requantization else None
        depthwise = (
            1 < self.groups == image.shape[-1] == out.shape[-1]
            and len(weights.shape) == 4
            and all(map(fits_int16, (image.dtype, weights.dtype), zeros))
        )
        problem = Convolution.of(image, weights, bias, out, self.window, 1 if depthwise else self.groups)
        if depthwise:
            return depthwise_steps(current_isa(), problem, Encoding("wide", *zeros), epilogue, threads)
        if suits_winograd(current_isa(), problem, Terms(image, weights, bias, *zeros)):
            return winograd_steps(current_isa(), problem, Encoding("wide", *zeros), epilogue, threads)
        if relative_cost(current_isa(), problem, zeros) < 1:
            encoding = chained_encoding((image.dtype, weights.dtype), zeros, problem.padded) or encoding
        return gemm_steps(current_isa(), problem, encoding, epilogue, threads)
