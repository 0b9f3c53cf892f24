"""Checks of dimensions, shapes and element types."""

from collections.abc import Sequence
from itertools import zip_longest

from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


def check_shape(ctx: KernelRuntimeContext, tensor: Tensor, shape: Sequence[int]) -> None:
    if tensor.declared and tensor.shape != tuple(shape):
        ctx.fail(f"{ctx.name(tensor)} must have the shape {list(shape)}, found {tensor}")


def check_min_rank(ctx: KernelRuntimeContext, tensor: Tensor, rank: int) -> None:
    if tensor.rank < rank:
        ctx.fail(f"{ctx.name(tensor)} must have rank {rank} or more, found {tensor}")


def check_contiguous(ctx: KernelRuntimeContext, first: Tensor, *others: Tensor) -> None:
    """All must have the default dim order."""
    ctx.check_same_dim_order(first, *others)
    ctx.check_default_dim_order(first)


def resize_like(ctx: KernelRuntimeContext, out: Tensor, shape: Sequence[int], source: Tensor) -> None:
    """Resizes `out` to `shape`, and refuses it unless it has the type of `source`."""
    ctx.check_dtype(out, [source.dtype])
    ctx.resize(out, shape, source.dtype)


def dimension(ctx: KernelRuntimeContext, dim: int, rank: int, name: str = "dim") -> int:
    """Checks `dim`, and makes it non-negative. A tensor of rank 0 takes 0 and -1, as if it had rank 1."""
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
    """`shape` with `sizes` in the place of dimension `dim`. With no sizes, that dimension is dropped."""
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def _broadcast(shapes: Sequence[Shape]) -> Shape | None:
    columns = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in columns):
        return None
    return tuple([sizes.pop() if sizes else 1 for sizes in reversed(columns)])


def broadcast_shape(ctx: KernelRuntimeContext, tensors: Sequence[Tensor]) -> Shape:
    """The shape to which the tensors broadcast together. Refuses them if there is none."""
    shape = _broadcast([tensor.shape for tensor in tensors])
    if shape is None:
        found = " and ".join(f"{ctx.name(tensor)} {list(tensor.shape)}" for tensor in tensors)
        ctx.fail(f"the shapes do not broadcast: {found}")
    return shape


def common_shape(ctx: KernelRuntimeContext, shapes: Sequence[Shape], names: str) -> Shape:
    """`broadcast_shape` for shapes that are not those of whole arguments. The error calls them `names`."""
    shape = _broadcast(shapes)
    if shape is None:
        ctx.fail(f"{names} must broadcast together, found {' and '.join(str(list(each)) for each in shapes)}")
    return shape
