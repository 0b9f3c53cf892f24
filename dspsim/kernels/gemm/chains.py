"""The chained format, which makes AVX2's saturating 8-bit multiply-add exact for weights that are known beforehand.

The instruction multiplies a pair of unsigned bytes by a pair of weights, and adds the two products in 16 bits. A
*chain* is a set of a panel's units whose results can be added up in 16 bits too, whatever the bytes. Only then are the
sums widened, so the smaller the weights, the nearer the product comes to twice the speed of the wide format.

The input is staged as uint8, and the weights less their zero point are packed in panels of 16 columns. In each panel:

- A unit is cut into *pieces* that add up to it. In a piece each weight fits int8, and the two of a lane add up to at
  most 128 in magnitude, so their products add up to at most 255 x 128 and do not saturate. Most units are one piece. A
  further one is one more iteration of the same loop, at the same offset, so outliers need no pass of their own.
- The pieces are sorted into chains. In each lane, the magnitudes of a chain's weights add up to at most 257. If the
  positive ones add up to P and the negative ones to -N, a sum lies between -255 N and 255 P, which are at most 65,535
  apart. It starts at 255 N - 32,768, so it ends within int16. The starts and the input's zero point come off the bias.

A chain costs about as much as one more piece, so the gain ends where the weights' standard deviation is about 38. That
of trained weights is mostly below 25 with one scale for the tensor, and from 20 to 40 with one for each channel.
"""

from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from dspsim import limits
from dspsim.kernels._isa import InstructionSet
from dspsim.kernels.gemm._chains import Chainer
from dspsim.kernels.gemm.bands import Convolution
from dspsim.kernels.gemm.encoding import Encoding, chained_encoding
from dspsim.kernels.operand import Operand, aligned_zeros
from dspsim.program.dtypes import Array

_COLUMNS = 16  # of a panel
_SAMPLED_PANELS = 3
_FEWEST_ROWS = 3  # with fewer, reading the weights takes all the time
_DEPTHS = range(8, 2**18)  # chaining takes memory in proportion to the depth

# Measured times, as multiples of that for one unit in the wide format, which holds half as many weights.
_UNIT_COST = 1.04
_CHAIN_COST = 1.35
_TILE_COST = 2.0


class Panel(NamedTuple):
    entries: Array
    schedule: Array  # for each entry: minus the length of the chain that it starts, or its unit's place in a column
    terms: Array  # for each column: they take off the chains' starts and the input's zero point
    chains: int

    @property
    def cost(self) -> float:
        units = len(self.schedule) - self.chains  # the other entries start chains
        return _TILE_COST + _UNIT_COST * units + _CHAIN_COST * self.chains


class Chains(NamedTuple):
    """The panels of all matrices in turn. See Product in simd/isa.h."""

    entries: Array
    schedule: Array
    terms: Array  # [matrix, padded column]
    firsts: Array

    def offsets(self, unit_offsets: Array) -> Array:
        """The schedule for rows whose units lie at these offsets. All plans of a matrix product share one."""
        if (np.diff(unit_offsets) == 4).all():  # side by side, as they are in a column
            return self.schedule.view(np.uint32)
        moved = unit_offsets.astype(np.int32).take(self.schedule >> 2, mode="clip")
        return np.where(self.schedule < 0, self.schedule, moved).view(np.uint32)


def relative_cost(isa: InstructionSet, problem: Convolution, zeros: tuple[int, int]) -> float:
    """The predicted time in the faster of the chained and wide formats, as a share of that in the wide one."""
    image, weights, bias, out, _ = problem
    depth, encoding = prod(weights.shape[-3:]), chained_encoding((image.dtype, weights.dtype), zeros, problem.padded)
    worthwhile = prod(out.shape[-3:-1]) >= _FEWEST_ROWS and depth in _DEPTHS and weights.size
    if not (isa.has_chains and encoding and weights.constant and bias.constant and worthwhile):
        return 1
    run = problem.window_runs().length
    key = ("chained cost", weights[1:], encoding.column_offset, run)
    if key not in weights.storage.derived:
        count = _panel_count(weights)
        sample = _panels(weights, encoding, run, range(0, count, -(-count // _SAMPLED_PANELS)))
        wide_cost = depth // run * -(-run // 2)  # its number of units: each run is padded to whole pairs
        weights.storage.derived[key] = min(np.mean([panel.cost for panel in sample]) / wide_cost, 1)
    return float(weights.storage.derived[key])


def chained(problem: Convolution, encoding: Encoding, run: int) -> Chains:
    """Kept for all plans and methods. A column is cut into runs of `run` elements, each padded to whole units."""
    weights, bias = problem.weights, problem.bias.array()
    key = (encoding, run, weights[1:], bias.tobytes())
    if key not in weights.storage.derived:
        count, matrices, columns = _panel_count(weights), prod(weights.shape[:-4]), weights.shape[-4]
        limits.SCRATCH_BYTES.check(2 * count * _COLUMNS * prod(weights.shape[-3:]), "packed weights")
        panels = list(_panels(weights, encoding, run, range(count)))
        entries = aligned_zeros(sum(len(panel.entries) for panel in panels))
        np.concatenate([panel.entries for panel in panels], out=entries)
        schedule = np.concatenate([panel.schedule for panel in panels])
        terms = np.concatenate([panel.terms for panel in panels]).reshape(matrices, -1)
        terms[:, :columns] += np.resize(bias, (matrices, columns))  # repeated for each matrix of a batch
        firsts = np.cumsum([0, *(len(panel.schedule) for panel in panels)], dtype=np.uint32)
        weights.storage.derived[key] = Chains(entries, schedule, terms, firsts)
    chains: Chains = weights.storage.derived[key]
    return chains


def _panel_count(weights: Operand) -> int:
    return prod(weights.shape[:-4]) * -(-weights.shape[-4] // _COLUMNS)


def _panels(weights: Operand, encoding: Encoding, run: int, indices: Iterable[int]) -> Iterator[Panel]:
    """The panels of all matrices are numbered in turn."""
    array, zero = weights.array(), encoding.column_offset
    padded = np.full((_COLUMNS, prod(weights.shape[-3:]) // run, -(-run // 4) * 4), zero, weights.dtype)
    units = padded.reshape(_COLUMNS, -1).view(np.uint32).T  # a view as [unit, column], which follows `padded`
    chainer = Chainer(len(units))
    for index in indices:
        matrix, panel = divmod(index, -(-weights.shape[-4] // _COLUMNS))
        block = array[np.unravel_index(matrix, weights.shape[:-4])][panel * _COLUMNS : (panel + 1) * _COLUMNS]
        padded[: len(block), :, :run] = block.reshape(len(block), -1, run)
        padded[len(block) :] = zero
        yield Panel(*chainer.chain(units.copy().view(weights.dtype), zero, encoding.row_rest))
