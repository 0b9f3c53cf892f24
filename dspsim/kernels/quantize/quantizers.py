"""The pointwise kernels of quantized operators."""

import numpy as np

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise.tile import Tiled, tile_arguments
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Call, Operands
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize._quantizers import (
    CombineStep,
    DequantizeStep,
    LookUpStep,
    PairLookUpStep,
    QuantizeStep,
)
from dspsim.kernels.quantize.requantization import Requantizing, Rounding
from dspsim.program.dtypes import FLOAT32, INT32, Array, DType

_SHORTEST_ROW = 32  # below this, a contiguous copy costs less than a call for each row


def every_byte(dtype: DType) -> Array:
    """The values of an 8-bit type, in the order of a table's entries."""
    return np.arange(256, dtype=np.uint8).view(dtype)


class _Vectorised(Tiled):
    def accepts(self, position: int, operand: Operand) -> bool:
        row = next((size for size in reversed(operand.shape) if size > 1), 1)
        return operand.contiguous or (operand.inner_stride == 1 and row >= _SHORTEST_ROW)


class Quantize(Requantizing, _Vectorised):
    """Of float32 values or int32 sums.

    With parameters for each channel it is not pointwise, so it may then be evaluated but not emitted by an operator.
    """

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        epilogue = self.epilogue(outputs[0].dtype, inputs[0].dtype == FLOAT32)
        return [QuantizeStep(current_isa(), tile_arguments(inputs, outputs), epilogue)]


class Dequantize(_Vectorised):
    """scale * float32(value - zero_point), the difference in wrapping int32."""

    scale: float
    zero_point: int

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        layout = tile_arguments(inputs, outputs)
        return [DequantizeStep(current_isa(), layout, inputs[0].dtype, self.scale, self.zero_point)]


class LookUp(_Vectorised):
    """Any function of an 8-bit value. `entries` has the output's type and the order of `every_byte`."""

    entries: Array

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        layout = tile_arguments(inputs, outputs)
        return [LookUpStep(current_isa(), layout, inputs[0].dtype, self.entries.view(np.uint8))]


class Relu(Requantizing, _Vectorised):
    """Requantizes max(value - zero_point, 0) of an 8-bit value."""

    zero_point: int
    wraps: bool = False  # the difference is narrowed to the input's type
    rectifies: bool = True  # if not, a negative difference stays

    def entries(self, source: DType, out: DType) -> Array:
        assert self.requantization is not None
        values = every_byte(source).astype(np.int64)
        values = np.where(values > self.zero_point if self.rectifies else True, values - self.zero_point, 0)
        values = values.astype(source) if self.wraps else values
        sums = Operand.of(values.astype(INT32 if self.requantization.rounding >= Rounding.DOUBLE else FLOAT32))
        return evaluate(Call(Quantize(self.requantization), (sums,), (Operand.temporary(out, (256,)),)))[0].array()

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return LookUp(self.entries(inputs[0].dtype, outputs[0].dtype)).bind(inputs, outputs, threads)


class Combine(Requantizing, _Vectorised):
    """Dequantizes two operands of one 8-bit type, adds or multiplies them in float32, and quantizes the result."""

    scales: tuple[float, float]
    zero_points: tuple[int, int]
    multiply: bool

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        span = max(map(abs, integer_range(inputs[0].dtype)))
        x, y = (abs(scale) * (abs(zero) + span) for scale, zero in zip(self.scales, self.zero_points, strict=True))
        epilogue = self.epilogue(outputs[0].dtype, True, x + y + x * y * self.multiply)
        parameters = (inputs[0].dtype, self.scales, self.zero_points, self.multiply)
        return [CombineStep(current_isa(), tile_arguments(inputs, outputs), *parameters, epilogue)]


class IntegerCombine(Requantizing, _Vectorised):
    """Looks up an int32 for each of two 8-bit operands, adds or multiplies them with wrapping, and requantizes that."""

    terms: Array  # a row for each operand, in the order of `every_byte`
    multiply: bool

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        """One look-up in a table of all pairs takes less time than the three roundings of a sum."""
        sums = Operand.of((np.multiply if self.multiply else np.add).outer(*self.terms).ravel())
        table = Operand.temporary(outputs[0].dtype, sums.shape)
        entries = evaluate(Call(Quantize(self.requantization), (sums,), (table,)))[0].bytes()
        return [PairLookUpStep(current_isa(), tile_arguments(inputs, outputs), entries)]
