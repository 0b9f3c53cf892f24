"""Gives temporaries their memory, sharing it between those whose lives do not overlap."""

from collections.abc import Sequence

from dspsim import limits
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import ALIGNMENT, Operand, Storage, aligned_zeros
from dspsim.program.allocator import LifetimeAllocator

_MAX_HOLES = 64  # keeps planning linear in the number of calls


def allocate_temporaries(calls: Sequence[Call], results: Sequence[Operand]) -> int:
    """`results` outlive the last call. Returns the bytes allocated."""
    first_use: dict[Storage, int] = {}
    last_use: dict[Storage, int] = {}
    for time, operands in enumerate([*((*call.inputs, *call.outputs) for call in calls), results]):
        for operand in operands:
            if operand.storage.data is None:
                first_use.setdefault(operand.storage, time)
                last_use[operand.storage] = time
    if not first_use:
        return 0
    allocator = LifetimeAllocator(ALIGNMENT, max_holes=_MAX_HOLES)
    offsets = [allocator.allocate(storage.nbytes, first, last_use[storage]) for storage, first in first_use.items()]
    limits.SCRATCH_BYTES.check(allocator.top, "intermediate results")
    workspace = aligned_zeros(allocator.top)
    for storage, offset in zip(first_use, offsets, strict=True):
        storage.data = workspace[offset : offset + storage.nbytes]
    return allocator.top
