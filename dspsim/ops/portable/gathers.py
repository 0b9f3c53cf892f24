"""Operators that read elements at positions which a tensor holds."""

import numpy as np

from dspsim.kernels.movement.gathers import Gather
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import (
    check_contiguous,
    common_shape,
    dimension,
    replaced,
    resize_like,
)
from dspsim.ops.common.moves import positions, reshaped, resolved, store, taken
from dspsim.ops.common.promotion import check_kernel_type
from dspsim.ops.portable._indexing import IndexedElements, at_least_1d, check_index_fits, true_positions
from dspsim.ops.portable._traits import MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, INT32, INT64
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


@op("aten::embedding.out", traits=MOVEMENT.with_roles(input="weight"), upstream=portable_file("op_embedding.cpp"))
def embedding(
    ctx: KernelRuntimeContext,
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    out: Tensor,
) -> None:
    ctx.check_rank(weight, 2)
    shape = (*indices.shape, weight.shape[1])
    if "aten::embedding.out" in ctx.target.release.replaced_by_cadence:
        ctx.check_dtype(indices, [INT64])
        result = ctx.expect(out, shape, weight.dtype)
    else:
        ctx.check_dtype(indices, [INT64, INT32])
        check_contiguous(ctx, weight, indices, out)
        resize_like(ctx, out, shape, weight)
        result = out.raw
    taken(ctx, weight.raw, 0, resolved(ctx, indices.raw, "indices", weight.shape[0]), result)


@op("aten::index_select.out", traits=MOVEMENT, upstream=portable_file("op_index_select.cpp"))
def index_select(ctx: KernelRuntimeContext, self: Tensor, dim: int, index: Tensor, *, out: Tensor) -> None:
    dim, source = dimension(ctx, dim, self.rank), at_least_1d(self)
    ctx.check(source.shape[dim], f"self, {self}, is empty in dimension {dim}")
    ctx.check_dtype(index, [INT64, INT32])
    ctx.check_rank(index, 0, 1)
    ctx.check(self.rank or index.size == 1, f"index must have one element for a self of rank 0, found {index}")
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, replaced(self.shape, dim, index.size) if self.rank else (), self)
    taken(ctx, source, dim, resolved(ctx, index.raw, "index", source.shape[dim]), out.raw)


@op("aten::gather.out", traits=MOVEMENT, upstream=portable_file("op_gather.cpp"))
def gather(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, index: Tensor, sparse_grad: bool = False, *, out: Tensor
) -> None:
    dim, source = dimension(ctx, dim, self.rank), at_least_1d(self)
    check_kernel_type(ctx, self)
    check_index_fits(ctx, index, self, dim)
    resize_like(ctx, out, index.shape, self)
    if index.size:
        ctx.emit(
            Gather(dim), [source, resolved(ctx, at_least_1d(index), "index", source.shape[dim])], [at_least_1d(out)]
        )


@op("aten::index.Tensor_out", traits=MOVEMENT, upstream=portable_file("op_index.cpp"))
def index_tensor(ctx: KernelRuntimeContext, self: Tensor, indices: list[Tensor | None], *, out: Tensor) -> None:
    check_contiguous(ctx, self, out)
    selection = IndexedElements(ctx, self, indices)
    copies_bytes = len(selection.dims) == 1 and len(selection.index_shape) == 1
    if not (copies_bytes and ctx.target.release.index_takes_any_type):
        check_kernel_type(ctx, self)
    resize_like(ctx, out, selection.shape, self)
    if out.size:
        source = reshaped(ctx, self.raw.permute(selection.order), selection.merged)
        taken(ctx, source, selection.dim, selection.positions(), out.raw)


@op("aten::masked_select.out", traits=MOVEMENT, upstream=portable_file("op_masked_select.cpp"))
def masked_select(ctx: KernelRuntimeContext, self: Tensor, mask: Tensor, *, out: Tensor) -> None:
    check_kernel_type(ctx, self)
    ctx.check_dtype(mask, [BOOL])
    check_contiguous(ctx, self, mask, out)
    shape = common_shape(ctx, [self.shape, mask.shape], "self and mask")
    table, source = true_positions(ctx, mask, shape), self.raw.broadcast_to(shape)
    resize_like(ctx, out, table.shape, self)
    taken(ctx, reshaped(ctx, source, (source.size,)), 0, Operand.of(table), out.raw)


@op("aten::nonzero.out", traits=MOVEMENT, upstream=portable_file("op_nonzero.cpp"))
def nonzero(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    check_kernel_type(ctx, self)
    ctx.check_dtype(out, [INT64])
    table = true_positions(ctx, self, self.shape)
    ctx.resize(out, (len(table), self.rank), INT64)
    if out.size:
        store(ctx, Operand.of(np.stack(np.unravel_index(table, self.shape), 1)), out.raw)


@op(
    "aten::repeat_interleave.Tensor_out",
    traits=MOVEMENT.with_roles(input="repeats"),
    upstream=portable_file("op_repeat_interleave.cpp"),
)
def repeat_interleave(
    ctx: KernelRuntimeContext, repeats: Tensor, output_size: int | None = None, *, out: Tensor
) -> None:
    ctx.check_dtype(repeats, [INT64, INT32])
    ctx.check_rank(repeats, 1)
    counts = ctx.read(repeats.raw)
    ctx.check(counts.min(initial=0) >= 0, f"repeats must not be negative, found {counts.min(initial=0)}")
    total = sum(counts.tolist())
    ctx.check(output_size in (None, total), f"output_size must be the sum of repeats, {total}, found {output_size}")
    resize_like(ctx, out, [total], repeats)
    store(ctx, Operand.of(np.searchsorted(counts.cumsum(), positions(total), "right").astype(out.dtype)), out.raw)
