"""The Fourier transform of real data, and the parts of its complex result."""

import math

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.fourier import Fourier
from dspsim.ops.common.arguments import replaced
from dspsim.ops.common.moves import positions, store
from dspsim.ops.portable._complex import parts
from dspsim.ops.portable._traits import COMPLEX_MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import COMPLEX64, FLOAT32, FLOAT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Roles, Traits

_TRANSFORM = Traits(roles=Roles(input="self"), takes_complex=True)
_QUARTER_TURNS = ((1.0, 0.0), (0.0, -1.0), (-1.0, 0.0), (0.0, 1.0))


@op("aten::_fft_r2c.out", traits=_TRANSFORM, upstream=portable_file("op_fft_r2c.cpp"), libm=True)
def fft_r2c(
    ctx: KernelRuntimeContext, self: Tensor, dim: list[int], normalization: int, onesided: bool, *, out: Tensor
) -> None:
    """The last of `dim` goes first, and is halved and scaled. Each further pass reads the rounded result."""
    ctx.check(onesided, "onesided must be True")
    ctx.check(normalization in (0, 1, 2), f"normalization must be 0, 1 or 2, found {normalization}")
    if not 0 < len(dim) <= self.rank or not all(0 <= axis < self.rank and self.shape[axis] for axis in dim):
        ctx.fail(f"dim must name dimensions of {self}, none negative or empty, found {dim[:32]}")
    ctx.check_dtype(self, [FLOAT32])
    ctx.check_dtype(out, [COMPLEX64])
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, replaced(self.shape, dim[-1], self.shape[dim[-1]] // 2 + 1), COMPLEX64)
    if not out.size:
        return
    count = np.float32(math.prod(self.shape[axis] for axis in dim))
    scale = float(np.float32(1) / (np.float32(1), np.sqrt(count), count)[normalization])
    source = self.view
    for done, axis in enumerate([dim[-1], *dim[:-1]], 1):
        result = out.view if done == len(dim) else Operand.temporary(COMPLEX64, out.shape)
        order = [*(other for other in range(self.rank) if other != axis), axis]
        ctx.emit(Fourier(scale), [source.permute(order), _roots(source.shape[axis])], [result.permute(order)])
        source, scale = result, 1.0


def _roots(length: int) -> Operand:
    """Of unity, clockwise. The quarter turns are exact, and the others come from the host's C library."""
    indices = positions(length).tolist()  # which refuses a length whose table would be too large
    roots = np.empty((length, 2), FLOAT64)
    for index in indices:
        quarters, rest = divmod(4 * index, length)
        angle = -math.tau * index / length
        roots[index] = (math.cos(angle), math.sin(angle)) if rest else _QUARTER_TURNS[quarters]
    return Operand.of(roots)


@op("aten::view_as_real_copy.out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_view_as_real_copy.cpp"))
def view_as_real_copy(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    ctx.check_dtype(self, [COMPLEX64])
    ctx.check_dtype(out, [FLOAT32])
    ctx.check_default_dim_order(self)
    ctx.resize(out, (*self.shape, 2), FLOAT32)
    ctx.check_default_dim_order(out)
    store(ctx, parts(self), out.raw)
