"""Makes memory faults visible that shared blocks would hide.

Temporaries share a workspace, steps share scratch, and every block has spare bytes for alignment, so an overrun would
mostly land on valid memory. Here each gets a block of its exact size, whose ends AddressSanitizer guards. Memory that
a kernel may not rely on is filled with a byte that changes, so that reading it makes two runs differ on any build.
"""

import ctypes
import itertools

import numpy as np

from dspsim import limits
from dspsim.kernels import operand
from dspsim.kernels.engine import plan as binding
from dspsim.kernels.engine._plan import Plan

_C = ctypes.CDLL(None)
_C.free.argtypes = [ctypes.c_void_p]
SANITIZED = hasattr(_C, "__asan_init")
_FILLERS = itertools.cycle(range(1, 256, 2))


class _Block:
    def __init__(self, nbytes):
        self._address = ctypes.c_void_p()
        if _C.posix_memalign(ctypes.byref(self._address), ctypes.c_size_t(operand.ALIGNMENT), ctypes.c_size_t(nbytes)):
            raise MemoryError(f"{nbytes} bytes")
        self.__array_interface__ = {"data": (self._address.value, False), "shape": (nbytes,), "typestr": "|u1"}

    def __del__(self, free=_C.free):
        free(self._address)


def _exact(nbytes, filler=0):
    block = np.asarray(_Block(max(nbytes, 1)))[:nbytes]
    block.fill(filler)
    return block


def _allocate_apart(calls, results):
    operands = [*(item for call in calls for item in (*call.inputs, *call.outputs)), *results]
    storages = {item.storage for item in operands if item.storage.data is None}
    total = sum(storage.nbytes for storage in storages)
    limits.SCRATCH_BYTES.check(total, "intermediate results")
    for storage in storages:
        storage.data = _exact(storage.nbytes, next(_FILLERS))
    return total


def _run_apart(bound):
    for index, step in enumerate(bound.plan.steps):
        if Plan([step], _exact(max(step.scratch_bytes, 1), next(_FILLERS)), 1).run() >= 0:
            bound.fail(index)


def install():
    operand.aligned_zeros = _exact


class Apart:
    """Within it, calls of one operator and traces run with guarded temporaries and scratch."""

    def __enter__(self):
        self._shared = binding.allocate_temporaries, binding.BoundCalls.run
        binding.allocate_temporaries, binding.BoundCalls.run = _allocate_apart, _run_apart

    def __exit__(self, *exception):
        binding.allocate_temporaries, binding.BoundCalls.run = self._shared
