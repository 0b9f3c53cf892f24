"""Folds terms into a sum, a product or an extreme, one after the other, as upstream's loops do."""

from math import inf

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.reduce.norms import Moments
from dspsim.kernels.reduce.reductions import Fold, Reduce
from dspsim.ops.common.moves import compute, computed, converted, reshaped
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import BOOL, FLOAT32, UINT8, DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext


def fold(
    ctx: KernelRuntimeContext,
    kind: Fold,
    terms: Operand,
    out: Operand,
    precision: DType,
    from_zero: bool = False,
    divisor: float | None = None,
) -> Operand:
    """Casts the terms to `precision`, and folds the dimensions that they have beyond those of `out`.

    A sum begins with its first term, or with 0.0 if `from_zero`: they differ where all terms are -0.0. The result is
    divided by `divisor`, if there is one.
    """
    terms, working = converted(ctx, terms, precision), working_dtype(precision)
    if precision == BOOL:  # a sum of bools is their `or`, and a product their `and`
        kind = {Fold.SUM: Fold.MAXIMUM, Fold.PRODUCT: Fold.MINIMUM}.get(kind, kind)
        terms, working, lowest, highest = terms._replace(dtype=UINT8), UINT8, 0.0, 1.0
        out = out._replace(dtype=UINT8) if out.dtype == BOOL else out
    elif is_floating(precision):
        lowest, highest = -inf, inf
    else:
        lowest, highest = np.iinfo(precision).min, np.iinfo(precision).max
        working = UINT8 if precision == UINT8 else working
    zero = 0.0 if from_zero or not terms.size else -0.0  # adding -0.0 leaves any first term as it is
    initial = {Fold.SUM: zero, Fold.PRODUCT: 1, Fold.MAXIMUM: lowest, Fold.MINIMUM: highest}[kind]
    return compute(ctx, Reduce(kind, initial, precision, divisor), [converted(ctx, terms, working)], out)


def sum_of_squares(ctx: KernelRuntimeContext, terms: Term, out: Operand, divisor: float | None = None) -> Operand:
    """As `fold`, in the terms' own type. A build may fuse each square with its addition."""
    if not (terms.operand.size and ctx.fuses(terms.dtype)):
        return fold(ctx, Fold.SUM, computed(ctx, terms * terms), out, terms.dtype, divisor=divisor)
    rows = reshaped(ctx, computed(ctx, terms), (out.size, terms.operand.size // out.size))
    sums, squares = (Operand.temporary(FLOAT32, out.shape) for _ in range(2))
    ctx.emit(Moments(fused=True), [rows], [sums, squares])
    return fold(ctx, Fold.SUM, squares.unsqueeze(len(out.shape)), out, FLOAT32, divisor=divisor)
