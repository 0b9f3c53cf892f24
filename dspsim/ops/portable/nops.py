"""The operators that Cadence's memory planner leaves where it has already put the bytes in place.

They emit no kernel call, and note an oddity if the bytes are not in place. An output that no plan has placed, as in
`dspsim.call`, gets the ordinary copy.
"""

from dspsim.kernels.operand import Operand
from dspsim.ops.portable._traits import MOVEMENT
from dspsim.ops.portable.joins import cat
from dspsim.ops.portable.slices import select_copy, select_view, slice_copy, slice_view
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect

_NOP = MOVEMENT._replace(effect=Effect.NOP)  # they name no upstream file, since upstream has no kernel for them


def _expect_in_place(ctx: KernelRuntimeContext, source: Operand, out: Tensor, skip: int = 0) -> None:
    """`source` must be the very bytes of `out` from `skip` bytes in."""
    if source.size and not (source.contiguous and (source.storage, source.offset) == (out.storage, out.offset + skip)):
        ctx.note_oddity(
            "misplaced-nop", "the memory plan does not put the input where the output lies, so out is stale"
        )


@op("aten::_cat_nop.out", traits=_NOP.with_roles(input=""))
def cat_nop(ctx: KernelRuntimeContext, tensors: list[Tensor], dim: int = 0, *, out: Tensor) -> None:
    if not out.declared:
        return cat(ctx, tensors, dim, out=out)
    skip = 0
    for tensor in tensors:
        _expect_in_place(ctx, tensor.raw, out, skip)
        skip += tensor.nbytes


@op("aten::_slice_copy_nop.Tensor_out", traits=_NOP)
def slice_copy_nop(
    ctx: KernelRuntimeContext,
    self: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    *,
    out: Tensor,
) -> None:
    if not out.declared:
        return slice_copy(ctx, self, dim, start, end, step, out=out)
    _expect_in_place(ctx, slice_view(ctx, self, dim, start, end, step), out)


@op("aten::_select_copy_nop.int_out", traits=_NOP)
def select_copy_nop(ctx: KernelRuntimeContext, self: Tensor, dim: int, index: int, *, out: Tensor) -> None:
    if not out.declared:
        return select_copy(ctx, self, dim, index, out=out)
    _expect_in_place(ctx, select_view(ctx, self, dim, index), out)
