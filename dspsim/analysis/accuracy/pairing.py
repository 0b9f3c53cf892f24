"""Finds each activation's counterpart in the reference, from their values on the first batch of samples.

Names, numbers and layouts differ between two exports, and either may have fused what the other has not. So the values
decide, among the tensors that come no earlier than the counterparts of the activation's own inputs, and that lie
as many matrix products deeper. A layer that has lost its signal resembles nothing, and is paired only if the graph
leaves one choice.
"""

from math import isnan, sqrt
from typing import NamedTuple

import numpy as np

from dspsim.analysis.accuracy.activations import Activation, Tapes
from dspsim.analysis.accuracy.layouts import Alignment, alignments, by_channels
from dspsim.kernels.statistics.channel_sums import Affine
from dspsim.program.dtypes import Array
from dspsim.runtime.traits import Family

_POSITIONS = 256  # of a tensor's elements are compared
_CANDIDATES = 24  # tensors of the right size are tried
_LEAST_CORRELATION = 0.6
_LEAST_SIGNIFICANCE = 4.5  # in standard deviations of the correlation of unrelated values
_SURE_CORRELATION = 0.995  # outweighs another depth: one side may hide products, as in a fused attention
_CLEAR = 2  # the factor by which the best candidate's error must be the smaller
_ALIKE = 1e-3  # two candidates that differ by less than this share of their power give the same figures
_MOST_GROWTH = 10  # of the noise, in an operator that does not round
_MIXED = (Family.ELEMENTWISE, Family.OTHER)  # two of such a family may compute quite different things
_KEEPS_VALUES = (Family.QUANTIZE, Family.REQUANTIZE, Family.DEQUANTIZE, Family.MOVEMENT)
_FUSED = (Family.NORMALIZATION, Family.RELU)


class Counterpart(NamedTuple):
    activation: Activation
    alignment: Alignment
    ours: Affine  # both give the reference's units
    theirs: Affine
    fitted: bool  # a scale was not stated, so it is the least-squares one


class _Contender(NamedTuple):
    counterpart: Counterpart
    values: Array
    correlation: float
    error: float
    noise: float  # the error, as a share of the signal's variance


class _Progress(NamedTuple):
    """What the pairs on the way to an activation say about its own."""

    reached: int = -1  # the number of the last of the reference's tensors
    deeper: int = 0  # by how many products the reference is deeper
    noise: float = 0.0  # the error, as a share of the signal's variance


def counterparts(ours: Tapes, theirs: Tapes) -> dict[Activation, Counterpart]:
    """The tapes hold the same samples, and their activations are in the order of execution."""
    found: dict[Activation, Counterpart] = {}
    progress: dict[Activation, _Progress] = {}
    by_size: dict[int, list[Activation]] = {}
    for other in theirs:
        by_size.setdefault(other.size, []).append(other)
    for activation, tape in ours.items():
        parents = sorted(activation.parents, key=lambda parent: parent.depth)
        earlier = [progress[parent] for parent in parents if parent in progress] or [_Progress()]
        last, noise = max(item.reached for item in earlier), max(item.noise for item in earlier)
        progress[activation] = before = _Progress(last, earlier[-1].deeper, noise)
        first = last if activation.family in _KEEPS_VALUES else last + 1
        later = [other for other in by_size.get(activation.size, []) if other.number >= first]
        # The last frame's state resembles this frame's, which an input has gone into.
        later = [other for other in later if other.sees_input == activation.sees_input]
        with np.errstate(all="ignore"):
            search = _CounterpartSearch(activation, tape, theirs, before)
            chosen = search.by_values(later[:_CANDIDATES]) or search.by_graph(found)
        if chosen:
            found[activation], other = chosen.counterpart, chosen.counterpart.activation
            progress[activation] = _Progress(other.number, other.depth - activation.depth, chosen.noise)
    return found


class _CounterpartSearch:
    def __init__(self, activation: Activation, tape: Array, theirs: Tapes, before: _Progress) -> None:
        self._activation, self._theirs, self._before = activation, theirs, before
        size = activation.size
        # Multiples of the golden ratio spread evenly, and fall in step with no axis.
        spread = (np.arange(_POSITIONS) * 0.6180339887 % 1 * size).astype(np.intp)
        self._positions = np.arange(size) if size <= _POSITIONS else np.unique(spread)
        stored = tape.reshape(len(tape), -1)[:, self._positions].astype(np.float64)
        self._values = stored - _affine(activation).zero_point
        self._unclipped = np.ones(stored.shape, bool)
        if activation.grid:
            self._unclipped = (stored > np.iinfo(tape.dtype).min) & (stored < np.iinfo(tape.dtype).max)
        self._changes = _centred(self._values)

    def by_values(self, later: list[Activation]) -> _Contender | None:
        """By correlation, which a lost bias does not disturb, and among near ties by the error."""
        depth = self._activation.depth + self._before.deeper
        least = max(_LEAST_CORRELATION, min(_LEAST_SIGNIFICANCE / sqrt(self._values.size), _SURE_CORRELATION))
        tried = self._resembling([other for other in later if other.depth == depth], least)
        tried = tried or self._resembling([other for other in later if other.depth != depth], _SURE_CORRELATION)
        tried = [item for item in tried if not isnan(item.error)]  # as with a scale that is not finite
        if not tried:
            return None
        doubt = _CLEAR * (1 - max(item.correlation for item in tried)) + _ALIKE
        tied = [item for item in tried if 1 - item.correlation <= doubt]
        smallest = min(item.error for item in tied)
        tied = [item for item in tied if item.error <= _CLEAR * smallest]
        tied = [item for item in tied if item.counterpart.activation.family == self._activation.family] or tied
        best = min(tied, key=lambda item: item.error)
        alike = all(_power(item.values - best.values) <= _ALIKE * np.var(best.values) for item in tied)
        return best if alike else None

    def by_graph(self, found: dict[Activation, Counterpart]) -> _Contender | None:
        """The only weighted layer of its kind and size that reads the counterpart of its input.

        A quantizer keeps its input's counterpart, even if it clips all of it.
        """
        activation = self._activation
        if len(activation.parents) != 1 or activation.parents[0] not in found:
            return None
        if activation.family is Family.QUANTIZE and activation.shape == activation.parents[0].shape:
            earlier = found[activation.parents[0]]
            candidate = self._try(earlier.activation, earlier.alignment)
            return None if _is_rectified(activation) and candidate.values.min() < 0 else candidate
        if not activation.is_weighted:
            return None
        rivals = [reader for reader in activation.parents[0].readers if _same_layer(activation, reader)]
        readers = _readers(found[activation.parents[0]].activation)
        layers = [reader for reader in readers if _same_layer(activation, reader)]
        if len(layers) != 1 or len(rivals) != 1:
            return None
        other, following = layers[0], {reader.family for reader in _readers(activation)}
        while (
            len(other.readers) == 1 and other.readers[0].family in _FUSED and other.readers[0].family not in following
        ):
            other = other.readers[0]
        if other not in self._theirs or (other.size, other.channels) != (activation.size, activation.channels):
            return None
        candidate = self._try(other, by_channels(activation, other))
        return candidate if self._signs_agree(candidate) or not other.grid else None

    def _resembling(self, others: list[Activation], least: float) -> list[_Contender]:
        shape = self._activation.shape
        tried = (self._try(other, alignment) for other in others for alignment in alignments(shape, other.shape))
        return [item for item in tried if item.correlation >= least and self._signs_agree(item) and self._can_be(item)]

    def _try(self, other: Activation, alignment: Alignment) -> _Contender:
        positions = alignment.their_positions(self._activation.shape, other.shape, self._positions)
        tape, theirs = self._theirs[other], _affine(other)
        values = (tape.reshape(len(tape), -1)[:, positions].astype(np.float64) - theirs.zero_point) * theirs.scale
        changes = _centred(values)
        correlation = np.mean(changes * self._changes) / np.sqrt(_power(changes) * _power(self._changes))
        ours = _affine(self._activation)
        fitted = any(side.grid is not None and side.grid.scale is None for side in (self._activation, other))
        if fitted and correlation >= _LEAST_CORRELATION:
            ours = ours._replace(scale=self._fitted_scale(values))
        elif fitted:
            ours = ours._replace(scale=sqrt(_power(values) / (_power(self._values) or 1)) or 1)
        error = _power(self._values * ours.scale - values)
        counterpart = Counterpart(other, alignment, ours, theirs, fitted)
        return _Contender(counterpart, values, float(correlation), error, error / (_power(changes) or 1))

    def _fitted_scale(self, values: Array) -> float:
        """From how the unclipped values change, so that neither clipping nor an offset distorts it."""
        if np.array_equal(values, self._values):
            return 1.0
        for kept in (self._unclipped, np.ones_like(self._unclipped)):
            ours, theirs = _centred(self._values, kept), _centred(values, kept)
            if (product := np.mean(ours * theirs)) > 0:
                return float(product / _power(ours))
        return 1.0

    def _can_be(self, candidate: _Contender) -> bool:
        """What does not round adds no error. With much more than it was given, it is a step towards the other."""
        activation, other = self._activation, candidate.counterpart.activation
        if activation.rounds or (activation.family == other.family and other.family not in _MIXED):
            return True
        return candidate.noise <= _MOST_GROWTH * self._before.noise + _ALIKE

    def _signs_agree(self, candidate: _Contender) -> bool:
        """What comes before a ReLU resembles what comes after it, but is another tensor."""
        activation, other = self._activation, candidate.counterpart.activation
        if _is_rectified(activation) and not _is_rectified(other) and activation.family not in _KEEPS_VALUES:
            return bool(candidate.values.min() >= 0)
        return not (_is_rectified(other) and self._values.min() < 0)


def _is_rectified(activation: Activation) -> bool:
    """A ReLU is fused by putting the zero point at the bottom of the range."""
    grid = activation.grid
    return activation.family == Family.RELU or (grid is not None and grid.zero_point == np.iinfo(activation.dtype).min)


def _same_layer(ours: Activation, other: Activation) -> bool:
    return other.is_weighted and (other.family, other.size, other.channels) == (ours.family, ours.size, ours.channels)


def _readers(activation: Activation) -> list[Activation]:
    """Past those that only quantize it."""
    passing = (Family.QUANTIZE, Family.REQUANTIZE)
    return [last for one in activation.readers for last in (_readers(one) if one.family in passing else [one])]


def _affine(activation: Activation) -> Affine:
    return activation.grid.affine if activation.grid else Affine()


def _power(values: Array) -> float:
    return float(np.mean(values * values))


def _centred(values: Array, kept: Array | None = None) -> Array:
    """Less each position's mean over the samples, or the mean of all if the samples are too few or all alike."""
    axis = 0 if len(values) >= 4 and (values != values[0]).any() else None
    if kept is None:
        return np.asarray(values - values.mean(axis))
    return np.asarray((values - (values * kept).sum(axis) / np.maximum(kept.sum(axis), 1)) * kept)
