"""Plans a convolution or matrix product for the one GEMM: packing, offsets and cache blocks."""

from collections.abc import Callable, Hashable
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from dspsim import limits
from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.engine._plan import Plan
from dspsim.kernels.gemm._bands import Stager
from dspsim.kernels.gemm._driver import ProductStep
from dspsim.kernels.gemm._encoding import PackStep
from dspsim.kernels.gemm.bands import Bands, Convolution, starts
from dspsim.kernels.gemm.chains import chained
from dspsim.kernels.gemm.encoding import Encoding
from dspsim.kernels.gemm.runs import in_runs
from dspsim.kernels.operand import aligned_zeros
from dspsim.program.dtypes import Array

Result = TypeVar("Result")

_TILE_ROWS = 6
_BLOCK_SUMS = 3072  # int32 sums between multiplying and requantizing: they stay in the first-level cache
_BLOCK_ROWS = 48  # at least this many rows share each reading of the weights
_BAND_BYTES = 96 << 10  # of staged input: it stays in the second-level cache, beside the weights
_BAND_ROWS = 384
_UNSHARED_WEIGHTS = 1 << 17  # a product of one row with fewer weights is too short to split for threads


class Packed(NamedTuple):
    panels: Array
    terms: Array
    columns: int  # of one matrix
    padded_columns: int


class Blocks(NamedTuple):
    row_offsets: Array
    unit_offsets: Array  # never empty
    units: int
    rows: int
    columns: int
    out_columns: int
    firsts: Array | None = None  # in the chained format


def gemm_steps(
    isa: InstructionSet,
    problem: Convolution,
    encoding: Encoding,
    epilogue: Epilogue | None,
    threads: int,
    channel_major: bool = False,
) -> list[Step]:
    """An ordered sum runs over channels, rows and columns if `channel_major`, else over rows, columns and channels."""
    image, weights, _, out, window = problem
    (columns, _, _, channels), width = weights.shape[-4:], out.shape[-2]
    pixel_bytes = channels * encoding.rows.itemsize
    line_bytes = problem.extent(1) * pixel_bytes
    lines = min(_BAND_BYTES // max(line_bytes * window.stride[0], 1), _BAND_ROWS // width)
    multiple = _TILE_ROWS if width == 1 else 1
    bands = Bands.of(problem, max(lines, -(-_BLOCK_ROWS // width)), multiple, threads, line_bytes)

    if channel_major:
        rank = len(weights.shape)
        weights = weights.permute([*range(rank - 3), rank - 1, rank - 3, rank - 2])
    (run, sizes, strides), itemsize = problem.window_runs(channel_major), encoding.rows.itemsize
    limits.SCRATCH_BYTES.check(8 * prod(weights.shape[-3:]), "a product's offsets")
    unit_offsets = starts((*sizes, -(-run * itemsize // 4)), (*strides, 4 // itemsize)) * itemsize
    units = len(unit_offsets)
    row_offsets = starts((bands.lines, width), (window.stride[0] * line_bytes, window.stride[1] * pixel_bytes))

    brief = out.size == columns and weights.size < _UNSHARED_WEIGHTS
    block_columns = _block_columns(isa, columns, bands, 1 if brief else threads)
    block_rows = min(len(row_offsets), max(_BLOCK_ROWS, _BLOCK_SUMS // block_columns // _TILE_ROWS * _TILE_ROWS))
    offsets = (row_offsets.astype(np.uint32), np.append(unit_offsets, 0).astype(np.uint32))
    blocks = Blocks(*offsets, units, block_rows, block_columns, out.shape[-1])

    stager = Stager(isa, image, encoding, window.padding, 1, problem.extent(1))
    problem = problem._replace(weights=weights)
    steps: list[Step] = []
    if encoding.name == "chained":
        chains = chained(problem, encoding, run)
        packed = Packed(chains.entries, chains.terms.ravel(), columns, chains.terms.shape[1])
        blocks = blocks._replace(unit_offsets=chains.offsets(unit_offsets), firsts=chains.firsts)
    else:
        packed, steps = packed_once(problem, (isa, encoding, run), lambda: _packing(isa, problem, encoding, run, units))
    runs = in_runs(epilogue, out.shape[-1] // columns, columns, block_columns, block_rows)
    return [*steps, ProductStep(isa, stager, runs, out.bytes(), bands, blocks, packed, encoding)]


def _block_columns(isa: InstructionSet, columns: int, bands: Bands, threads: int) -> int:
    count = max(1, columns * min(bands.lines * bands.width, _BLOCK_ROWS) // _BLOCK_SUMS)
    if len(bands.images) * -(-bands.height // bands.lines) % threads:
        count = -(-count // threads) * threads
    return min(columns, -(-columns // (count * isa.panel_columns)) * isa.panel_columns)


def _packing(
    isa: InstructionSet, problem: Convolution, encoding: Encoding, run: int, units: int
) -> tuple[Packed, Step]:
    weights = problem.weights
    matrices, columns = prod(weights.shape[:-4]), weights.shape[-4]
    padded_columns = -(-columns // isa.lanes) * isa.lanes
    limits.SCRATCH_BYTES.check(4 * matrices * padded_columns * (units + 1), "packed weights")
    panels = aligned_zeros(encoding.column_unit_bytes * matrices * padded_columns * units + 4)
    terms = aligned_zeros(4 * matrices * padded_columns).view(np.int32)
    first_bytes = starts(weights.shape[:-4], weights.strides[:-4]) * weights.dtype.itemsize
    step = PackStep(isa, weights, first_bytes, problem.bias.flat().view(np.int32), encoding, run or 1, panels, terms)
    return Packed(panels, terms, columns, padded_columns), step


def packed_once(
    problem: Convolution, key: Hashable, packing: Callable[[], tuple[Result, Step]]
) -> tuple[Result, list[Step]]:
    """Constants are packed now, and kept for all plans and methods. Other weights get a step that packs them."""
    weights, bias = problem.weights, problem.bias
    if not (weights.constant and bias.constant):
        packed, step = packing()
        return packed, [step]
    key = (key, weights[1:], bias.bytes().tobytes())
    if key not in weights.storage.derived:
        packed, step = packing()
        limits.SCRATCH_BYTES.check(step.scratch_bytes, "packing the weights")
        Plan([step], aligned_zeros(step.scratch_bytes + 64), 1).run()
        weights.storage.derived[key] = packed
    return weights.storage.derived[key], []
