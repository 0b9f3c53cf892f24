"""The last step of every quantized kernel: from a sum or a float to an integer of the output's type."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.kernels._isa import CHANNEL_PADDING, Epilogue
from dspsim.kernels.kernel import Kernel
from dspsim.program.dtypes import FLOAT32, INT32, Array, DType

MAX_SHIFT = 31


class Rounding(IntEnum):
    """How a scaled value v and a zero point z become an integer. The numbers are those of simd/numerics.h."""

    HALF_EVEN_THEN_ZERO = 0  # z + nearbyint(v)
    ZERO_THEN_HALF_AWAY = 1  # roundf(v + z)
    HALF_AWAY_THEN_ZERO = 2  # z + roundf(v)
    ZERO_THEN_HALF_EVEN = 3  # nearbyint(v + z)
    # The rest scale an int32 sum by an integer multiplier and shift: see docs/arithmetic.md.
    DOUBLE = 4
    DOUBLE_NEGATED = 5
    SINGLE = 6


class ByteTable(NamedTuple):
    """A function of an 8-bit value of type `dtype`. The entries are indexed by the value's byte."""

    dtype: DType
    entries: Array


class Requantization(NamedTuple):
    """Float roundings take (value * prescale) * scale in float32, and integer roundings the multiplier and shift.

    An array has an element for each output channel. With an array of scales, the prescale is 1.
    """

    rounding: Rounding
    scale: float | Array
    zero_point: int
    multiplier: int | Array = 0
    shift: int | Array = 0
    prescale: float | Array = 1.0
    table: ByteTable | None = None  # with 8-bit entries: the optimiser puts the pointwise calls that follow here
    fused: bool = False  # ZERO_THEN_HALF_AWAY scales and adds the zero point in one step

    @property
    def per_channel(self) -> bool:
        return self._channels > 1

    @property
    def _channels(self) -> int:
        return max(np.size(part) for part in (self.scale, self.prescale, self.multiplier, self.shift))

    def epilogue(self, dtype: DType, floats: bool, largest: float = np.inf) -> Epilogue:
        """For float32 or int32 values of at most the magnitude `largest`, and an output of type `dtype`."""
        dtype = self.table.dtype if self.table else dtype
        channels = self._channels
        # Only the first of the two factors can differ by channel.
        first, second = (self.scale, self.prescale) if np.size(self.scale) > 1 else (self.prescale, self.scale)
        assert np.size(self.scale) == 1 or np.all(self.prescale == 1)
        with np.errstate(all="ignore"):
            scales, postscale = _for_channels(first, FLOAT32, channels), np.asarray(second, FLOAT32).item()
        # `scalar`, `bounded` and `fused_factor` are explained in simd/isa.h.
        scalar = abs(self.zero_point) >= 2**14 and not (dtype.itemsize == 2 and abs(self.zero_point) <= 2**17)
        if self.rounding >= Rounding.DOUBLE:
            if floats:
                raise Error(ErrorCode.InvalidArgument, f"the rounding {self.rounding.name} needs integer sums")
            if np.min(self.shift) < -MAX_SHIFT or np.max(self.shift) > MAX_SHIFT:
                raise Error(ErrorCode.InvalidArgument, f"the shift must be from {-MAX_SHIFT} to {MAX_SHIFT}")
            multipliers, shifts = (_for_channels(part, INT32, channels) for part in (self.multiplier, self.shift))
            scalar = scalar or bool(multipliers.min() == -(2**31)) or (dtype == INT32 and self.zero_point != 0)
            bounded = bool(np.max(self.shift) < 0)
        else:
            multipliers = shifts = np.zeros(len(scales), INT32)
            scalar = scalar or dtype == INT32
            scaled = (largest if floats else min(largest, 2.0**31)) * float(abs(scales).max())
            bounded = scaled < 2.0**120 and scaled * abs(postscale) < 0.99 * 2**31
        table = self.table.entries.view(np.uint8) if self.table else None
        arrays, fused_factor = (scales, multipliers, shifts), 0
        if self.fused and self.rounding == Rounding.ZERO_THEN_HALF_AWAY:
            fused_factor = 1 if np.size(self.scale) > 1 else 2
        return Epilogue(self.rounding, dtype, self.zero_point, postscale, *arrays, bounded, scalar, fused_factor, table)


def _for_channels(values: float | Array, dtype: DType, channels: int) -> Array:
    result = np.zeros(channels + CHANNEL_PADDING if channels > 1 else channels, dtype)
    result[:channels] = values
    return result


class Requantizing(Kernel):
    """A kernel with one output, which its `requantization` makes. Without one it gives the sums or floats."""

    requantization: Requantization | None

    @property
    def adds_zero_point_to_product(self) -> bool:
        """Whether it ends in firmware's `roundf(value * scale + zero_point)`, which a compiler may contract."""
        return self.requantization is not None and self.requantization.rounding == Rounding.ZERO_THEN_HALF_AWAY

    def with_fused_zero_point(self) -> "Requantizing":
        assert self.requantization is not None
        return replace(self, requantization=self.requantization._replace(fused=True))

    def epilogue(self, dtype: DType, floats: bool, largest: float = np.inf) -> Epilogue:
        assert self.requantization is not None
        return self.requantization.epilogue(dtype, floats, largest)
