"""Gives temporaries their memory, sharing it between those whose lives do not overlap."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from dspsim import limits
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import ALIGNMENT, Operand, Storage, aligned_zeros

Block = TypeVar("Block", bound=Hashable)
_MAX_GAPS = 64  # keeps planning linear; a forgotten gap only wastes memory


def plan_offsets(
    uses: Sequence[Iterable[Block]], sizes: dict[Block, int], alignment: int
) -> tuple[dict[Block, int], int]:
    """An offset for each block, and the total size. A block lives from the first entry of `uses` to the last."""
    last_use = {block: time for time, blocks in enumerate(uses) for block in blocks}
    padded = {block: -(-size // alignment) * alignment for block, size in sizes.items()}
    offsets: dict[Block, int] = {}
    gaps: list[tuple[int, int]] = []
    total = 0
    for time, blocks in enumerate(uses):
        current = dict.fromkeys(blocks)
        for block in current:
            if block not in offsets:
                size = padded[block]
                fitting = [gap for gap in gaps if gap[1] - gap[0] >= size or gap[1] == total]
                start, end = min(fitting, key=lambda gap: (gap[1] == total, gap[1] - gap[0]), default=(total, total))
                gaps = [gap for gap in gaps if gap != (start, end)] + [(start + size, end)] * (start + size < end)
                offsets[block] = start
                total = max(total, start + size)
        for block in current:
            if last_use[block] == time and padded[block]:
                start, end = offsets[block], offsets[block] + padded[block]
                touching = [gap for gap in gaps if gap[1] == start or gap[0] == end]
                gaps = [gap for gap in gaps[-_MAX_GAPS:] if gap not in touching]
                gaps.append((min([start, *(gap[0] for gap in touching)]), max([end, *(gap[1] for gap in touching)])))
    return offsets, total


def allocate_temporaries(calls: Sequence[Call], results: Sequence[Operand]) -> int:
    """`results` outlive the last call. Returns the bytes allocated."""
    groups = [*((*call.inputs, *call.outputs) for call in calls), results]
    uses: list[list[Storage]] = [[op.storage for op in group if op.storage.data is None] for group in groups]
    offsets, total = plan_offsets(uses, {storage: storage.nbytes for group in uses for storage in group}, ALIGNMENT)
    if offsets:
        limits.SCRATCH_BYTES.check(total, "intermediate results")
        workspace = aligned_zeros(total)
        for storage, offset in offsets.items():
            storage.data = workspace[offset : offset + storage.nbytes]
    return total
