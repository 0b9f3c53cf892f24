"""Operators that copy one strided view of their input."""

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import (
    check_contiguous,
    check_min_rank,
    dimension,
    dimensions,
    replaced,
    resize_like,
)
from dspsim.ops.common.moves import by_way_of_int64, selected, store
from dspsim.ops.common.promotion import check_kernel_type
from dspsim.ops.common.releases import require
from dspsim.ops.portable._traits import COMPLEX_MOVEMENT, MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


def slice_range(ctx: KernelRuntimeContext, size: int, start: int | None, end: int | None, step: int) -> range:
    ctx.check(step > 0, f"step must be positive, found {step}")
    return range(size)[start:end:step]


def slice_view(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Operand:
    check_min_rank(ctx, self, 1)
    dim = dimension(ctx, dim, self.rank)
    chosen = slice_range(ctx, self.shape[dim], start, end, step)
    return self.raw.narrow(dim, chosen.start, len(chosen), step)


def select_view(ctx: KernelRuntimeContext, self: Tensor, dim: int, index: int) -> Operand:
    check_min_rank(ctx, self, 1)
    dim = dimension(ctx, dim, self.rank)
    size = self.shape[dim]
    ctx.check(-size <= index < size, f"index must be in [{-size}, {size}), found {index}")
    return selected(self.raw, dim, index % size)


def _copy_view(ctx: KernelRuntimeContext, self: Tensor, view: Operand, out: Tensor) -> None:
    resize_like(ctx, out, view.shape, self)
    store(ctx, view, out.raw)


@op("aten::slice_copy.Tensor_out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_slice_copy.cpp"))
def slice_copy(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    *,
    out: Tensor,
) -> None:
    ctx.check_same_dim_order(self, out)
    _copy_view(ctx, self, slice_view(ctx, self, dim, start, end, step), out)


@op("aten::select_copy.int_out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_select_copy.cpp"))
def select_copy(ctx: KernelRuntimeContext, self: Tensor, dim: int, index: int, *, out: Tensor) -> None:
    ctx.check_same_dim_order(self, out)
    _copy_view(ctx, self, select_view(ctx, self, dim, index), out)


@op("aten::narrow_copy.out", traits=MOVEMENT, upstream=portable_file("op_narrow_copy.cpp"))
def narrow_copy(ctx: KernelRuntimeContext, self: Tensor, dim: int, start: int, length: int, *, out: Tensor) -> None:
    check_min_rank(ctx, self, 1)
    if -self.rank <= dim < 0:
        cause = f"dim must be from 0 to {self.rank - 1}, found {dim}"
        require(ctx, lambda release: release.narrow_takes_negative_dim, cause)
    dim = dimension(ctx, dim, self.rank)
    size = self.shape[dim]
    first = start + size if start < 0 else start
    ctx.check(0 <= first <= first + length <= size, f"start {start} and length {length} do not fit the size {size}")
    ctx.check(start >= 0 or not length, f"upstream's kernel does not take a negative start, found {start}")
    _copy_view(ctx, self, self.raw.narrow(dim, first, length), out)


@op("aten::diagonal_copy.out", traits=MOVEMENT, upstream=portable_file("op_diagonal_copy.cpp"))
def diagonal_copy(
    ctx: KernelRuntimeContext, self: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Tensor
) -> None:
    check_min_rank(ctx, self, 2)
    check_kernel_type(ctx, self)
    dim1, dim2 = dimension(ctx, dim1, self.rank, "dim1"), dimension(ctx, dim2, self.rank, "dim2")
    ctx.check(dim1 != dim2, f"dim1 and dim2 must differ, found {dim1} for both")
    check_contiguous(ctx, self, out)
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(self.shape[dim1] - row, self.shape[dim2] - column), 0)
    square = self.raw.narrow(dim1, row, length).narrow(dim2, column, length)
    square = square.permute([*(dim for dim in range(self.rank) if dim not in (dim1, dim2)), dim1, dim2])
    _copy_view(ctx, self, square.strided(square.shape[:-1], (*square.strides[:-2], sum(square.strides[-2:]))), out)


@op("aten::unfold_copy.out", traits=MOVEMENT, upstream=portable_file("op_unfold_copy.cpp"))
def unfold_copy(ctx: KernelRuntimeContext, self: Tensor, dimension: int, size: int, step: int, *, out: Tensor) -> None:
    check_min_rank(ctx, self, 1)
    check_kernel_type(ctx, self)
    check_kernel_type(ctx, out)
    (dim,), source = dimensions(ctx, [dimension], self.rank, "dimension"), self.raw
    ctx.check(0 <= size <= self.shape[dim], f"size must be from 0 to {self.shape[dim]}, found {size}")
    ctx.check(step > 0, f"step must be positive, found {step}")
    count = (self.shape[dim] - size) // step + 1
    ctx.resize(out, (*replaced(self.shape, dim, count), size), self.dtype)
    strides = (*source.narrow(dim, 0, count, step).strides, source.strides[dim])
    store(ctx, by_way_of_int64(ctx, source.strided(out.shape, strides), out.dtype), out.raw)


@op("aten::as_strided_copy.out", traits=MOVEMENT, upstream=portable_file("op_as_strided_copy.cpp"))
def as_strided_copy(
    ctx: KernelRuntimeContext,
    self: Tensor,
    size: list[int],
    stride: list[int],
    storage_offset: int | None = None,
    *,
    out: Tensor,
) -> None:
    offset = storage_offset or 0
    ctx.check(len(size) == len(stride), f"size and stride must be equally long, found {len(size)} and {len(stride)}")
    ctx.check(min([offset, *stride]) >= 0, "stride and storage_offset must not be negative")
    check_kernel_type(ctx, self)
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, size, self)
    if out.size:
        strides = tuple([step if count > 1 else 0 for count, step in zip(size, stride, strict=True)])
        view = self.raw.strided(out.shape, strides, offset)
        needed = (view.end - self.offset) // self.dtype.itemsize
        ctx.check(needed <= self.size, f"the view needs {needed} elements, but self is {self}")
        store(ctx, view, out.raw)
