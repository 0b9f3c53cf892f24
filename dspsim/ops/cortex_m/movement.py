"""Transposing and padding int8 tensors of rank 1 to 4, in memory order."""

from dspsim.errors import ErrorCode
from dspsim.ops.common.arguments import check_shape
from dspsim.ops.common.moves import padded, store
from dspsim.ops.common.terms import number
from dspsim.ops.cortex_m._common import CHANNELS_LAST, check_int8, cortex_m_file, counts_as_channels_last, unresized
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits

_TRAITS = Traits(Family.MOVEMENT, roles=Roles("input"))


@op("cortex_m::transpose.out", traits=_TRAITS, upstream=cortex_m_file("transpose"))
def transpose(ctx: KernelRuntimeContext, input: Tensor, perm: list[int], *, out: Tensor) -> None:
    """Below rank 3, CMSIS-NN does not look at `perm`."""
    check_int8(ctx, input, out)
    ctx.check_rank(input, 1, 2, 3, 4)
    dims, cause = list(range(input.rank)), f"perm must permute the dimensions of {input}, found {perm[:8]}"
    ctx.check(len(perm) == input.rank, cause)
    if input.rank > 2:
        if sorted(perm) != dims:
            ctx.fail(cause, ErrorCode.Internal)
        check_shape(ctx, out, [input.shape[dim] for dim in perm])
    elif perm == [0, 1] and min(input.shape) > 1:
        ctx.note_oddity("ignored-argument", "perm is [0, 1], but CMSIS-NN always swaps the dimensions of a matrix")
    source = input.raw.permute(perm if input.rank > 2 else dims[::-1])
    store(ctx, source, unresized(ctx, out, source.shape))


@op("cortex_m::pad.out", traits=_TRAITS._replace(notes_dim_order=True), upstream=cortex_m_file("pad"))
def pad(
    ctx: KernelRuntimeContext, input: Tensor, pre_pad: list[int], post_pad: list[int], pad_value: int, *, out: Tensor
) -> None:
    """The amounts are for four dimensions in memory order, of which the input has the last."""
    check_int8(ctx, input, out)
    ctx.check_rank(input, 1, 2, 3, 4)
    for name, amounts in (("pre_pad", pre_pad), ("post_pad", post_pad)):
        valid = len(amounts) >= 4 and all(0 <= amount < 2**31 for amount in amounts[:4])
        ctx.check(valid, f"{name} must have four elements, none negative, found {amounts[:8]}")
    channels_last = ctx.target.release.cortex_m_pad_knows_channels_last and counts_as_channels_last(input)
    order = CHANNELS_LAST if channels_last else (0, 1, 2, 3)
    source = input.raw.reshape(tuple([(1, 1, 1, *input.shape)[-4:][dim] for dim in order]))
    shape = tuple([pre_pad[dim] + size + post_pad[dim] for dim, size in enumerate(source.shape)])
    changed = [dim for dim in range(4) if shape[dim] != source.shape[dim]]
    if not out.declared:
        out.dim_order = order
        out.declare(INT8, tuple([shape[order.index(dim)] for dim in range(min([4 - input.rank, *changed]), 4)]))
    for tensor in (input, out):
        sizes = (1, 1, 1, 1, *tensor.shape)[-4:]
        declared = [dim + 4 - tensor.rank for dim in tensor.dim_order if tensor.shape[dim] > 1]
        if declared != [dim for dim in order if sizes[dim] > 1]:
            cause = f"{ctx.name(tensor)} has the dim order {list(tensor.dim_order)}, but is taken as {list(order)}"
            ctx.note_oddity("dim-order-ignored", cause)
    result, fill = unresized(ctx, out, shape), number(pad_value, INT8).operand
    if not changed or not source.size:
        store(ctx, fill.broadcast_to(shape) if changed else source, result)
        return
    for dim in reversed(changed):
        source = padded(ctx, source, dim, (pre_pad[dim], post_pad[dim]), fill, result if dim == changed[0] else None)
