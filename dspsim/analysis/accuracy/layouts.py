"""The ways in which two tensors may hold the same elements."""

from itertools import accumulate, permutations
from operator import mul
from typing import NamedTuple

import numpy as np

from dspsim.analysis.accuracy.activations import Activation
from dspsim.program.dtypes import Array
from dspsim.program.records import Shape

_MOST_PERMUTED_AXES = 5


class Alignment(NamedTuple):
    """With its axes in these orders, each tensor gives its elements in the same sequence."""

    ours: Shape
    theirs: Shape

    def their_positions(self, ours: Shape, theirs: Shape, positions: Array) -> Array:
        """Where the elements at some flat positions of our tensor lie in theirs."""
        if not ours or not theirs:
            return positions
        index = np.unravel_index(positions, ours)
        common = np.ravel_multi_index([index[axis] for axis in self.ours], _permuted(ours, self.ours))
        index = np.unravel_index(common, _permuted(theirs, self.theirs))
        return np.asarray(np.ravel_multi_index([index[self.theirs.index(axis)] for axis in range(len(theirs))], theirs))

    def rearranged(self, theirs: Array, ours: Shape) -> Array:
        """A batch of their tensors, in our shape."""
        common = batch_permuted(theirs, self.theirs).reshape(len(theirs), *_permuted(ours, self.ours))
        return batch_permuted(common, tuple(self.ours.index(axis) for axis in range(len(ours))))


def batch_permuted(batch: Array, order: Shape) -> Array:
    return batch.transpose(0, *(axis + 1 for axis in order))


def alignments(ours: Shape, theirs: Shape) -> list[Alignment]:
    """Each permutation of one tensor that merging axes turns into the other."""
    our_order, their_order = tuple(range(len(ours))), tuple(range(len(theirs)))
    found = [Alignment(order, their_order) for order in _orders(ours) if _merges(_permuted(ours, order), theirs)]
    if len(_boundaries(theirs)) > len(_boundaries(ours)):
        found += [Alignment(our_order, order) for order in _orders(theirs) if _merges(_permuted(theirs, order), ours)]
    plain = Alignment(our_order, their_order)
    return found if plain in found else [plain, *found]


def by_channels(ours: Activation, theirs: Activation) -> Alignment:
    return Alignment(ours.channels_last, theirs.channels_last)


def _orders(shape: Shape) -> list[Shape]:
    """Axes of size 1 keep their places."""
    moving = [axis for axis, size in enumerate(shape) if size > 1]
    choices = permutations(moving) if len(moving) <= _MOST_PERMUTED_AXES else [tuple(moving)]
    moves = [dict(zip(moving, choice, strict=True)) for choice in choices]
    return [tuple(move.get(axis, axis) for axis in range(len(shape))) for move in moves]


def _permuted(shape: Shape, order: Shape) -> Shape:
    return tuple(shape[axis] for axis in order)


def _boundaries(shape: Shape) -> set[int]:
    return set(accumulate(shape, mul, initial=1))


def _merges(fine: Shape, coarse: Shape) -> bool:
    return _boundaries(coarse) <= _boundaries(fine)
