"""The kernels that run on the one GEMM: convolutions and, as their simplest case, matrix products.

The inputs are an image [..., height, width, channels], weights [..., output channels, rows, columns, channels of a
group] with the image's batch dimensions or none, and a bias [output channels]. The output is channels-last too.
"""

from math import prod
from typing import Literal

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.dtypes import DType
from dspsim.kernels._packing import signed_sums
from dspsim.kernels._step import Step
from dspsim.kernels.bands import Convolution, Window
from dspsim.kernels.depthwise import depthwise_steps
from dspsim.kernels.encoding import Encoding, fits_int16, integer_encoding, integer_range
from dspsim.kernels.gemm import gemm_steps
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand
from dspsim.kernels.requantization import Requantizing

_EXACT_IN_FLOAT32 = 2**24


def as_product(rows: Operand, columns: Operand, bias: Operand, out: Operand) -> tuple[list[Operand], list[Operand]]:
    """The inputs and outputs for rows [..., M, K] times columns [..., N, K], giving [..., M, N]."""
    rank, column_rank = len(rows.shape), len(columns.shape)
    weights = columns.unsqueeze(column_rank - 1).unsqueeze(column_rank - 1)
    return [rows.unsqueeze(rank - 1), weights, bias], [out.unsqueeze(rank - 1)]


def zero_bias(dtype: DType, columns: int) -> Operand:
    return Operand.of(np.zeros(columns, dtype))


def _accepts(position: int, operand: Operand) -> bool:
    return operand.strides[-1] == 1 or operand.shape[-1] <= 1 or (position == 1 and operand.constant)


def _operations(inputs: Operands, outputs: Operands) -> int:
    return 2 * outputs[0].size * prod(inputs[1].shape[-3:])


class FloatProduct(Kernel):
    """In float32. Each sum starts at the bias and adds its rounded products by row, column and channel."""

    window: Window = Window()
    groups: int = 1
    channel_major: bool = False  # by channel, row and column instead

    def accepts(self, position: int, operand: Operand) -> bool:
        return _accepts(position, operand)

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return _operations(inputs, outputs)

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        problem = Convolution.of(inputs[0], inputs[1], inputs[2], outputs[0], self.window, self.groups)
        return gemm_steps(current_isa(), problem, Encoding("ordered"), None, threads, self.channel_major)


class IntegerProduct(Requantizing):
    """The bias plus the sum of (input - input_zero) * (weight - weight_zero), in wrapping int32.

    With `float_sum`, the sum is instead that of FloatProduct, in the named order. Without a requantization the
    output is the sums, which are then always the int32 ones.
    """

    input_zero: int
    weight_zero: int
    window: Window = Window()
    groups: int = 1
    float_sum: Literal["channels first", "channels last"] | None = None

    def accepts(self, position: int, operand: Operand) -> bool:
        return _accepts(position, operand)

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return _operations(inputs, outputs)

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        (image, weights, bias), out, isa = inputs, outputs[0], current_isa()
        problem = Convolution.of(image, weights, bias, out, self.window, self.groups)
        dtypes, zeros = (image.dtype, weights.dtype), (self.input_zero, self.weight_zero)
        encoding = integer_encoding(isa.narrow_dtype, dtypes, zeros, problem.padded, weights.shape[-3:-1] == (1, 1))
        if self.float_sum and self.requantization and not (encoding and self._float_sum_is_exact(inputs)):
            epilogue, channel_major = self.epilogue(out.dtype, True), self.float_sum == "channels first"
            return gemm_steps(isa, problem, Encoding("ordered", *zeros), epilogue, threads, channel_major)
        if encoding is None:
            raise Error(ErrorCode.NotSupported, f"the zero points {zeros} are too far outside their types' ranges")
        integer_epilogue = self.epilogue(out.dtype, False) if self.requantization else None
        depthwise = 1 < self.groups == image.shape[-1] == out.shape[-1] and all(map(fits_int16, dtypes, zeros))
        if depthwise and len(weights.shape) == 4 and not (self.requantization and self.requantization.per_channel):
            problem = Convolution.of(image, weights, bias, out, self.window, 1)
            return depthwise_steps(isa, problem, Encoding("wide", *zeros), integer_epilogue, threads)
        return gemm_steps(isa, problem, encoding, integer_epilogue, threads)

    def sum_bound(self, inputs: Operands) -> int:
        """No partial sum, taken in any order, is larger in magnitude. A bias that is not constant counts as 0."""
        image, weights, bias = inputs
        if not (weights.constant and weights.size and fits_int16(weights.dtype, self.weight_zero)):
            return self._rough_bound(inputs)
        values = [0.0, *(limit - self.input_zero for limit in integer_range(image.dtype))]  # 0 for a term left out
        low, high = float(min(values)), float(max(values))
        taps = sorted(range(-3, 0), key=lambda dim: -weights.strides[dim])
        rows = weights.array().transpose(*range(len(weights.shape) - 3), *taps).reshape(-1, prod(weights.shape[-3:]))
        sums = np.zeros((len(rows), 2), np.int64)
        signed_sums(np.ascontiguousarray(rows), self.weight_zero, sums)
        positive, negative = sums.T.reshape(2, -1, bias.size)
        start = bias.array() if bias.constant else 0
        return int(
            max((start + high * positive + low * negative).max(), -(start + low * positive + high * negative).min())
        )

    def _largest_product(self, inputs: Operands) -> int:
        pairs = ((inputs[0], self.input_zero), (inputs[1], self.weight_zero))
        return prod(max(abs(limit - zero) for limit in integer_range(operand.dtype)) for operand, zero in pairs)

    def _rough_bound(self, inputs: Operands) -> int:
        bias = inputs[2]
        start = int(abs(bias.array().astype(np.int64)).max(initial=0)) if bias.constant else 0
        return start + prod(inputs[1].shape[-3:]) * self._largest_product(inputs)

    def _float_sum_is_exact(self, inputs: Operands) -> bool:
        """Whether no float32 product or partial sum can be rounded, so that an integer sum gives the same bits."""
        if not inputs[2].constant or self._largest_product(inputs) > _EXACT_IN_FLOAT32:
            return False
        return self._rough_bound(inputs) <= _EXACT_IN_FLOAT32 or self.sum_bound(inputs) <= _EXACT_IN_FLOAT32
