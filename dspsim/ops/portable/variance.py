"""Variances and distances: sums over differences."""

from math import inf, nan

import numpy as np

from dspsim.formats.dtypes import FLOAT64
from dspsim.kernels.operand import Operand
from dspsim.kernels.reductions import Fold
from dspsim.ops._arguments import SHORT_FLOATS, check_contiguous, check_kernel_type, common_shape, resize_like
from dspsim.ops._moves import along, computed, converted, positions, taken
from dspsim.ops.portable._promotion import FLOATS
from dspsim.ops.portable._reducing import Reduction, fold
from dspsim.ops.portable._terms import Term, number
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


def _spread(
    ctx: KernelRuntimeContext,
    self: Tensor,
    reduction: Reduction,
    correction: Scalar | None,
    out: Tensor,
    by_rows: bool = False,
) -> Term:
    """Two passes, both in the output's type. Returns the means."""
    result, dtype = reduction.resized(out, self.dtype), out.dtype
    check_kernel_type(ctx, self, FLOATS, new=SHORT_FLOATS)
    check_kernel_type(ctx, out, FLOATS, new=SHORT_FLOATS)
    freedom = reduction.count - (1.0 if correction is None else float(correction))
    if not reduction.count or freedom <= 0:
        number(nan, dtype).store(ctx, result)
        return number(nan, dtype)
    terms, totals = converted(ctx, reduction.terms, dtype), Operand.temporary(dtype, result.shape)
    means = computed(ctx, Term(fold(ctx, Fold.SUM, terms, totals, dtype, by_rows)) / reduction.count)
    differences = Term(terms) - Term(along(means, 0, terms.shape))
    divisor = float(number(freedom, dtype).operand.array()) if by_rows else freedom
    fold(ctx, Fold.SUM, computed(ctx, differences * differences), result, dtype, divisor=divisor)
    return Term(means)


@op("aten::var.out")
def var(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: list[int] | None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    out: Tensor,
) -> None:
    check_contiguous(ctx, self, out)
    _spread(ctx, self, Reduction(ctx, self, dim, keepdim), int(unbiased), out)


@op("aten::var.correction_out")
def var_correction(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: list[int] | None = None,
    correction: Scalar | None = None,
    keepdim: bool = False,
    *,
    out: Tensor,
) -> None:
    _spread(ctx, self, Reduction(ctx, self, dim, keepdim), correction, out)


@op("aten::var_mean.correction_out")
def var_mean(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: list[int] | None = None,
    correction: Scalar | None = None,
    keepdim: bool = False,
    *,
    out0: Tensor,
    out1: Tensor,
) -> None:
    reduction, dtype = Reduction(ctx, self, dim, keepdim), out0.dtype if out0.declared else self.dtype
    ctx.check_dtype(out1, [dtype])
    means = _spread(ctx, self, reduction, correction, out0, reduction.takes_row_path(dtype))
    means.store(ctx, reduction.resized(out1, dtype))


def _distances(ctx: KernelRuntimeContext, first: Operand, second: Operand, p: float, out: Operand) -> None:
    """Between rows, which the last dimension runs along."""
    dtype, gaps = out.dtype, (Term(first) - Term(second)).unary("abs")
    if p == inf:  # `std::max` passes over a NaN
        fold(ctx, Fold.MAXIMUM, computed(ctx, gaps.where(gaps.compare("ge", 0), 0)), out, dtype)
        return
    power = number(p, dtype)
    terms = (
        gaps.compare("ne", 0) if p == 0 else gaps if p == 1 else gaps * gaps if p == 2 else gaps.binary("pow", power)
    )
    total = Term(fold(ctx, Fold.SUM, computed(ctx, terms), Operand.temporary(dtype, out.shape), dtype))
    if p not in (0, 1):
        total = total.unary("sqrt") if p == 2 else total.to(FLOAT64).binary("pow", 1.0 / power.to(FLOAT64))
    total.store(ctx, out)


def _check_distance(ctx: KernelRuntimeContext, source: Tensor, p: float) -> None:
    check_kernel_type(ctx, source, FLOATS, new=SHORT_FLOATS)
    ctx.check(p >= 0, f"p must not be negative, found {p}")


@op("aten::_cdist_forward.out", libm=True)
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


@op("aten::_pdist_forward.out", libm=True)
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
