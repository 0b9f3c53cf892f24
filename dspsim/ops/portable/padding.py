"""Operators that pad, flip or rotate a tensor along its dimensions."""

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import (
    check_contiguous,
    check_min_rank,
    dimension,
    dimensions,
    resize_like,
)
from dspsim.ops.common.moves import flipped, joined, padded, positions, store, taken
from dspsim.ops.common.promotion import check_kernel_type, check_no_overflow
from dspsim.ops.common.releases import require
from dspsim.ops.common.terms import number
from dspsim.ops.portable._traits import MOVEMENT, portable_file
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


def _pads(ctx: KernelRuntimeContext, self: Tensor, amounts: list[int], out: Tensor) -> dict[int, list[int]]:
    """Resizes the output, and gives the amounts before and after for each padded dimension, the last one first."""
    pads = {self.rank - 1 - at // 2: amounts[at : at + 2] for at in range(0, len(amounts), 2)}
    resize_like(ctx, out, [size + sum(pads.get(dim, ())) for dim, size in enumerate(self.shape)], self)
    return {dim: pad for dim, pad in pads.items() if any(pad) and out.size}


@op("aten::constant_pad_nd.out", traits=MOVEMENT, upstream=portable_file("op_constant_pad_nd.cpp"))
def constant_pad_nd(ctx: KernelRuntimeContext, self: Tensor, pad: list[int], value: Scalar = 0, *, out: Tensor) -> None:
    ctx.check(
        len(pad) % 2 == 0 and len(pad) <= 2 * self.rank, f"pad must have up to {self.rank} pairs, found {pad[:32]}"
    )
    if min(pad, default=0) < 0:
        require(ctx, lambda release: release.pad_takes_negative_amounts, f"pad must have none negative, found {pad}")
    kept = self.raw
    for dim, before, after in zip(reversed(range(self.rank)), pad[::2], pad[1::2], strict=False):
        length = self.shape[dim] + min(before, 0) + min(after, 0)
        ctx.check(length >= 0, f"pad, {pad}, takes more than all from dimension {dim} of {self}")
        kept = kept.narrow(dim, max(-before, 0), length)
    check_kernel_type(ctx, self)
    ctx.check_same_dim_order(self, out)
    check_no_overflow(ctx, "value", value, self.dtype)
    pads, result, fill = _pads(ctx, self, pad, out), kept, number(value, self.dtype).operand
    for dim, amounts in pads.items():
        result = padded(
            ctx, result, dim, [max(amount, 0) for amount in amounts], fill, out.raw if dim == min(pads) else None
        )
    if out.size and not pads:
        store(ctx, result, out.raw)


def _pad_from_edges(
    ctx: KernelRuntimeContext, rank: int, reflects: bool, self: Tensor, padding: list[int], *, out: Tensor
) -> None:
    ctx.check(len(padding) == 2 * rank, f"padding must have {2 * rank} entries, found {len(padding)}")
    ctx.check_rank(self, rank + 1, rank + 2)
    check_kernel_type(ctx, self)
    if reflects:
        check_contiguous(ctx, self, out)
        if any(amount >= self.shape[-1 - at // 2] for at, amount in enumerate(padding)):
            ctx.fail(f"padding must be less than the sizes of {self}, found {padding}")
    ctx.check(max(map(abs, padding)) < 2**31, f"padding must fit in 32 bits, found {padding}")
    pads, result = _pads(ctx, self, padding, out), self.raw
    ctx.check(self.size or not out.size, f"self, {self}, has no edge to pad from")
    for dim, (before, after) in pads.items():
        last = self.shape[dim] - 1
        table = positions(out.shape[dim]) - before
        table = last - abs(last - abs(table)) if reflects else table.clip(0, last)
        destination = out.raw if dim == min(pads) else None
        if min(before, after) < 0:
            result = taken(ctx, result, dim, Operand.of(table), destination)
        else:
            first, final = [
                taken(ctx, result, dim, Operand.of(t)) for t in (table[:before], table[before + last + 1 :])
            ]
            result = joined(ctx, [first, result, final], dim, destination)
    if out.size and not pads:
        store(ctx, result, out.raw)


for _rank in (1, 2, 3):
    for _name, _reflects in ((f"reflection_pad{_rank}d", True), (f"replication_pad{_rank}d", False)):
        _file, _fixed = portable_file(f"op_{_name}.cpp"), {"rank": _rank, "reflects": _reflects}
        op(f"aten::{_name}.out", traits=MOVEMENT, upstream=_file, fixed=_fixed)(_pad_from_edges)


@op("aten::flip.out", traits=MOVEMENT, upstream=portable_file("op_flip.cpp"))
def flip(ctx: KernelRuntimeContext, self: Tensor, dims: list[int], *, out: Tensor) -> None:
    check_kernel_type(ctx, self)
    ctx.check_same_dim_order(self, out)
    resize_like(ctx, out, self.shape, self)
    flipped(ctx, self.raw, dimensions(ctx, dims, self.rank, "dims"), out.raw)


@op("aten::roll.out", traits=MOVEMENT, upstream=portable_file("op_roll.cpp"))
def roll(
    ctx: KernelRuntimeContext,
    self: Tensor,
    shifts: list[int],
    dims: list[int] = [],  # noqa: B006
    *,
    out: Tensor,
) -> None:
    check_min_rank(ctx, self, 1)
    ctx.check(shifts and len(shifts) == len(dims), "shifts and dims must be equally long, and not empty")
    check_kernel_type(ctx, self)
    ctx.check_same_dim_order(self, out)
    resize_like(ctx, out, self.shape, self)
    totals: dict[int, int] = {}
    for shift, named in zip(shifts, dims, strict=True) if self.size else ():
        dim = dimension(ctx, named, self.rank, "dims")
        totals[dim] = (totals.get(dim, 0) + shift) % self.shape[dim]
    result = self.raw
    for dim, shift in sorted(totals.items()):
        rest = self.shape[dim] - shift
        pieces = [result.narrow(dim, rest, shift), result.narrow(dim, 0, rest)]
        result = joined(ctx, pieces, dim, out.raw if dim == max(totals) else None)
