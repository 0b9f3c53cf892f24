"""What elementwise operators begin with: checking the inputs, sizing the output and lining up the elements."""

from collections.abc import Sequence
from itertools import dropwhile

from dspsim.ops.common.arguments import broadcast_shape
from dspsim.ops.common.promotion import ALL_TYPES, check_kernel_type
from dspsim.ops.common.terms import Term, number
from dspsim.program.dtypes import DType
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


def load(
    ctx: KernelRuntimeContext, tensors: Sequence[Tensor], out: Tensor, result: DType, allowed: Sequence[str] = ALL_TYPES
) -> list[Term]:
    """Checks the tensors, resizes `out` to their broadcast shape, and gives a term for each.

    `result` is the type that `out` takes if it is undeclared, as it is when the caller of `dspsim.call` leaves it
    out.
    """
    for tensor in tensors:
        check_kernel_type(ctx, tensor, allowed)
    ctx.check_same_dim_order(*tensors, out)
    ctx.resize(out, broadcast_shape(ctx, tensors), result)
    return lined_up(ctx, tensors, out)


def load_as(
    ctx: KernelRuntimeContext,
    compute: DType,
    values: Sequence[Tensor | Scalar],
    out: Tensor,
    result: DType,
    allowed: Sequence[str] = ALL_TYPES,
) -> list[Term]:
    """`load` for tensors and numbers, all cast to `compute`."""
    terms = iter(load(ctx, [value for value in values if isinstance(value, Tensor)], out, result, allowed))
    return [next(terms).to(compute) if isinstance(value, Tensor) else number(value, compute) for value in values]


def load_alike(ctx: KernelRuntimeContext, tensor: Tensor, out: Tensor, allowed: Sequence[str]) -> Term:
    """`load` for one tensor whose type `out` must have."""
    ctx.check_dtype(out, [tensor.dtype])
    return load(ctx, [tensor], out, tensor.dtype, allowed)[0]


def same_but_for_leading_ones(first: Shape, second: Shape) -> bool:
    return list(dropwhile((1).__eq__, first)) == list(dropwhile((1).__eq__, second))


def lined_up(ctx: KernelRuntimeContext, tensors: Sequence[Tensor], out: Tensor) -> list[Term]:
    """A term for each input, whose elements pair up with those of `out.raw` as they do upstream.

    Upstream fills the output in memory order, whatever its dim order. It reads the inputs in memory order too, and
    follows their strides only where an input broadcasts.
    """
    if ctx.target.release.broadcast_strides_all_inputs:
        broadcasts = not all(same_but_for_leading_ones(tensor.shape, out.shape) for tensor in tensors)
        strided = [broadcasts for _ in tensors]
    else:
        strided = [tensor.shape != out.shape for tensor in tensors]
    if any(tensor.size != out.size for tensor in tensors):
        note_if_scrambled(ctx, out, [tensor for tensor, follows in zip(tensors, strided, strict=True) if follows])
    return [Term(tensor.view if follows else tensor.raw) for tensor, follows in zip(tensors, strided, strict=True)]


def note_if_scrambled(ctx: KernelRuntimeContext, out: Tensor, read_by_strides: Sequence[Tensor]) -> None:
    """Inputs that are read in logical order land in the wrong places of a channels-last output."""
    if not out.view.contiguous and any(tensor.size > 1 for tensor in read_by_strides):
        message = f"{ctx.name(out)} is channels-last but is filled in the default order, so elements are misplaced"
        ctx.note_oddity("dim-order-ignored", message)
