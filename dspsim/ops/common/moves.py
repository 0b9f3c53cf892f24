"""Small compositions of kernel calls, for the operators that are not elementwise.

Where `out` is optional, the result goes to a new temporary without it. Either way, the function returns the result.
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

_TABLE_BYTES = 64  # the memory allowed for each position: its entry, and the arrays from which that is computed


def positions(count: int) -> Array:
    """`numpy.arange`, for a table of positions. Refuses a count whose table would pass the limit on memory."""
    limits.SCRATCH_BYTES.check(count * _TABLE_BYTES, "a table of positions")
    return np.arange(count, dtype=INT64)


def constant(value: float, dtype: DType) -> Operand:
    return Operand.of(np.array(value, dtype))


def store(ctx: KernelRuntimeContext, source: Operand, out: Operand) -> Operand:
    """Copies `source` to `out`, with a cast if their types differ."""
    ctx.emit(Copy() if source.dtype == out.dtype else Cast(), [source], [out])
    return out


def converted(ctx: KernelRuntimeContext, source: Operand, dtype: DType) -> Operand:
    return source if source.dtype == dtype else store(ctx, source, Operand.temporary(dtype, source.shape))


def by_way_of_int64(ctx: KernelRuntimeContext, source: Operand, dtype: DType) -> Operand:
    """Prepares `source` for a cast to `dtype`, as upstream's `convert` does.

    That takes a float32 or float64 to int64 before any integer type or bool, so large values wrap and a half is false.
    """
    return converted(ctx, source, INT64) if source.dtype in (FLOAT32, FLOAT64) and not is_floating(dtype) else source


def reshaped(ctx: KernelRuntimeContext, source: Operand, shape: Shape) -> Operand:
    """Copies `source` first if it is not contiguous."""
    dense = source if source.contiguous else store(ctx, source, Operand.temporary(source.dtype, source.shape))
    return dense.reshape(shape)


def compute(ctx: KernelRuntimeContext, kernel: Kernel, inputs: Sequence[Operand], out: Operand) -> Operand:
    """Emits a kernel whose result has the type of its first input, and a cast if `out` has another type."""
    result = out if out.dtype == inputs[0].dtype else Operand.temporary(inputs[0].dtype, out.shape)
    ctx.emit(kernel, inputs, [result])
    return out if result is out else store(ctx, result, out)


def selected(source: Operand, dim: int, index: int) -> Operand:
    """A view of one index along `dim`, without that dimension."""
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
    """Adds `pad[0]` elements of `fill` before `source` along `dim`, and `pad[1]` after it."""
    before, after = [fill.broadcast_to(replaced(source.shape, dim, size)) for size in pad]
    return joined(ctx, [before, source, after], dim, out)


def along(table: Operand, dim: int, shape: Shape) -> Operand:
    """A view of `shape` in which `table` spans the dimensions from `dim` on, and is repeated along all others."""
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
    """The values of `index` as int64 positions in a dimension of `length`. One out of range fails at run time.

    If `wraps`, negative values count from the end. `outer` holds positions in the dimensions before, and the result
    is then the row-major position in all of them.
    """
    ctx.check(length or not index.size, f"{name} points into an empty dimension")
    out = Operand.temporary(INT64, index.shape)
    outer = (outer or constant(0, INT64)).broadcast_to(index.shape)
    ctx.emit(Resolve(name, length, wraps), [converted(ctx, index, INT64), outer], [out])
    return out


def computed(ctx: KernelRuntimeContext, term: Term) -> Operand:
    """Emits the calls of `term`, if it needs any, and gives the operand that holds its values."""
    if term.kernel is not None:
        term.store(ctx, term.operand)
    return term.operand


def flipped(ctx: KernelRuntimeContext, source: Operand, dims: Sequence[int], out: Operand | None = None) -> Operand:
    dims = [dim for dim in dims if source.size > 1 and source.shape[dim] > 1]
    for dim in dims:
        table = Operand.of(positions(source.shape[dim])[::-1])
        source = taken(ctx, source, dim, table, out if dim == dims[-1] else None)
    return source if dims or out is None else store(ctx, source, out)
