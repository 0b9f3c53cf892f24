"""Checks of dimensions, shapes and element types, for the operators that are not elementwise."""

from collections.abc import Sequence

from dspsim.ops.common.promotion import ALL_TYPES, check_type, is_old
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

# What an operator may have gained since ExecuTorch 0.5.
SHORT_FLOATS = ("float16", "bfloat16")
BFLOAT16 = ("bfloat16",)


def check_kernel_type(
    ctx: KernelRuntimeContext, tensor: Tensor, types: Sequence[str] = ALL_TYPES, new: Sequence[str] = ()
) -> None:
    """`types` are those that upstream's kernel is compiled for. In ExecuTorch 0.5 it lacks the `new` ones."""
    check_type(ctx, tensor, [name for name in types if name not in new] if is_old(ctx) else types)


def check_shape(ctx: KernelRuntimeContext, tensor: Tensor, shape: Sequence[int]) -> None:
    if tensor.declared and tensor.shape != tuple(shape):
        ctx.fail(f"{ctx.name(tensor)} must have the shape {list(shape)}, found {tensor}")


def check_min_rank(ctx: KernelRuntimeContext, tensor: Tensor, rank: int) -> None:
    if tensor.rank < rank:
        ctx.fail(f"{ctx.name(tensor)} must have rank {rank} or more, found {tensor}")


def check_contiguous(ctx: KernelRuntimeContext, first: Tensor, *others: Tensor) -> None:
    ctx.check_same_dim_order(first, *others)
    ctx.check_default_dim_order(first)


def resize_like(ctx: KernelRuntimeContext, out: Tensor, shape: Sequence[int], source: Tensor) -> None:
    """For an output that must have the type of `source`."""
    ctx.check_dtype(out, [source.dtype])
    ctx.resize(out, shape, source.dtype)


def dimension(ctx: KernelRuntimeContext, dim: int, rank: int, name: str = "dim") -> int:
    """Counted from the front. A tensor of rank 0 takes the dimensions of rank 1."""
    rank = rank or 1
    if not -rank <= dim < rank:
        ctx.fail(f"{name} must be from {-rank} to {rank - 1}, found {dim}")
    return dim % rank


def dimensions(ctx: KernelRuntimeContext, dims: Sequence[int], rank: int, name: str = "dim") -> list[int]:
    found = [dimension(ctx, dim, rank, name) for dim in dims]
    if len(set(found)) < len(found):
        ctx.fail(f"{name} names a dimension twice: {list(dims[:32])}")
    return found


def replaced(shape: Shape, dim: int, *sizes: int) -> Shape:
    """With `sizes`, which may be none, in the place of one dimension."""
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def common_shape(ctx: KernelRuntimeContext, shapes: Sequence[Shape], names: str) -> Shape:
    """By broadcasting."""
    rank = max(map(len, shapes))
    columns = [set(sizes) - {1} for sizes in zip(*[(1,) * (rank - len(s)) + s for s in shapes], strict=True)]
    if any(len(sizes) > 1 for sizes in columns):
        ctx.fail(f"{names} must broadcast together, found {' and '.join(str(list(shape)) for shape in shapes)}")
    return tuple([sizes.pop() if sizes else 1 for sizes in columns])
