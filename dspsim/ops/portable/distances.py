"""Distances between the rows of matrices."""

from math import inf

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.reductions import Fold
from dspsim.ops.common.arguments import check_contiguous, common_shape, resize_like
from dspsim.ops.common.folds import fold, sum_of_squares
from dspsim.ops.common.moves import computed, positions, taken
from dspsim.ops.common.promotion import FLOATS, check_kernel_type
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._traits import REDUCTION, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


def _distances(ctx: KernelRuntimeContext, first: Operand, second: Operand, p: float, out: Operand) -> None:
    """The p-norm of `first - second` along the last dimension."""
    dtype, gaps = out.dtype, (Term(first) - Term(second)).unary("abs")
    if p == inf:  # upstream's `std::max` ignores a NaN, so it counts as 0
        fold(ctx, Fold.MAXIMUM, computed(ctx, gaps.where(gaps.compare("ge", 0), 0)), out, dtype)
        return
    if p == 2:
        Term(sum_of_squares(ctx, gaps, Operand.temporary(dtype, out.shape))).unary("sqrt").store(ctx, out)
        return
    power = number(p, dtype)
    if p == 0:
        terms = gaps.compare("ne", 0)
    elif p == 1:
        terms = gaps
    else:
        terms = gaps.power(ctx, power)
    total = Term(fold(ctx, Fold.SUM, computed(ctx, terms), Operand.temporary(dtype, out.shape), dtype))
    if p not in (0, 1):
        total = total.to(FLOAT64).power(ctx, 1.0 / power.to(FLOAT64))
    total.store(ctx, out)


def _check_distance(ctx: KernelRuntimeContext, source: Tensor, p: float) -> None:
    check_kernel_type(ctx, source, FLOATS)
    ctx.check(p >= 0, f"p must not be negative, found {p}")


@op(
    "aten::_cdist_forward.out",
    traits=REDUCTION.with_roles(input="x1", other="x2"),
    upstream=portable_file("op_cdist_forward.cpp"),
    maths=True,
    contracts=True,
)
def cdist(
    ctx: KernelRuntimeContext, x1: Tensor, x2: Tensor, p: float, compute_mode: int | None, *, out: Tensor
) -> None:
    _check_distance(ctx, x1, p)
    check_contiguous(ctx, x1, x2, out)
    ctx.check_dtype(x2, [x1.dtype])
    if min(x1.rank, x2.rank) < 2 or x1.shape[-1] != x2.shape[-1]:
        ctx.fail(f"x1 and x2 must be matrices with equally long rows, found {x1} and {x2}")
    ctx.check(compute_mode in (None, 0, 1, 2), f"compute_mode must be 0, 1 or 2, found {compute_mode}")
    batch = common_shape(ctx, [x1.shape[:-2], x2.shape[:-2]], "the batches of x1 and x2")
    resize_like(ctx, out, [*batch, x1.shape[-2], x2.shape[-2]], x1)
    if x1.size and x2.size:
        _distances(ctx, x1.raw.unsqueeze(x1.rank - 1), x2.raw.unsqueeze(x2.rank - 2), p, out.raw)
    else:
        number(0, x1.dtype).store(ctx, out.raw)


@op(
    "aten::_pdist_forward.out",
    traits=REDUCTION,
    upstream=portable_file("op_pdist_forward.cpp"),
    maths=True,
    contracts=True,
)
def pdist(ctx: KernelRuntimeContext, self: Tensor, p: float = 2.0, *, out: Tensor) -> None:
    _check_distance(ctx, self, p)
    ctx.check_rank(self, 2)
    check_contiguous(ctx, self, out)
    rows = self.shape[0]
    resize_like(ctx, out, [rows * (rows - 1) // 2], self)
    if self.size:
        pairs = np.divmod(positions(rows * rows), rows)
        first, second = [taken(ctx, self.raw, 0, Operand.of(table[pairs[0] < pairs[1]])) for table in pairs]
        _distances(ctx, first, second, p, out.raw)
    else:
        number(0, self.dtype).store(ctx, out.raw)
