"""Small compositions of kernel calls, for the operators that are not elementwise.

Where a function takes `out`, it writes there, or else to a temporary. It returns that operand.
"""

from collections.abc import Sequence

import numpy as np

from dspsim import limits
from dspsim.kernels.elementwise.casts import Cast
from dspsim.kernels.kernel import Kernel
from dspsim.kernels.movement.copies import Concatenate, Copy
from dspsim.kernels.movement.gathers import Gather, Resolve
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import replaced
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT64, Array, DType, is_floating
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext

_TABLE_BYTES = 64  # for each position: a table, and the arrays from which it is made


def positions(count: int) -> Array:
    """0, 1, 2 and so on, to make a table from."""
    limits.SCRATCH_BYTES.check(count * _TABLE_BYTES, "a table of positions")
    return np.arange(count, dtype=INT64)


def constant(value: float, dtype: DType) -> Operand:
    return Operand.of(np.array(value, dtype))


def store(ctx: KernelRuntimeContext, source: Operand, out: Operand) -> Operand:
    ctx.emit(Copy() if source.dtype == out.dtype else Cast(), [source], [out])
    return out


def converted(ctx: KernelRuntimeContext, source: Operand, dtype: DType) -> Operand:
    return source if source.dtype == dtype else store(ctx, source, Operand.temporary(dtype, source.shape))


def by_way_of_int64(ctx: KernelRuntimeContext, source: Operand, dtype: DType) -> Operand:
    """The first half of upstream's `convert`, by which a float32 or float64 reaches an integer type or bool."""
    return converted(ctx, source, INT64) if source.dtype in (FLOAT32, FLOAT64) and not is_floating(dtype) else source


def reshaped(ctx: KernelRuntimeContext, source: Operand, shape: Shape) -> Operand:
    dense = source if source.contiguous else store(ctx, source, Operand.temporary(source.dtype, source.shape))
    return dense.reshape(shape)


def compute(ctx: KernelRuntimeContext, kernel: Kernel, inputs: Sequence[Operand], out: Operand) -> Operand:
    """For a kernel whose result has the type of its first input. That result is cast, if `out` has another."""
    result = out if out.dtype == inputs[0].dtype else Operand.temporary(inputs[0].dtype, out.shape)
    ctx.emit(kernel, inputs, [result])
    return out if result is out else store(ctx, result, out)


def selected(source: Operand, dim: int, index: int) -> Operand:
    row = source.narrow(dim, index, 1)
    return row.strided(replaced(row.shape, dim), replaced(row.strides, dim))


def joined(ctx: KernelRuntimeContext, pieces: Sequence[Operand], dim: int, out: Operand | None = None) -> Operand:
    shape = replaced(pieces[0].shape, dim, sum(piece.shape[dim] for piece in pieces))
    out = out or Operand.temporary(pieces[0].dtype, shape)
    filled = [piece for piece in pieces if piece.size]
    ctx.emit(Copy() if len(filled) == 1 else Concatenate(dim), filled, [out])
    return out


def padded(
    ctx: KernelRuntimeContext, source: Operand, dim: int, pad: Sequence[int], fill: Operand, out: Operand | None = None
) -> Operand:
    """`pad` is the number of elements before and after."""
    before, after = [fill.broadcast_to(replaced(source.shape, dim, size)) for size in pad]
    return joined(ctx, [before, source, after], dim, out)


def along(table: Operand, dim: int, shape: Shape) -> Operand:
    """`table`, whose dimensions begin at `dim`, repeated to fill `shape`."""
    return table.strided(shape, (0,) * dim + table.strides + (0,) * (len(shape) - dim - len(table.shape)))


def taken(ctx: KernelRuntimeContext, source: Operand, dim: int, table: Operand, out: Operand | None = None) -> Operand:
    """`numpy.take`, for positions that are known to be in range."""
    shape = replaced(source.shape, dim, *table.shape)
    out = out or Operand.temporary(source.dtype, shape)
    flat = replaced(source.shape, dim, table.size)
    table = along(reshaped(ctx, table, (table.size,)), dim, flat)
    ctx.emit(Gather(dim), [source, table], [out if out.shape == flat else out.reshape(flat)])
    return out


def resolved(
    ctx: KernelRuntimeContext, index: Operand, name: str, length: int, wraps: bool = False, outer: Operand | None = None
) -> Operand:
    """A tensor's values as checked positions. See `Resolve`."""
    ctx.check(length or not index.size, f"{name} points into an empty dimension")
    out = Operand.temporary(INT64, index.shape)
    outer = (outer or constant(0, INT64)).broadcast_to(index.shape)
    ctx.emit(Resolve(name, length, wraps), [converted(ctx, index, INT64), outer], [out])
    return out


def computed(ctx: KernelRuntimeContext, term: Term) -> Operand:
    if term.kernel is not None:
        term.store(ctx, term.operand)
    return term.operand


def flipped(ctx: KernelRuntimeContext, source: Operand, dims: Sequence[int], out: Operand | None = None) -> Operand:
    dims = [dim for dim in dims if source.size > 1 and source.shape[dim] > 1]
    for dim in dims:
        table = Operand.of(positions(source.shape[dim])[::-1])
        source = taken(ctx, source, dim, table, out if dim == dims[-1] else None)
    return source if dims or out is None else store(ctx, source, out)
