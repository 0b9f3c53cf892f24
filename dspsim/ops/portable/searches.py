"""Operators that look for a position along one dimension: in sorted boundaries, or of the least element so far."""

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import dimension, resize_like
from dspsim.ops.common.moves import along, computed, joined, positions, store, taken
from dspsim.ops.common.promotion import NUMBERS, check_kernel_type, common_type
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._traits import ELEMENTWISE, REDUCTION, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT32, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


@op("aten::bucketize.Tensor_out", traits=ELEMENTWISE, upstream=portable_file("op_bucketize.cpp"))
def bucketize(
    ctx: KernelRuntimeContext,
    self: Tensor,
    boundaries: Tensor,
    out_int32: bool = False,
    right: bool = False,
    *,
    out: Tensor,
) -> None:
    check_kernel_type(ctx, self, NUMBERS)
    ctx.check_same_dim_order(self, out)
    _bucketize(ctx, Term(self.raw).to(common_type(self, boundaries)), boundaries, out_int32, right, out)


@op("aten::bucketize.Scalar_out", traits=ELEMENTWISE.with_roles(input=""), upstream=portable_file("op_bucketize.cpp"))
def bucketize_scalar(
    ctx: KernelRuntimeContext,
    self: Scalar,
    boundaries: Tensor,
    out_int32: bool = False,
    right: bool = False,
    *,
    out: Tensor,
) -> None:
    _bucketize(ctx, number(self, common_type(self, boundaries)), boundaries, out_int32, right, out)


def _bucketize(
    ctx: KernelRuntimeContext, values: Term, boundaries: Tensor, out_int32: bool, right: bool, out: Tensor
) -> None:
    """A binary search for all values at once. It takes upstream's steps, so unsorted boundaries give its result too."""
    ctx.check_rank(boundaries, 1)
    check_kernel_type(ctx, boundaries, NUMBERS)
    dtype = INT32 if out_int32 else INT64
    ctx.check_dtype(out, [dtype])
    ctx.resize(out, values.operand.shape, dtype)
    if not out.size:
        return
    values, edges = Term(computed(ctx, values)), computed(ctx, Term(boundaries.raw).to(values.dtype))
    low, high = (Term(number(bound, INT64).operand.broadcast_to(out.shape)) for bound in (0, edges.size))
    for _ in range(edges.size.bit_length()):
        middle = Term(computed(ctx, (low + high).binary("right_shift", 1).binary("minimum", edges.size - 1)))
        edge = Term(taken(ctx, edges, 0, middle.operand))
        is_after = Term(computed(ctx, edge.compare("le" if right else "lt", values)))  # which a NaN never is
        low, high = (
            Term(computed(ctx, (middle + 1).binary("minimum", high).where(is_after, low))),
            Term(computed(ctx, high.where(is_after, middle.binary("maximum", low)))),
        )
    low.store(ctx, out.raw)


@op("aten::cummin.out", traits=REDUCTION, upstream=portable_file("op_cummin.cpp"))
def cummin(ctx: KernelRuntimeContext, self: Tensor, dim: int, *, values: Tensor, indices: Tensor) -> None:
    """Of equal elements the last one wins, and a NaN wins over all. Each round looks twice as far back."""
    dim = dimension(ctx, dim, self.rank)
    check_kernel_type(ctx, self)
    ctx.check_dtype(indices, [INT64])
    ctx.check_same_dim_order(self, values, indices)
    resize_like(ctx, values, self.shape, self)
    ctx.resize(indices, self.shape, INT64)
    if not self.size:
        return
    shape = self.shape or (1,)
    least, length, reach = self.view if self.rank else self.raw.reshape(shape), shape[dim], 1
    places = along(Operand.of(positions(length)), dim, shape)
    while reach < length:
        earlier, later = (Term(least.narrow(dim, start, length - reach)) for start in (0, reach))
        is_nan = later.compare("ne", later)
        later_wins = Term(computed(ctx, is_nan.where(is_nan, later.compare("le", earlier))))
        least, places = (_merged(ctx, each, dim, reach, later_wins) for each in (least, places))
        reach *= 2
    for result, out in ((least, values), (places, indices)):
        store(ctx, result, out.view if self.rank else out.raw.reshape(shape))


def _merged(ctx: KernelRuntimeContext, source: Operand, dim: int, reach: int, later_wins: Term) -> Operand:
    """From `reach` on, each element stays or gives way to the one that lies `reach` before it."""
    earlier, later = (Term(source.narrow(dim, start, source.shape[dim] - reach)) for start in (0, reach))
    return joined(ctx, [source.narrow(dim, 0, reach), computed(ctx, later.where(later_wins, earlier))], dim)
