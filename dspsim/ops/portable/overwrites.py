"""Operators that copy a tensor and replace a slice or a triangle of it."""

from dspsim.kernels.movement.gathers import Scatter
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import (
    check_contiguous,
    check_min_rank,
    check_shape,
    dimension,
    replaced,
    resize_like,
)
from dspsim.ops.common.moves import along, by_way_of_int64, converted, joined, positions
from dspsim.ops.common.promotion import check_kernel_type
from dspsim.ops.common.terms import Term
from dspsim.ops.portable._traits import MOVEMENT, portable_file
from dspsim.ops.portable.slices import select_view, slice_range
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


def _overwrite(ctx: KernelRuntimeContext, self: Tensor, dim: int, chosen: range, values: Operand, out: Tensor) -> None:
    base, values = self.raw, converted(ctx, by_way_of_int64(ctx, values, self.dtype), self.dtype)
    if len(chosen) > 1 and chosen.step > 1:
        table = Operand.of(positions(len(chosen)) * chosen.step + chosen.start)
        ctx.emit(Scatter(dim), [base, along(table, dim, values.shape), values], [out.raw])
    else:
        end = chosen.start + len(chosen)
        joined(
            ctx, [base.narrow(dim, 0, chosen.start), values, base.narrow(dim, end, self.shape[dim] - end)], dim, out.raw
        )


@op("aten::slice_scatter.out", traits=MOVEMENT, upstream=portable_file("op_slice_scatter.cpp"))
def slice_scatter(
    ctx: KernelRuntimeContext,
    self: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    *,
    out: Tensor,
) -> None:
    ctx.check_same_dim_order(self, out)
    resize_like(ctx, out, self.shape, self)
    if self.size:
        check_min_rank(ctx, self, 1)
        check_kernel_type(ctx, self)
        check_kernel_type(ctx, src)
        dim = dimension(ctx, dim, self.rank)
        chosen = slice_range(ctx, self.shape[dim], start, end, step)
        check_shape(ctx, src, replaced(self.shape, dim, len(chosen)))
        _overwrite(ctx, self, dim, chosen, src.raw, out)


@op("aten::select_scatter.out", traits=MOVEMENT, upstream=portable_file("op_select_scatter.cpp"))
def select_scatter(ctx: KernelRuntimeContext, self: Tensor, src: Tensor, dim: int, index: int, *, out: Tensor) -> None:
    check_kernel_type(ctx, self)
    check_kernel_type(ctx, src)
    check_shape(ctx, src, select_view(ctx, self, dim, index).shape)
    ctx.check_same_dim_order(self, src, out)
    resize_like(ctx, out, self.shape, self)
    dim %= self.rank
    index %= self.shape[dim]
    _overwrite(ctx, self, dim, range(index, index + 1), src.raw.unsqueeze(dim), out)


@op("aten::tril.out", traits=MOVEMENT, upstream=portable_file("op_tril.cpp"))
def tril(ctx: KernelRuntimeContext, self: Tensor, diagonal: int = 0, *, out: Tensor) -> None:
    check_min_rank(ctx, self, 2)
    check_kernel_type(ctx, self)
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, self.shape, self)
    if self.size:
        rows, columns = self.shape[-2:]
        limit = Operand.of(positions(rows) + min(max(diagonal, -rows), columns)).unsqueeze(1)
        kept = Term(Operand.of(positions(columns))).compare("le", Term(limit))
        Term(self.raw).where(kept, 0).store(ctx, out.raw)
