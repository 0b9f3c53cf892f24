"""How large the partial sums of an integer product can get. Up to 2^24, float32 adds them without rounding."""

from math import prod
from typing import NamedTuple

import numpy as np

from dspsim.kernels._isa import InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm._sum_bounds import EnergyStep, GuardedStep, signed_sums
from dspsim.kernels.gemm.bands import starts
from dspsim.kernels.gemm.encoding import fits_int16, integer_range, wrapped
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import INT16, Array

_EXACT = 2**24
_MOST_CHANNELS = 2**15  # up to here, the squares of one pixel's channels add up within int32


class Terms(NamedTuple):
    """The operands and zero points of an IntegerProduct."""

    image: Operand
    weights: Operand
    bias: Operand
    input_zero: int
    weight_zero: int

    def bound(self) -> int:
        """The largest magnitude of a partial sum, for any input and any order of the terms.

        A sum is highest if the highest input meets each positive weight and the lowest each negative one.
        """
        if not (self.weights.constant and self.weights.size and fits_int16(self.weights.dtype, self.weight_zero)):
            return self._rough_bound()
        values = [0.0, *(limit - self.input_zero for limit in integer_range(self.image.dtype))]  # 0: a term left out
        low, high, start = float(min(values)), float(max(values)), self._start()
        positive, negative = self._signed_sums(squares=False)
        highest, lowest = start + high * positive + low * negative, start + low * positive + high * negative
        return int(max(highest.max(), -lowest.min()))

    def can_be_exact(self) -> bool:
        """Whether the bias is known and each single product is exact in float32, as any proof needs."""
        return self.bias.constant and prod(self.largest_factors()) <= _EXACT

    def always_exact(self) -> bool:
        return self.stays_within(_EXACT)

    def stays_within(self, limit: int) -> bool:
        return self._rough_bound() <= limit or self.bound() <= limit

    def can_be_guarded(self) -> bool:
        small = max(self.largest_factors()) <= 255 and 0 < self.image.shape[-1] <= _MOST_CHANNELS
        return small and self.weights.constant and self.image.size > 0 and bool((abs(self._start()) < _EXACT).all())

    def guarded(self, isa: InstructionSet, exact: list[Step], otherwise: list[Step]) -> list[Step]:
        """Steps that measure each input, and run `exact` if no sum can pass 2^24 on it, or else `otherwise`.

        By Cauchy and Schwarz, no partial sum exceeds the norm of the inputs times that of the weights. If all inputs
        have one sign, the positive and the negative weights pull in opposite directions, so only the larger of their
        two norms counts.
        """
        positive, negative = self._signed_sums(squares=True)
        one_sign = self.input_zero in integer_range(self.image.dtype)
        norms_squared = np.maximum(np.maximum(positive, -negative) if one_sign else positive - negative, 1)
        limit = ((_EXACT - abs(self._start())) ** 2 // norms_squared).min() // prod(self.weights.shape[-3:-1])
        lines, within = starts(self.image.shape[:-2], self.image.strides[:-2]), np.zeros(1, np.uint8)
        return [
            EnergyStep(isa, self.image, lines, self.input_zero, limit, within),
            *(GuardedStep(step, within, True) for step in exact),
            *(GuardedStep(step, within, False) for step in otherwise),
        ]

    def _start(self) -> Array:
        return self.bias.array().astype(np.int64) if self.bias.constant else np.zeros(self.bias.shape, np.int64)

    def largest_factors(self) -> list[int]:
        pairs = ((self.image, self.input_zero), (self.weights, self.weight_zero))
        return [max(abs(limit - zero) for limit in integer_range(operand.dtype)) for operand, zero in pairs]

    def _rough_bound(self) -> int:
        return int(abs(self._start()).max(initial=0)) + prod(self.weights.shape[-3:]) * prod(self.largest_factors())

    def _signed_sums(self, squares: bool) -> Array:
        """The sums of the positive weights and of the negative ones, as [2, matrix, output channel].

        With `squares`, each weight is squared and keeps its sign.
        """
        weights = self.weights
        taps = sorted(range(-3, 0), key=lambda dim: -weights.strides[dim])  # in memory order, which needs no copy
        rows = weights.array().transpose(*range(len(weights.shape) - 3), *taps).reshape(-1, prod(weights.shape[-3:]))
        sums = np.zeros((len(rows), 2), np.int64)
        signed_sums(np.ascontiguousarray(rows), wrapped(self.weight_zero, INT16), squares, sums)
        return sums.T.reshape(2, -1, self.bias.size)
