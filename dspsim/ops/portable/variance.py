"""Variances, alone or with their means."""

from math import nan

from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.reductions import Fold
from dspsim.ops.common.arguments import check_contiguous
from dspsim.ops.common.folds import fold, sum_of_squares
from dspsim.ops.common.moves import along, computed, converted
from dspsim.ops.common.promotion import FLOATS, check_kernel_type
from dspsim.ops.common.releases import label_unknown_formula
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._reducing import Reduction
from dspsim.ops.portable._traits import REDUCTION, portable_file
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


def _variances(
    ctx: KernelRuntimeContext,
    self: Tensor,
    reduction: Reduction,
    correction: Scalar | None,
    out: Tensor,
    by_rows: bool = False,
) -> Term:
    """Writes the variances to `out`, and returns the means.

    One pass finds the means and a second sums the squared differences, both in the output's type.
    """
    result, dtype = reduction.resized(out, self.dtype), out.dtype
    check_kernel_type(ctx, self, FLOATS)
    check_kernel_type(ctx, out, FLOATS)
    label_unknown_formula(ctx, self, out)
    freedom = reduction.count - (1.0 if correction is None else float(correction))
    if not reduction.count or freedom <= 0:
        number(nan, dtype).store(ctx, result)
        return number(nan, dtype)
    terms, totals = converted(ctx, reduction.terms, dtype), Operand.temporary(dtype, result.shape)
    means = computed(ctx, Term(fold(ctx, Fold.SUM, terms, totals, dtype, by_rows)) / reduction.count)
    differences = Term(terms) - Term(along(means, 0, terms.shape))
    divisor = float(number(freedom, dtype).operand.array()) if by_rows else freedom
    sum_of_squares(ctx, differences, result, divisor)
    return Term(means)


@op("aten::var.out", traits=REDUCTION, upstream=portable_file("op_var.cpp"), contracts=True)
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
    _variances(ctx, self, Reduction(ctx, self, dim, keepdim), int(unbiased), out)


@op("aten::var.correction_out", traits=REDUCTION, upstream=portable_file("op_var.cpp"), contracts=True)
def var_correction(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: list[int] | None = None,
    correction: Scalar | None = None,
    keepdim: bool = False,
    *,
    out: Tensor,
) -> None:
    _variances(ctx, self, Reduction(ctx, self, dim, keepdim), correction, out)


@op("aten::var_mean.correction_out", traits=REDUCTION, upstream=portable_file("op_var_mean.cpp"), contracts=True)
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
    means = _variances(ctx, self, reduction, correction, out0, reduction.takes_row_path(dtype))
    means.store(ctx, reduction.resized(out1, dtype))
