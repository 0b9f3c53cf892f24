"""Plans a convolution whose groups have one input and one output channel each."""

from math import gcd, lcm

import numpy as np

from dspsim import limits
from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm._bands import Stager
from dspsim.kernels.gemm._driver import DepthwiseStep
from dspsim.kernels.gemm._encoding import DepthwisePackStep
from dspsim.kernels.gemm.bands import Bands, Convolution
from dspsim.kernels.gemm.driver import packed_once
from dspsim.kernels.gemm.encoding import Encoding
from dspsim.kernels.gemm.runs import in_runs
from dspsim.kernels.operand import aligned_zeros
from dspsim.program.dtypes import Array

_TILE_LINES = 4
_BAND_SUMS = 4096


def depthwise_steps(
    isa: InstructionSet, problem: Convolution, encoding: Encoding, epilogue: Epilogue | None, threads: int
) -> list[Step]:
    """`problem` has one group, and weights [1, channels, rows, columns, 1]. The encoding is wide, with no rest.

    A staged line is split by column modulo the stride, so each tap of a whole output line is one run of memory.
    """
    image, weights, bias, out, window = problem
    channels, rows, columns = weights.shape[-4:-1]
    vector, length, phases = 2 * isa.lanes, out.shape[-2] * channels, window.stride[1]
    phase_pixels = -(-problem.extent(1) // phases)
    line = phases * phase_pixels * channels
    merged = vector // gcd(length, vector) if window.stride[0] * line == length else 1
    multiple = _TILE_LINES * merged
    bands = Bands.of(problem, max(_BAND_SUMS // length, multiple), multiple, threads, 2 * line)

    across = [column * window.dilation[1] for column in range(columns)]
    across = [(at % phases * phase_pixels + at // phases) * channels for at in across]
    taps = [row * window.dilation[0] * line + at for row in range(rows) for at in across]
    if len(taps) % 2:  # the micro-kernel takes taps in pairs; the extra one has weights of 0
        taps.append(taps[-1])
    period = min(lcm(channels, vector), -(-merged * length // vector) * vector)

    def packing() -> tuple[tuple[Array, Array], Step]:
        limits.SCRATCH_BYTES.check(2 * len(taps) * period, "packed weights")
        packed = aligned_zeros(2 * len(taps) * period).view(np.int16).reshape(len(taps), period)
        terms = aligned_zeros(4 * period).view(np.int32)
        filters = weights.strided(weights.shape[-4:-1], weights.strides[-4:-1])
        return (packed, terms), DepthwisePackStep(filters, bias.flat(), encoding.column_offset, packed, terms)

    packed, steps = packed_once(problem, ("depthwise", encoding, period), packing)
    stager = Stager(isa, image, encoding, window.padding, phases, phase_pixels)
    runs = in_runs(epilogue, 1, channels, channels, bands.lines * out.shape[-2])
    return [
        *steps,
        DepthwiseStep(isa, stager, runs, out.bytes(), bands, merged, np.array(taps, np.uint32), *packed),
    ]
