"""Running sums of a tensor's error against a reference, by channel."""

from typing import NamedTuple

import numpy as np

from dspsim.kernels.isa import current_isa
from dspsim.kernels.statistics._channel_sums import add_sums
from dspsim.program.dtypes import Array

_KINDS = {np.dtype(name): kind for kind, name in enumerate(("int8", "uint8", "int16", "uint16", "float32"))}
_VECTOR_BITS = {"avx2": 256, "avx512vnni": 512}
_PIVOT_SAMPLES = 256
_WIDTH = 64  # short rows are joined up to this length, to fill the vectors


class Affine(NamedTuple):
    """A stored number x stands for (x - zero_point) * scale."""

    scale: float = 1.0
    zero_point: float = 0.0


class ErrorMoments(NamedTuple):
    """Means over all rows. Each has an element for each channel."""

    mean: Array  # of the reference
    variance: Array
    offset: Array  # the mean error
    noise: Array  # the mean squared error
    covariance: Array  # of the error and the reference
    at_limit: Array  # the share of the values that lie at a limit
    limit_noise: Array  # their part of `noise`


class ChannelSums:
    """`limits` are the two stored numbers that count as saturated. NaN stands for none."""

    def __init__(self, channels: int, ours: Affine, theirs: Affine, limits: tuple[float, float]) -> None:
        self.rows = 0
        self._vector_bits = _VECTOR_BITS.get(current_isa().name, 0)
        self._ours, self._theirs, self._limits = ours, theirs, limits
        self._sums = np.zeros((len(ErrorMoments._fields), channels))
        self._pivots = np.zeros(channels, np.float32)  # near the means, so that a large mean cannot drown a variance

    @np.errstate(all="ignore")
    def add(self, ours: Array, theirs: Array) -> None:
        """Each is a batch along its first axis, and a sample is whole rows of channels in row-major order."""
        channels, samples = len(self._pivots), len(ours)
        rows = ours[:1].size // channels
        fold = next(count for count in range(max(_WIDTH // channels, 1), 0, -1) if rows % count == 0)
        ours, theirs = (_readable(array).reshape(samples, rows // fold, fold * channels) for array in (ours, theirs))
        if not self.rows:
            mean = theirs[:_PIVOT_SAMPLES, 0, :channels].mean(axis=0, dtype=np.float64)
            self._pivots[:] = (mean - self._theirs.zero_point) * self._theirs.scale
        self.rows += samples * rows
        sums = np.zeros((len(self._sums), fold * channels))
        first = ours.view(np.uint8), _KINDS[ours.dtype], *self._ours
        second = theirs.view(np.uint8), _KINDS[theirs.dtype], *self._theirs
        add_sums(first, second, self._limits, np.concatenate([self._pivots] * fold), sums, self._vector_bits)
        self._sums += sums.reshape(-1, fold, channels).sum(axis=1)

    def moments(self) -> ErrorMoments:
        centred, squared, offset, noise, product, at_limit, limit_noise = self._sums / self.rows
        variance = np.maximum(squared - centred**2, 0)
        covariance = product - centred * offset
        return ErrorMoments(centred + self._pivots, variance, offset, noise, covariance, at_limit, limit_noise)


def _readable(array: Array) -> Array:
    if array.dtype in _KINDS and array[:1].flags.c_contiguous:
        return array
    return np.ascontiguousarray(array, array.dtype if array.dtype in _KINDS else np.float32)
