"""Plans a convolution as Winograd's F(4 x 4, 3 x 3), in exact integers: 36 multiplies in place of 144.

Along one axis, six inputs d and three weights g give 24 times their four sums as C ((S d) * (W g)). Each row of S and
W, and each column of C, belongs to one of the points 0, 1, -1, 2, -2 and infinity:

    S = 4  0 -5  0  1  0      W = 6  0  0      C = 1  1  1  1  1  0
        0 -4 -4  1  1  0         -4 -4 -4          0  1 -1  2 -2  0
        0  4 -4 -1  1  0         -4  4 -4          0  1  1  4  4  0
        0 -2 -1  2  1  0          1  2  4          0  1 -1  8 -8  4
        0  2 -1 -2  1  0          1 -2  4
        0  4  0 -5  0  1          0  0  6

Along both axes they give 576 times the 4 x 4 sums of a tile. That is exact under these conditions:

- The factors fit int16. No row of S adds up to more than 10 in magnitude, and none of W to more than 12, so the
  factors are at most 100 times an input and 144 times a weight, each less its zero point.
- Each sum, without its bias, is below 2^25 in magnitude. The products and C may wrap, since they are right modulo 2^32.
  9 has an inverse modulo 2^32, which leaves 64 times the sum, and that fits int32.

A larger filter is cut into pieces of 3 x 3, filled up with zeros, which count as further channels.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm._bands import Stager
from dspsim.kernels.gemm._winograd import WinogradPackStep, WinogradStep
from dspsim.kernels.gemm.bands import Bands, Convolution, Pair
from dspsim.kernels.gemm.chains import relative_cost
from dspsim.kernels.gemm.driver import Packed, packed_once
from dspsim.kernels.gemm.encoding import Encoding
from dspsim.kernels.gemm.runs import in_runs
from dspsim.kernels.gemm.sum_bounds import Terms
from dspsim.kernels.operand import Operand, aligned_zeros

_POINTS = 36
_BAND_TILES = 12  # at least this many share each reading of the weights
_BLOCK_TILES = 24  # at most this many have their products made together
_BLOCK_SUMS = 16 << 10  # int32 sums between multiplying and requantizing
_CACHED_BYTES = 1 << 20  # of packed weights that stay near the core
_MOST_BYTES = 8 << 20  # of packed weights, which take eight times the memory of the given ones
_LEAST_GAIN = 1.25  # over the wide format
_SURE_GAIN = 2  # more than the chained format can gain, so its cost need not be sampled

# Measured cycles, for one vector of a tile.
_SPREAD_CYCLES = 100
_COLLECT_CYCLES = 90
# Bytes of packed weights that are read in a cycle.
_CACHED_RATE = 32
_UNCACHED_RATE = 12


class Tiling(NamedTuple):
    out_height: int
    out_columns: int
    units: int
    block_columns: int
    block_tiles: int
    pieces: Pair


def suits_winograd(isa: InstructionSet, problem: Convolution, terms: Terms) -> bool:
    """Whether the method applies, is predicted to pay, and is exact for every input."""
    _, weights, bias, _, window = problem
    if len(weights.shape) != 5 or window.stride != (1, 1) or window.dilation != (1, 1):
        return False
    if not (weights.constant and bias.constant and weights.size):
        return False
    if not pays(isa, problem, (terms.input_zero, terms.weight_zero)):
        return False
    largest_input, largest_weight = terms.largest_factors()
    unbiased = terms._replace(bias=Operand.of(np.zeros(bias.shape, np.int32)))
    factors_fit = max(100 * largest_input, 144 * largest_weight) < 2**15  # so the weights are 8-bit, as packing needs
    return factors_fit and unbiased.stays_within(2**25 - 1)


def pays(isa: InstructionSet, problem: Convolution, zeros: tuple[int, int]) -> bool:
    """Against the GEMM's wide and chained formats. An instruction set with 8-bit dot products keeps to those."""
    if isa.narrow_dtype is not None or _packed_bytes(isa, problem.weights) > _MOST_BYTES:
        return False
    groups, columns, *depth = problem.weights.shape
    wide_cycles = groups * prod(problem.out.shape[:-1]) * -(-columns // isa.lanes) * prod(depth) / 4
    gain = wide_cycles / _cycles(isa, problem)
    return gain >= _SURE_GAIN or (gain >= _LEAST_GAIN and gain * relative_cost(isa, problem, zeros) >= 1)


def winograd_steps(
    isa: InstructionSet, problem: Convolution, encoding: Encoding, epilogue: Epilogue | None, threads: int
) -> list[Step]:
    """The encoding is wide, and staging takes off the whole of both zero points."""
    image, weights, _, out, window = problem
    (groups, columns, *_, channels), (height, width, out_columns) = weights.shape, out.shape[-3:]
    down, across = -(-height // 4), -(-width // 4)  # in tiles
    pieces = _pieces(weights)
    line_pixels = 4 * across + 3 * pieces[1] - 1  # under a row of whole tiles
    sharing = threads if down * across >= _BAND_TILES * threads else 1  # otherwise the threads share the columns
    bands = Bands.of(problem, 4 * -(-_BAND_TILES // across), 4, sharing, line_pixels * 2 * channels)
    bands = bands._replace(height=4 * down, lines=-(-bands.lines // 4) * 4, extent=3 * pieces[0])

    block_columns = _block_columns(isa, columns, bands, threads)
    tiles = bands.lines // 4 * across
    tile_blocks = -(-tiles // _BLOCK_TILES)
    block_tiles = -(-tiles // tile_blocks)  # so that the blocks are about equal
    tiling = Tiling(height, out_columns, _units(weights), block_columns, block_tiles, pieces)

    packed, steps = packed_once(problem, ("winograd", isa, encoding), lambda: _packing(isa, problem, encoding))
    stager = Stager(isa, image, encoding, window.padding, 1, line_pixels)
    runs = in_runs(epilogue, groups, columns, block_columns, width)
    return [*steps, WinogradStep(isa, stager, runs, out.bytes(), bands, tiling, packed, _cycles(isa, problem))]


def _block_columns(isa: InstructionSet, columns: int, bands: Bands, threads: int) -> int:
    """Whole panels. Where the threads cannot share the bands evenly, each gets a block of every band."""
    blocks = -(-bands.lines * bands.width * columns // _BLOCK_SUMS)
    band_count = len(bands.images) * -(-bands.height // bands.lines)
    if band_count % threads and band_count < 4 * threads:
        blocks = -(-blocks // threads) * threads
    panel = 2 * isa.lanes
    return min(columns, -(-columns // (blocks * panel)) * panel)


def _pieces(weights: Operand) -> Pair:
    return -(-weights.shape[-3] // 3), -(-weights.shape[-2] // 3)


def _units(weights: Operand) -> int:
    """Pairs of channels, in all pieces. The micro-kernel takes them two at a time."""
    return prod(_pieces(weights)) * -(-weights.shape[-1] // 4) * 2


def _packed_bytes(isa: InstructionSet, weights: Operand) -> int:
    groups, columns, *_ = weights.shape
    return groups * -(-columns // isa.lanes) * isa.lanes * _POINTS * 4 * _units(weights)


def _cycles(isa: InstructionSet, problem: Convolution) -> float:
    """Two multiply-adds of vectors a cycle, the transforms of each vector, and one reading of the weights."""
    (groups, columns, *_, channels), (*batch, height, width, _) = problem.weights.shape, problem.out.shape
    tiles = groups * prod(batch) * -(-height // 4) * -(-width // 4)
    input_vectors = prod(_pieces(problem.weights)) * -(-channels // (2 * isa.lanes))
    output_vectors = -(-columns // isa.lanes)
    multiplying = _POINTS * _units(problem.weights) / 2
    each_tile = input_vectors * _SPREAD_CYCLES + output_vectors * (multiplying + _COLLECT_CYCLES)
    nbytes = _packed_bytes(isa, problem.weights)
    return tiles * each_tile + prod(batch) * nbytes / (_CACHED_RATE if nbytes <= _CACHED_BYTES else _UNCACHED_RATE)


def _packing(isa: InstructionSet, problem: Convolution, encoding: Encoding) -> tuple[Packed, Step]:
    groups, columns, *_ = problem.weights.shape
    padded_columns = -(-columns // isa.lanes) * isa.lanes
    panels = aligned_zeros(_packed_bytes(isa, problem.weights)).view(np.int16)
    bias = np.zeros((groups, padded_columns), np.int32)
    bias[:, :columns] = problem.bias.array().reshape(groups, columns)
    step = WinogradPackStep(
        isa, problem.weights, encoding.column_offset, _units(problem.weights), padded_columns, panels
    )
    return Packed(panels, bias.ravel(), columns, padded_columns), step
