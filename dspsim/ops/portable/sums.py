"""Sums, products and means. Each takes its terms one after the other, in row-major order."""

from math import prod

import numpy as np

from dspsim.kernels.precision import working_dtype
from dspsim.kernels.reduce.reductions import Fold, RunningSum
from dspsim.ops.common.arguments import check_contiguous, check_min_rank, dimension
from dspsim.ops.common.folds import fold
from dspsim.ops.common.moves import compute, converted
from dspsim.ops.common.promotion import FLOATS, check_kernel_type, compute_type
from dspsim.ops.portable._reducing import Reduction
from dspsim.ops.portable._traits import REDUCTION, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT64, DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor


def _result_dtype(ctx: KernelRuntimeContext, self: Tensor, dtype: DType | None, out: Tensor) -> DType:
    if dtype is None:
        return out.dtype if out.declared else self.dtype if is_floating(self.dtype) else INT64
    ctx.check_dtype(out, [dtype])
    return dtype


def _accumulator(ctx: KernelRuntimeContext, dtype: DType) -> DType:
    return compute_type(dtype) if ctx.target.release.sum_widens_short_floats else dtype


@op("aten::sum.IntList_out", traits=REDUCTION, upstream=portable_file("op_sum.cpp"))
def sum_dims(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: list[int] | None,
    keepdim: bool = False,
    dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    check_contiguous(ctx, self, out)
    reduction = Reduction(ctx, self, dim, keepdim)
    result = reduction.resized(out, _result_dtype(ctx, self, dtype, out))
    check_kernel_type(ctx, self)
    check_kernel_type(ctx, out)
    fold(ctx, Fold.SUM, reduction.terms, result, _accumulator(ctx, out.dtype), reduction.takes_row_path(out.dtype))


@op("aten::mean.out", traits=REDUCTION, upstream=portable_file("op_mean.cpp"))
def mean(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: list[int] | None,
    keepdim: bool = False,
    dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    check_contiguous(ctx, self, out)
    check_kernel_type(ctx, self)
    if dtype is None:
        check_kernel_type(ctx, self, FLOATS)
    reduction = Reduction(ctx, self, dim, keepdim)
    result = reduction.resized(out, _result_dtype(ctx, self, dtype, out))
    check_kernel_type(ctx, out, FLOATS)
    precision, by_rows = _accumulator(ctx, out.dtype), reduction.takes_row_path(out.dtype)
    divisor = float(np.array(reduction.count, precision if by_rows else FLOAT32))
    fold(ctx, Fold.SUM, reduction.terms, result, precision, by_rows, divisor)


@op("aten::mean.dtype_out", traits=REDUCTION, upstream=portable_file("op_mean.cpp"))
def mean_of_all(ctx: KernelRuntimeContext, self: Tensor, dtype: ScalarType | None = None, *, out: Tensor) -> None:
    mean(ctx, self, None, False, dtype, out=out)


def _product(ctx: KernelRuntimeContext, self: Tensor, reduction: Reduction, dtype: DType | None, out: Tensor) -> None:
    result = reduction.resized(out, _result_dtype(ctx, self, dtype, out))
    check_kernel_type(ctx, self)
    check_kernel_type(ctx, out)
    fold(ctx, Fold.PRODUCT, reduction.terms, result, out.dtype)


@op("aten::prod.int_out", traits=REDUCTION, upstream=portable_file("op_prod.cpp"))
def product(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: int,
    keepdim: bool = False,
    dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    _product(ctx, self, Reduction(ctx, self, [dim], keepdim), dtype, out)


@op("aten::prod.out", traits=REDUCTION, upstream=portable_file("op_prod.cpp"))
def product_of_all(ctx: KernelRuntimeContext, self: Tensor, dtype: ScalarType | None = None, *, out: Tensor) -> None:
    natural = self.dtype if is_floating(self.dtype) else INT64
    _product(ctx, self, Reduction(ctx, self, None, False), natural if dtype is None else dtype, out)


@op("aten::cumsum.out", traits=REDUCTION, upstream=portable_file("op_cumsum.cpp"))
def cumsum(ctx: KernelRuntimeContext, self: Tensor, dim: int, dtype: ScalarType | None = None, *, out: Tensor) -> None:
    check_min_rank(ctx, self, 1)
    dim = dimension(ctx, dim, self.rank)
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, self.shape, _result_dtype(ctx, self, dtype, out))
    check_kernel_type(ctx, self)
    check_kernel_type(ctx, out)
    shape = (prod(self.shape[:dim]), self.shape[dim], prod(self.shape[dim + 1 :]))
    terms = converted(ctx, converted(ctx, self.raw.reshape(shape), out.dtype), working_dtype(out.dtype))
    compute(ctx, RunningSum(out.dtype), [terms], out.raw.reshape(shape))
