"""Convolution that is not quantized, plain or transposed."""

from collections.abc import Sequence
from math import prod

import numpy as np

from dspsim.kernels._kernel import Step
from dspsim.kernels.isa import current_isa
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.precision import type_codes
from dspsim.kernels.spatial._float_convolution import ConvolutionStep
from dspsim.kernels.spatial.taps import Taps
from dspsim.program.dtypes import Array, DType

LANES = 8
MIN_DEPTHWISE_CHANNELS = 4
_PIXELS = 4


class OrderedConvolution(Kernel):
    """Takes [batch, depth, height, width, channels], weights and a bias, all of the `working_dtype` of `precision`.

    The weights are [groups, blocks, channels of a group, *kernel, LANES], with a group's filters in blocks of LANES.
    If `depthwise`, which is for float32 alone, they are [1, 1, 1, *kernel, channels]. Padding adds no terms.
    """

    taps: Sequence[Taps]
    precision: DType
    taps_outermost: bool  # or else each channel's taps are summed before the next channel's
    bias_last: bool  # or else the sum begins with it
    depthwise: bool
    fused: bool = False  # for float32 alone: the products are not rounded

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        batch, *_, filters = outputs[0].shape
        return 2 * batch * filters * inputs[1].shape[2] * prod(int(axis.counts.sum()) for axis in self.taps)

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, (source, weights, _) = outputs[0], inputs
        memory, codes = [operand.bytes() for operand in (out, *inputs)], type_codes(out.dtype, self.precision)
        filters = 1 if self.depthwise else out.shape[-1] // weights.shape[0]
        tiles, flags = _tiles(self.taps[-1].table), (self.taps_outermost, self.bias_last, self.depthwise, self.fused)
        return [
            ConvolutionStep(current_isa(), memory, codes, source.shape, weights.shape, filters, self.taps, tiles, flags)
        ]


def _tiles(columns: Array) -> Array:
    """The columns in groups that use the same taps. A short group repeats its last column."""
    kinds = columns[:, 1] << 32 | columns[:, 2]
    order = np.argsort(kinds, kind="stable")
    kinds, places = kinds[order], np.arange(len(order))
    starts = places[(places - np.searchsorted(kinds, kinds)) % _PIXELS == 0]
    ends = np.searchsorted(kinds, kinds[starts], "right")
    tiles: Array = order[np.minimum(starts[:, None] + np.arange(_PIXELS), ends[:, None] - 1)]
    return tiles
