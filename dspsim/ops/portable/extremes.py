"""Largest and smallest elements, their positions, and `any`."""

from dspsim.kernels.movement.gathers import Gather
from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.reduce.reductions import ExtremePosition, Fold
from dspsim.kernels.reduce.top_k import TopPositions
from dspsim.ops.common.arguments import check_contiguous, dimension, replaced, resize_like
from dspsim.ops.common.folds import fold
from dspsim.ops.common.moves import converted, reshaped, store
from dspsim.ops.common.promotion import NUMBERS, check_castable, check_kernel_type
from dspsim.ops.portable._indexing import at_least_1d
from dspsim.ops.portable._reducing import Reduction
from dspsim.ops.portable._traits import REDUCTION, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, FLOAT64, INT64, UINT8, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

_LARGEST, _SMALLEST = {"kind": Fold.MAXIMUM}, {"kind": Fold.MINIMUM}


def _extreme(ctx: KernelRuntimeContext, self: Tensor, reduction: Reduction, kind: Fold, out: Tensor) -> None:
    check_kernel_type(ctx, self)
    ctx.check(reduction.count, f"self, {self}, is empty in a dimension to reduce")
    ctx.check_dtype(out, [self.dtype])
    fold(ctx, kind, reduction.terms, reduction.resized(out, self.dtype), self.dtype)


def _position(ctx: KernelRuntimeContext, self: Tensor, reduction: Reduction, kind: Fold, out: Tensor) -> None:
    ctx.check(reduction.count, f"self, {self}, is empty in a dimension to reduce")
    ctx.check_dtype(out, [INT64])
    result = reduction.resized(out, INT64)
    terms = reshaped(ctx, converted(ctx, reduction.terms, working_dtype(self.dtype)), (result.size, reduction.count))
    ctx.emit(ExtremePosition(kind == Fold.MAXIMUM), [terms], [result])


@op("aten::amax.out", traits=REDUCTION, upstream=portable_file("op_amax.cpp"), fixed=_LARGEST)
@op("aten::amin.out", traits=REDUCTION, upstream=portable_file("op_amin.cpp"), fixed=_SMALLEST)
def amax(
    ctx: KernelRuntimeContext,
    kind: Fold,
    self: Tensor,
    dim: list[int] = [],  # noqa: B006
    keepdim: bool = False,
    *,
    out: Tensor,
) -> None:
    if ctx.target.release.amax_refuses_empty_input:
        ctx.check(self.size, f"self must not be empty, found {self}")
    ctx.check_same_dim_order(self, out)
    _extreme(ctx, self, Reduction(ctx, self, dim, keepdim), kind, out)


@op("aten::argmax.out", traits=REDUCTION, upstream=portable_file("op_argmax.cpp"), fixed=_LARGEST)
@op("aten::argmin.out", traits=REDUCTION, upstream=portable_file("op_argmin.cpp"), fixed=_SMALLEST)
def argmax(
    ctx: KernelRuntimeContext, kind: Fold, self: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor
) -> None:
    check_kernel_type(ctx, self, NUMBERS)
    ctx.check_same_dim_order(self, out)
    _position(ctx, self, Reduction(ctx, self, None if dim is None else [dim], keepdim), kind, out)


def _with_position(
    ctx: KernelRuntimeContext, kind: Fold, self: Tensor, dim: int, keepdim: bool, values: Tensor, indices: Tensor
) -> None:
    check_contiguous(ctx, self, values, indices)
    reduction = Reduction(ctx, self, [dim], keepdim)
    _extreme(ctx, self, reduction, kind, values)
    _position(ctx, self, reduction, kind, indices)


@op("aten::max.dim_max", traits=REDUCTION, upstream=portable_file("op_max.cpp"))
def max_dim(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, keepdim: bool = False, *, max: Tensor, max_values: Tensor
) -> None:
    _with_position(ctx, Fold.MAXIMUM, self, dim, keepdim, max, max_values)


@op("aten::min.dim_min", traits=REDUCTION, upstream=portable_file("op_min.cpp"))
def min_dim(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, keepdim: bool = False, *, min: Tensor, min_indices: Tensor
) -> None:
    _with_position(ctx, Fold.MINIMUM, self, dim, keepdim, min, min_indices)


@op("aten::max.unary_out", traits=REDUCTION, upstream=portable_file("op_max.cpp"), fixed=_LARGEST)
@op("aten::min.unary_out", traits=REDUCTION, upstream=portable_file("op_min.cpp"), fixed=_SMALLEST)
def max_of_all(ctx: KernelRuntimeContext, kind: Fold, self: Tensor, *, out: Tensor) -> None:
    check_contiguous(ctx, self, out)
    ctx.resize(out, (), self.dtype)
    check_kernel_type(ctx, self)
    check_kernel_type(ctx, out)
    check_castable(ctx, self.dtype, out)
    fold(ctx, kind, self.raw, out.raw, out.dtype)


def _truths(ctx: KernelRuntimeContext, self: Tensor, terms: Operand, out: Tensor) -> Operand:
    """Checks the arguments of `any`, and gives the terms as bools."""
    check_kernel_type(ctx, self)
    ctx.check_dtype(out, [BOOL, UINT8])
    ctx.check_same_dim_order(self, out)
    return converted(ctx, terms, BOOL)


@op("aten::any.dims_out", traits=REDUCTION, upstream=portable_file("op_any.cpp"))
def any_dims(
    ctx: KernelRuntimeContext, self: Tensor, dim: list[int] | None = None, keepdim: bool = False, *, out: Tensor
) -> None:
    reduction, natural = Reduction(ctx, self, dim, keepdim), UINT8 if self.dtype == UINT8 else BOOL
    if dim == []:
        truths = _truths(ctx, self, self.raw, out)
        ctx.resize(out, self.shape, natural)
        store(ctx, truths, out.raw)
    else:
        fold(ctx, Fold.MAXIMUM, _truths(ctx, self, reduction.terms, out), reduction.resized(out, natural), BOOL)


@op("aten::any.out", traits=REDUCTION, upstream=portable_file("op_any.cpp"))
def any_dim(ctx: KernelRuntimeContext, self: Tensor, dim: int, keepdim: bool = False, *, out: Tensor) -> None:
    any_dims(ctx, self, [dim], keepdim, out=out)


@op("aten::any.all_out", traits=REDUCTION, upstream=portable_file("op_any.cpp"))
def any_of_all(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    any_dims(ctx, self, None, False, out=out)


@op("aten::topk.values", traits=REDUCTION, upstream=portable_file("op_topk.cpp"))
def topk(
    ctx: KernelRuntimeContext,
    self: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    values: Tensor,
    indices: Tensor,
) -> None:
    check_kernel_type(ctx, self, NUMBERS)
    ctx.check_default_dim_order(self)
    ctx.check_dtype(indices, [INT64])
    dim, source = dimension(ctx, dim, self.rank), at_least_1d(self)
    ctx.check(0 <= k <= source.shape[dim], f"k must be from 0 to {source.shape[dim]}, found {k}")
    resize_like(ctx, values, replaced(self.shape, dim, k) if self.rank else (), self)
    ctx.resize(indices, values.shape, INT64)
    order = [*(other for other in range(self.rank) if other != dim), dim]
    keys = converted(ctx, source.permute(order), FLOAT64 if is_floating(self.dtype) else INT64)
    table = Operand.temporary(INT64, at_least_1d(indices).permute(order).shape)
    ctx.emit(TopPositions(largest, sorted), [keys], [table])
    store(ctx, table, at_least_1d(indices).permute(order))
    ctx.emit(Gather(len(order) - 1), [source.permute(order), table], [at_least_1d(values).permute(order)])
