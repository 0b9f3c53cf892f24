"""Operators that copy a tensor and replace the elements at positions which another holds."""

from dspsim.kernels.movement.gathers import Scatter
from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.ops.common.arguments import (
    check_contiguous,
    check_shape,
    common_shape,
    dimension,
    replaced,
    resize_like,
)
from dspsim.ops.common.moves import along, compute, computed, converted, reshaped, resolved, store
from dspsim.ops.common.promotion import check_kernel_type, check_no_overflow
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._indexing import IndexedElements, at_least_1d, check_index_fits, true_positions
from dspsim.ops.portable._traits import MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, INT32, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


def _scatter(
    ctx: KernelRuntimeContext,
    base: Operand,
    dim: int,
    table: Operand,
    values: Operand,
    out: Operand,
    adds: bool = False,
) -> None:
    if adds:
        base, values = [converted(ctx, operand, working_dtype(out.dtype)) for operand in (base, values)]
    compute(ctx, Scatter(dim, out.dtype if adds else None), [base, table, values], out)


def _scatter_by_index(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, index: Tensor, values: Operand, out: Tensor, adds: bool = False
) -> None:
    """`values` may be larger than `index`. Only its leading part of that shape is used."""
    dim, base = dimension(ctx, dim, self.rank), at_least_1d(self)
    ctx.check_dtype(index, [INT64])
    resize_like(ctx, out, self.shape, self)
    if not index.size:
        store(ctx, self.raw, out.raw)
        return
    check_index_fits(ctx, index, self, dim)
    table = resolved(ctx, at_least_1d(index), "index", base.shape[dim])
    _scatter(ctx, base, dim, table, values.strided(table.shape, values.strides), at_least_1d(out), adds)


def _add_to_single_element(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, index: Tensor, src: Tensor, out: Tensor
) -> None:
    """For a tensor of rank 0, upstream adds the first element of `src` times the number of indices."""
    if index.size > 1:
        ctx.note_oddity("ignored-argument", f"self has rank 0, so the first element of src is added {index.size} times")
    first = Term(src.raw.strided((1,), (1,)))
    total = computed(ctx, first * number(index.size, self.dtype)).broadcast_to((1,))
    dimension(ctx, dim, 0)
    ctx.check_dtype(index, [INT64])
    resize_like(ctx, out, (), self)
    table = resolved(ctx, at_least_1d(index), "index", 1)
    _scatter(ctx, at_least_1d(self), 0, table.narrow(0, 0, 1), total, at_least_1d(out), adds=True)


@op("aten::scatter.src_out", traits=MOVEMENT, upstream=portable_file("op_scatter.cpp"), fixed={"adds": False})
@op("aten::scatter_add.out", traits=MOVEMENT, upstream=portable_file("op_scatter_add.cpp"), fixed={"adds": True})
def scatter(
    ctx: KernelRuntimeContext, adds: bool, self: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Tensor
) -> None:
    check_kernel_type(ctx, self)
    ctx.check_dtype(src, [self.dtype])
    if adds:
        ctx.check_same_dim_order(self, src, out)
        ctx.check_default_dim_order(index)
    if index.size:
        check_index_fits(ctx, index, src, None)
    if adds and index.size and not self.rank:
        return _add_to_single_element(ctx, self, dim, index, src, out)
    _scatter_by_index(ctx, self, dim, index, at_least_1d(src), out, adds)


@op("aten::scatter.value_out", traits=MOVEMENT, upstream=portable_file("op_scatter.cpp"))
def scatter_value(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, index: Tensor, value: Scalar, *, out: Tensor
) -> None:
    check_kernel_type(ctx, self)
    check_no_overflow(ctx, "value", value, self.dtype)
    check_index_fits(ctx, index, self, dimension(ctx, dim, self.rank))
    fill = number(value, self.dtype).operand
    _scatter_by_index(ctx, self, dim, index, fill.broadcast_to(index.shape or (1,)), out)


@op("aten::index_put.out", traits=MOVEMENT, upstream=portable_file("op_index_put.cpp"))
def index_put(
    ctx: KernelRuntimeContext,
    self: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    *,
    out: Tensor,
) -> None:
    check_kernel_type(ctx, self)
    ctx.check_dtype(values, [self.dtype])
    check_contiguous(ctx, self, out)
    selection = IndexedElements(ctx, self, indices)
    if common_shape(ctx, [values.shape, selection.shape], "values and the selection") != selection.shape:
        ctx.fail(f"values, {values}, must broadcast to {list(selection.shape)}")
    resize_like(ctx, out, self.shape, self)
    if not out.size:
        return
    dim, table = selection.dim, selection.positions()
    shape = replaced(selection.merged, dim, table.size)
    base = reshaped(ctx, self.raw.permute(selection.order), selection.merged)
    news = reshaped(ctx, values.view.broadcast_to(selection.shape), shape)
    destination = out.raw.permute(selection.order)
    result = destination.reshape(base.shape) if destination.contiguous else Operand.temporary(out.dtype, base.shape)
    _scatter(ctx, base, dim, along(table.reshape((table.size,)), dim, shape), news, result, accumulate)
    if not destination.contiguous:
        store(ctx, result.reshape(destination.shape), destination)


@op("aten::index_put_", traits=MOVEMENT, upstream=portable_file("op_index_put.cpp"), mutates="self")
def index_put_in_place(
    ctx: KernelRuntimeContext, self: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False
) -> None:
    """Upstream supports only what updating a cache needs: one index of rank 1, without accumulation."""
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    ctx.check(not accumulate, "accumulate must be False")
    ctx.check(len(given) == 1 and len(indices) <= self.rank, f"indices must hold one tensor, for a dimension of {self}")
    dim, index = given[0]
    ctx.check_dtype(index, [INT64, INT32])
    ctx.check_rank(index, 1)
    ctx.check_dtype(values, [self.dtype])
    check_shape(ctx, values, replaced(self.shape, dim, index.size))
    check_contiguous(ctx, self, values)
    table = resolved(ctx, index.raw, f"indices[{dim}]", self.shape[dim])
    _scatter(ctx, self.raw, dim, along(table, dim, values.shape), values.raw, self.raw)


@op("aten::masked_scatter.out", traits=MOVEMENT, upstream=portable_file("op_masked_scatter.cpp"))
def masked_scatter(ctx: KernelRuntimeContext, self: Tensor, mask: Tensor, source: Tensor, *, out: Tensor) -> None:
    check_kernel_type(ctx, self)
    ctx.check_dtype(mask, [BOOL])
    ctx.check_dtype(source, [self.dtype])
    check_contiguous(ctx, self, mask, out)
    shape = common_shape(ctx, [self.shape, mask.shape], "self and mask")
    table = true_positions(ctx, mask, shape)
    ctx.check(table.size <= source.size, f"source must have {table.size} elements or more, found {source}")
    resize_like(ctx, out, shape, self)
    base, values = reshaped(ctx, self.raw.broadcast_to(shape), (out.size,)), source.raw.strided(table.shape, (1,))
    _scatter(ctx, base, 0, Operand.of(table), values, out.raw.reshape(base.shape))
