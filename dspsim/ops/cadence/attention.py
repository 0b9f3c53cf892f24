"""Cadence's helpers for attention: rotary position embeddings and packed masks."""

import numpy as np

from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.reductions import Fold
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.arguments import check_min_rank
from dspsim.ops.common.folds import fold
from dspsim.ops.common.moves import computed, joined, resolved, selected, taken
from dspsim.ops.common.terms import Term
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Roles, Traits

_ROPE = Traits(roles=Roles("input"), upstream=generic("rope"))
_MASK = Traits(roles=Roles("mask"), upstream=generic("sdpa_bitwise_mask_gen"))


@op("cadence::rope.out", traits=_ROPE, fixed={"interleaved": True}, contracts=True)
@op("cadence::rope_rotate_stacked_halves.out", traits=_ROPE, fixed={"interleaved": False}, contracts=True)
def rope(
    ctx: KernelRuntimeContext,
    interleaved: bool,
    input: Tensor,
    sin_tensor: Tensor,
    cos_tensor: Tensor,
    pos: Tensor | None,
    *,
    out: Tensor,
) -> None:
    for tensor in (input, sin_tensor, cos_tensor):
        ctx.check_dtype(tensor, [FLOAT32])
    check_min_rank(ctx, input, 3)
    batch, tokens, heads = input.shape[:3]
    if not input.size or input.size % (2 * tokens * heads):
        ctx.fail(f"input must be [1, tokens, heads, an even size] and not empty, found {input}")
    if batch > 1:
        ctx.note_oddity(
            "batch-ignored", f"the kernel knows no batches, and takes those of input, {input}, for longer heads"
        )
    half = input.size // (2 * tokens * heads)
    known = min(sin_tensor.size, cos_tensor.size) // half
    if pos is None:
        ctx.check(tokens <= known, f"sin_tensor and cos_tensor must have {tokens} rows of {half}, found {known}")
        tables = [tensor.raw.strided((tokens, half), (half, 1)) for tensor in (sin_tensor, cos_tensor)]
    else:
        ctx.check_dtype(pos, [INT32, INT64])
        ctx.check(pos.size >= tokens, f"pos must have {tokens} elements, found {pos}")
        rows = resolved(ctx, pos.raw.strided((tokens,), (1,)), "pos", known)
        tables = [
            taken(ctx, tensor.raw.strided((known, half), (half, 1)), 0, rows) for tensor in (sin_tensor, cos_tensor)
        ]
    dim, shape = (3, (tokens, heads, half, 2)) if interleaved else (2, (tokens, heads, 2, half))
    x, y = [Term(selected(input.raw.reshape(shape), dim, index)) for index in (0, 1)]
    sin, cos = [Term(table.unsqueeze(1)) for table in tables]
    first = (-(y * sin)).plus_product(ctx, x, cos) if ctx.fuses(FLOAT32) else x * cos - y * sin
    rotated = [computed(ctx, term).unsqueeze(dim) for term in (first, (y * cos).plus_product(ctx, x, sin))]
    joined(ctx, rotated, dim, ctx.expect(out, input.shape, FLOAT32).reshape(shape))


@op("cadence::sdpa_bitwise_mask_gen.out", traits=_MASK)
def sdpa_bitwise_mask_gen(ctx: KernelRuntimeContext, mask: Tensor, threshold: float, *, out: Tensor) -> None:
    """A bit, from the lowest on, is set where the mask is false or below the threshold."""
    ctx.check_dtype(mask, [BOOL, FLOAT32])
    ctx.check(mask.rank and mask.shape[-1] % 8 == 0, f"the last size of mask must be a multiple of 8, found {mask}")
    result = ctx.expect(out, (*mask.shape[:-1], mask.shape[-1] // 8), UINT8)
    octets = Term(mask.raw.reshape((result.size, 8)))
    hidden = octets.compare("eq", False) if mask.dtype == BOOL else octets.to(FLOAT64).compare("lt", threshold)
    bits = Term(Operand.of(np.array([1 << bit for bit in range(8)], UINT8))).where(hidden, 0)
    fold(ctx, Fold.SUM, computed(ctx, bits), result.reshape((result.size,)), UINT8)
