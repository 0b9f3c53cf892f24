"""Operators that keep the order of the elements, or repeat them."""

from math import prod

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import check_contiguous, dimension, dimensions, replaced, resize_like
from dspsim.ops.common.moves import store
from dspsim.ops.portable._traits import COMPLEX_MOVEMENT, MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


@op("aten::view_copy.out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_view_copy.cpp"))
def view_copy(ctx: KernelRuntimeContext, self: Tensor, size: list[int], *, out: Tensor) -> None:
    if "aten::view_copy.out" in ctx.target.release.replaced_by_cadence and out.declared:
        # Cadence's kernel copies the bytes, and ignores `size`.
        store(ctx, self.raw, ctx.expect(out, self.shape, self.dtype))
        return
    ctx.check(len(size) <= 16 and size.count(-1) <= 1, f"size may have 16 entries and one -1, found {size[:32]}")
    known = prod(length for length in size if length != -1)
    shape = [self.size // known if length == -1 and known else length for length in size]
    ctx.check(prod(shape) == self.size and min(shape, default=0) >= 0, f"{self} cannot be viewed as {size}")
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, shape, self)
    store(ctx, self.raw.reshape(out.shape), out.raw)


@op("aten::squeeze_copy.dims_out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_squeeze_copy.cpp"))
def squeeze_copy_dims(ctx: KernelRuntimeContext, self: Tensor, dim: list[int], *, out: Tensor) -> None:
    dims = dimensions(ctx, dim, self.rank)
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, [size for at, size in enumerate(self.shape) if size != 1 or at not in dims], self)
    store(ctx, self.raw.reshape(out.shape), out.raw)


@op("aten::squeeze_copy.dim_out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_squeeze_copy.cpp"))
def squeeze_copy(ctx: KernelRuntimeContext, self: Tensor, dim: int, *, out: Tensor) -> None:
    squeeze_copy_dims(ctx, self, [dim], out=out)


@op("aten::unsqueeze_copy.out", traits=COMPLEX_MOVEMENT, upstream=portable_file("op_unsqueeze_copy.cpp"))
def unsqueeze_copy(ctx: KernelRuntimeContext, self: Tensor, dim: int, *, out: Tensor) -> None:
    resize_like(ctx, out, self.raw.unsqueeze(dimension(ctx, dim, self.rank + 1)).shape, self)
    store(ctx, self.raw.reshape(out.shape), out.raw)


@op("aten::expand_copy.out", traits=MOVEMENT, upstream=portable_file("op_expand_copy.cpp"))
def expand_copy(
    ctx: KernelRuntimeContext, self: Tensor, size: list[int], implicit: bool = False, *, out: Tensor
) -> None:
    ctx.check(not implicit, "implicit must be False")
    added = len(size) - self.rank
    ctx.check(added >= 0, f"size must have an entry for each dimension of {self}, found {size}")
    kept = [old if new == -1 else new for old, new in zip(self.shape, size[added:], strict=True)]
    if any(old not in (1, new) for old, new in zip(self.shape, kept, strict=True)):
        ctx.fail(f"{self} cannot be expanded to {size[:32]}")
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, size[:added] + kept, self)
    store(ctx, self.raw.broadcast_to(out.shape), out.raw)


@op("aten::repeat.out", traits=MOVEMENT, upstream=portable_file("op_repeat.cpp"))
def repeat(ctx: KernelRuntimeContext, self: Tensor, repeats: list[int], *, out: Tensor) -> None:
    if not self.rank <= len(repeats) < 16 or min(repeats, default=0) < 0:
        ctx.fail(f"repeats must have {self.rank} to 15 entries, none negative, found {repeats[:32]}")
    result = self.raw.reshape((1,) * (len(repeats) - self.rank) + self.shape)
    check_contiguous(ctx, self, out)
    resize_like(ctx, out, [size * count for size, count in zip(result.shape, repeats, strict=True)], self)
    if not out.size:
        return
    dims = [dim for dim, count in enumerate(repeats) if count > 1] or [0]
    for dim in reversed(dims):  # one at a time, since each needs an extra dimension, and ranks are limited
        copies = result.unsqueeze(dim)
        copies = copies.broadcast_to(replaced(copies.shape, dim, repeats[dim] if repeats else 1))
        shape = result.shape[:dim] + out.shape[dim:]
        result = out.raw if dim == dims[0] else Operand.temporary(self.dtype, shape)
        store(ctx, copies, result.reshape(copies.shape))
