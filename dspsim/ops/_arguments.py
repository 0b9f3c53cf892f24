"""Checks of dimensions, shapes and element types, for the operators that are not elementwise."""

from collections.abc import Sequence

from dspsim.formats.dtypes import DType
from dspsim.formats.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

# The sets of types that upstream's kernels are compiled for, under upstream's names.
Types = tuple[str, ...]
FLOAT: Types = ("float32", "float64")
FLOATH: Types = (*FLOAT, "float16")
FLOATHBF16: Types = (*FLOATH, "bfloat16")
REAL: Types = ("uint8", "int8", "int16", "int32", "int64", *FLOAT)
REALB: Types = (*REAL, "bool")
REALH: Types = (*REAL, "float16")
REALHB: Types = (*REALH, "bool")
REALHBF16: Types = (*REALH, "bfloat16")
REALHBBF16: Types = (*REALHBF16, "bool")


def is_old(ctx: KernelRuntimeContext) -> bool:
    return ctx.target.release < (1, 0)


def check_type(ctx: KernelRuntimeContext, tensor: Tensor, types: Types = REALHBBF16, old: Types = ()) -> None:
    """`old` is ExecuTorch 0.5's set, if it differs."""
    allowed = old if old and is_old(ctx) else types
    if tensor.declared and tensor.dtype.name not in allowed:
        ctx.fail(f"{ctx.name(tensor)} must be one of {', '.join(allowed)}, found {tensor.dtype.name}")


def check_castable(ctx: KernelRuntimeContext, tensor: Tensor, dtype: DType) -> None:
    """`torch.can_cast`: never from a float to an integer, nor from a number to a bool."""
    order = {"b": 0, "u": 1, "i": 1}
    if order.get(tensor.dtype.kind, 2) > order.get(dtype.kind, 2):
        ctx.fail(f"{ctx.name(tensor)}, {tensor}, cannot be cast to the output's type, {dtype.name}")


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
