"""Operators that join tensors, or cut one into several."""

from collections.abc import Sequence
from itertools import accumulate

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import check_min_rank, check_shape, dimension, replaced
from dspsim.ops.common.moves import by_way_of_int64, converted, joined, selected, store
from dspsim.ops.common.promotion import check_castable, check_kernel_type, common_type
from dspsim.ops.portable._traits import MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Traits

_JOIN = Traits(Family.MOVEMENT)  # none of its tensors is the main one


def _joined_dtype(ctx: KernelRuntimeContext, tensors: list[Tensor], out: Tensor) -> DType:
    ctx.check(tensors, "tensors must not be empty")
    for tensor in (*tensors, out):
        check_kernel_type(ctx, tensor)
    ctx.check_same_dim_order(*tensors, out)
    common = common_type(*tensors)
    check_castable(ctx, common, out)
    return out.dtype if out.declared else common


@op("aten::cat.out", traits=_JOIN, upstream=portable_file("op_cat.cpp"))
def cat(ctx: KernelRuntimeContext, tensors: list[Tensor], dim: int = 0, *, out: Tensor) -> None:
    dtype = _joined_dtype(ctx, tensors, out)
    # Tensors of shape [0] are skipped, whatever the rank of the others.
    model = next((tensor for tensor in reversed(tensors) if tensor.shape != (0,)), None)
    if model is None:
        ctx.check(dim >= -1, f"dim must not be below -1, found {dim}")
        return ctx.resize(out, [0], dtype)
    check_min_rank(ctx, model, 1)
    dim, filled = dimension(ctx, dim, model.rank), [tensor for tensor in tensors if tensor.size]
    for tensor in filled:
        if tensor.rank != model.rank or replaced(tensor.shape, dim) != replaced(model.shape, dim):
            pair = f"{ctx.name(tensor)}, {tensor}, and {ctx.name(model)}, {model},"
            ctx.fail(f"{pair} must differ in dimension {dim} alone")
    ctx.resize(out, replaced(model.shape, dim, sum(tensor.shape[dim] for tensor in filled)), dtype)
    if filled:
        joined(ctx, [_cat_piece(ctx, tensor, dtype) for tensor in filled], dim, out.raw)


def _cat_piece(ctx: KernelRuntimeContext, tensor: Tensor, dtype: DType) -> Operand:
    copies_bytes = tensor.dtype.itemsize == dtype.itemsize and ctx.target.release.cat_copies_bytes_of_equal_size
    if tensor.dtype == dtype or not copies_bytes:
        return converted(ctx, tensor.raw, dtype)
    if is_floating(dtype):  # between integers of one size, a conversion gives the same bytes
        ctx.note_oddity(
            "reinterpreted-argument", f"the bytes of {ctx.name(tensor)}, {tensor}, are read as {dtype.name}"
        )
    return tensor.raw._replace(dtype=dtype)


@op("aten::stack.out", traits=_JOIN, upstream=portable_file("op_stack.cpp"))
def stack(ctx: KernelRuntimeContext, tensors: list[Tensor], dim: int = 0, *, out: Tensor) -> None:
    dtype = _joined_dtype(ctx, tensors, out)
    shape, dim = tensors[0].shape, dimension(ctx, dim, tensors[0].rank + 1)
    for tensor in tensors:
        check_shape(ctx, tensor, shape)
    ctx.check_default_dim_order(out)
    ctx.resize(out, (*shape[:dim], len(tensors), *shape[dim:]), dtype)
    joined(ctx, [converted(ctx, tensor.raw, dtype).unsqueeze(dim) for tensor in tensors], dim, out.raw)


def _cut_dimension(ctx: KernelRuntimeContext, self: Tensor, dim: int) -> int:
    check_min_rank(ctx, self, 1)
    check_kernel_type(ctx, self)
    return dimension(ctx, dim, self.rank)


def _check_count(ctx: KernelRuntimeContext, out: list[Tensor], count: int) -> None:
    ctx.check(len(out) == count, f"out must have {count} tensors, found {len(out)}")


def _store_pieces(
    ctx: KernelRuntimeContext, self: Tensor, pieces: Sequence[Operand], out: list[Tensor], resizes: bool
) -> None:
    """Copies each piece to its output. Unless upstream's kernel `resizes` them, the shapes must match already."""
    for piece, tensor in zip(pieces, out, strict=True):
        ctx.check_same_dim_order(self, tensor)
        if not resizes:
            check_shape(ctx, tensor, piece.shape)
        ctx.resize(tensor, piece.shape, self.dtype)
        check_kernel_type(ctx, tensor)
        ctx.check_dtype(tensor, [out[0].dtype])
        store(ctx, by_way_of_int64(ctx, piece, tensor.dtype), tensor.raw)


@op("aten::split_with_sizes_copy.out", traits=MOVEMENT, upstream=portable_file("op_split_with_sizes_copy.cpp"))
def split_with_sizes_copy(
    ctx: KernelRuntimeContext, self: Tensor, split_sizes: list[int], dim: int = 0, *, out: list[Tensor]
) -> None:
    dim = _cut_dimension(ctx, self, dim)
    if min(split_sizes, default=0) < 0 or sum(split_sizes) != self.shape[dim]:
        ctx.fail(f"split_sizes must add up to {self.shape[dim]}, and none be negative, found {split_sizes[:32]}")
    _check_count(ctx, out, len(split_sizes))
    starts = accumulate(split_sizes, initial=0)
    pieces = [self.raw.narrow(dim, start, size) for start, size in zip(starts, split_sizes, strict=False)]
    _store_pieces(ctx, self, pieces, out, resizes=True)


@op("aten::split_copy.Tensor_out", traits=MOVEMENT, upstream=portable_file("op_split_copy.cpp"))
def split_copy(ctx: KernelRuntimeContext, self: Tensor, split_size: int, dim: int = 0, *, out: list[Tensor]) -> None:
    dim = _cut_dimension(ctx, self, dim)
    size = self.shape[dim]
    ctx.check(split_size >= min(size, 1), f"split_size must be positive, found {split_size}")
    starts = range(0, size or 1, split_size or 1)
    _check_count(ctx, out, len(starts))
    _store_pieces(
        ctx, self, [self.raw.narrow(dim, at, min(split_size, size - at)) for at in starts], out, resizes=False
    )


@op("aten::unbind_copy.int_out", traits=MOVEMENT, upstream=portable_file("op_unbind_copy.cpp"))
def unbind_copy(ctx: KernelRuntimeContext, self: Tensor, dim: int = 0, *, out: list[Tensor]) -> None:
    dim = _cut_dimension(ctx, self, dim)
    ctx.check_default_dim_order(self)
    _check_count(ctx, out, self.shape[dim])
    _store_pieces(ctx, self, [selected(self.raw, dim, index) for index in range(len(out))], out, resizes=False)
