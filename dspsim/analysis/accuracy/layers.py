"""The running figures of one layer."""

import math

import numpy as np

from dspsim.analysis.accuracy.activations import Activation
from dspsim.analysis.accuracy.layouts import batch_permuted
from dspsim.analysis.accuracy.pairing import Counterpart
from dspsim.analysis.accuracy.records import LayerFigures, decibels
from dspsim.kernels.statistics.channel_sums import ChannelSums, ErrorMoments
from dspsim.program.dtypes import Array, describe

_FEWEST_ROWS = 8  # with fewer values, a channel's variance means nothing
CLEAN = 40.0  # dB: about what 8 bits give. An error below it counts as no loss


class LayerMeter:
    def __init__(self, activation: Activation, counterpart: Counterpart | None) -> None:
        self.activation, self.counterpart = activation, counterpart
        self._count = self._at_limit = 0
        self._low, self._high = math.inf, -math.inf
        self._limits = math.nan, math.nan
        if activation.grid:
            limits = np.iinfo(activation.dtype)
            # With the zero point at the bottom of the range, clamping there is how a ReLU is done.
            self._limits = math.nan if activation.grid.zero_point == limits.min else limits.min, limits.max
        self._sums = counterpart and ChannelSums(
            activation.channels, counterpart.ours, counterpart.theirs, self._limits
        )

    def add(self, ours: Array, theirs: Array | None) -> None:
        """A batch of this activation, and of its counterpart if it has one."""
        self._count += ours.size
        if self.activation.grid and self._high - self._low + 1 < 1 << 8 * ours.itemsize:
            self._low, self._high = min(self._low, int(ours.min())), max(self._high, int(ours.max()))
        if self._sums and self.counterpart and theirs is not None:
            order = self.activation.channels_last
            theirs = self.counterpart.alignment.rearranged(theirs, self.activation.shape)
            self._sums.add(batch_permuted(ours, order), batch_permuted(theirs, order))
        else:
            reached = [limit for limit in self._limits if limit in (self._low, self._high)]
            self._at_limit += sum(int(np.count_nonzero(ours == limit)) for limit in reached)

    @property
    def reach(self) -> float:
        """The share of the type's range that the values span together with zero, which any range must hold."""
        assert self.activation.grid is not None
        zero = self.activation.grid.zero_point
        return (max(self._high, zero) - min(self._low, zero) + 1) / (1 << 8 * self.activation.dtype.itemsize)

    def moments(self) -> ErrorMoments | None:
        """With too few values to tell a channel's mean from its variation, all of it counts as variation."""
        if self._sums is None:
            return None
        moments = self._sums.moments()
        if self._sums.rows < _FEWEST_ROWS or not moments.variance.any():
            return moments._replace(variance=moments.variance + moments.mean**2)
        return moments

    def figures(self) -> LayerFigures:
        activation, moments = self.activation, self.moments()
        assert activation.site is not None
        figures = LayerFigures(activation.site, describe(activation.dtype, activation.shape))
        if activation.grid:
            figures.saturation = float(moments.at_limit.mean()) if moments else self._at_limit / self._count
            figures.range_used = (self._high - self._low + 1) / 2 ** (8 * activation.dtype.itemsize)
            levels = np.iinfo(activation.dtype)
            figures.extent = (
                (self._low - levels.min) / 2**levels.bits,
                (self._high + 1 - levels.min) / 2**levels.bits,
            )
        if moments and self.counterpart and self._sums:
            plain = self._sums.moments()
            figures.paired_with, figures.fitted_scale = self.counterpart.activation.name, self.counterpart.fitted
            figures.sqnr = decibels(np.sum(plain.variance + plain.mean**2), moments.noise.sum())
            channels = zip(moments.variance.tolist(), moments.noise.tolist(), varying(moments), strict=True)
            figures.channel_sqnr = [decibels(signal, noise) if varies else None for signal, noise, varies in channels]
            ranked = sorted(value for value in figures.channel_sqnr if value is not None)
            figures.median_channel_sqnr = ranked[len(ranked) // 2] if ranked else figures.sqnr
            figures.quality = min(decibels(moments.variance.sum(), moments.noise.sum()), figures.median_channel_sqnr)
        return figures


def varying(moments: ErrorMoments) -> Array:
    """Which channels carry a signal. One that a ReLU keeps off has no SQNR."""
    return np.asarray(moments.variance > 1e-12 * moments.mean**2)


def nearest_paired(activation: Activation, layers: dict[Activation, LayerFigures]) -> tuple[float, list[Activation]]:
    """The quality of its worst input, and the unpaired layers that round on the way from there."""
    quality, unpaired = CLEAN, []
    pending, seen = list(activation.parents), set(activation.parents)
    while pending:
        earlier = pending.pop()
        if earlier in layers and (known := layers[earlier].quality) is not None:
            quality = min(quality, known)
            continue
        if earlier.rounds:
            unpaired.append(earlier)
        pending += [parent for parent in earlier.parents if parent not in seen]
        seen.update(earlier.parents)
    return quality, unpaired


def is_fed_by_state(activation: Activation, layers: dict[Activation, LayerFigures]) -> bool:
    """Then its loss includes the error that any layer made in earlier frames."""
    pending, seen = [activation], {activation}
    while pending:
        earlier = pending.pop()
        if earlier.reads_state:
            return True
        unmeasured = [item for item in earlier.parents if item not in layers or layers[item].quality is None]
        pending += [item for item in unmeasured if item not in seen]
        seen.update(unmeasured)
    return False


def add_losses(layers: dict[Activation, LayerFigures]) -> None:
    for activation, figures in layers.items():
        if figures.quality is not None:
            figures.fed_by_state = is_fed_by_state(activation, layers)
            figures.loss = max(nearest_paired(activation, layers)[0], 0) - min(max(figures.quality, 0), CLEAN)
