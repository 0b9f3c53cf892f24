"""A loaded method's memory: the arenas of its own memory plan, and a tensor for each tensor value."""

from collections.abc import Mapping

import numpy as np

from dspsim import limits
from dspsim.errors import Error, ErrorCode
from dspsim.kernels.operand import Storage
from dspsim.program.dtypes import Array
from dspsim.program.records import MethodSpec, TensorSpec
from dspsim.runtime.sharing import SHARED_ARENA, SharedMemory
from dspsim.runtime.tensor import Tensor

SavedMemory = list[Array]  # blocks of bytes, then the packed variables if there are any


def constant_storages(spec: MethodSpec) -> dict[int, Storage]:
    """By value index. All loaded copies of a method share them, and with them the packed weights."""
    storages, copied = {}, 0
    shared: dict[tuple[int, int, int], Storage] = {}
    for index, value in enumerate(spec.values):
        if isinstance(value, TensorSpec) and value.data is not None and value.placement is None:
            address = value.data.ctypes.data
            key = (address, value.nbytes, value.dtype.itemsize)
            if key not in shared:
                data = value.data
                if address % value.dtype.itemsize:  # constants may overlap, so their copies can far exceed the file
                    copied += value.nbytes
                    limits.ARENA_BYTES.check(copied, f"the misaligned constants of method {spec.name!r}")
                    data = data.copy()
                shared[key] = Storage(value.nbytes, data, constant=True)
            if value.following is not None:
                shared[key].following = value.following
            storages[index] = shared[key]
    return storages


def block_sizes(spec: MethodSpec) -> list[int]:
    """Of a `SavedMemory` without variables. Trace files hold one, so this order is part of their format."""
    specs = _tensor_specs(spec)
    arenas = [spec.arena_sizes[arena] for arena in _used_arenas(specs)]
    return arenas + [specs[index].nbytes for index in _outside_plan(spec, specs)]


def _tensor_specs(spec: MethodSpec) -> dict[int, TensorSpec]:
    return {index: value for index, value in enumerate(spec.values) if isinstance(value, TensorSpec)}


def _used_arenas(specs: Mapping[int, TensorSpec]) -> list[int]:
    return sorted({value.placement.arena for value in specs.values() if value.placement})


def _outside_plan(spec: MethodSpec, specs: Mapping[int, TensorSpec]) -> list[int]:
    """The inputs and outputs that need memory of their own."""
    tensors = [index for index in dict.fromkeys(spec.inputs + spec.outputs) if index in specs]
    return [index for index in tensors if specs[index].placement is None and specs[index].data is None]


class Memory:
    def __init__(self, spec: MethodSpec, constants: Mapping[int, Storage], shared: SharedMemory | None = None) -> None:
        specs = _tensor_specs(spec)
        outside_plan = _outside_plan(spec, specs)
        total = sum(spec.arena_sizes[1:]) + sum(specs[index].nbytes for index in outside_plan)
        limits.ARENA_BYTES.check(total, f"method {spec.name!r}")
        initial = sum(value.nbytes for value in specs.values() if value.placement and value.data is not None)
        limits.ARENA_BYTES.check(initial, f"the initial values of method {spec.name!r}")
        if any(index in constants for index in spec.inputs):
            raise Error(ErrorCode.InvalidProgram, f"method {spec.name!r} has an input that is a constant")

        used = _used_arenas(specs)
        self.shared = shared
        self.variables = b""  # those that the last call left changed: see stepping/variables.py
        given = {SHARED_ARENA: shared.arena} if shared else {}
        self.arenas = {arena: given.get(arena) or Storage.allocated(spec.arena_sizes[arena]) for arena in used}
        own = {**constants, **{index: Storage.allocated(specs[index].nbytes) for index in outside_plan}}
        writable = [*self.arenas.values(), *(own[index] for index in outside_plan)]
        self._writable = [
            storage.data[:size]  # another method may declare more of the shared arena
            for storage, size in zip(writable, block_sizes(spec), strict=True)
            if storage.data is not None
        ]
        self.tensors: dict[int, Tensor] = {}
        for index, value in specs.items():
            if value.placement:
                self.tensors[index] = Tensor(value, self.arenas[value.placement.arena], value.placement.offset)
            else:
                self.tensors[index] = Tensor(value, own.get(index) if value.nbytes else Storage.allocated(0))
        self._initial_values = [
            (self.tensors[index].raw.bytes(), value.data)
            for index, value in specs.items()
            if value.placement and value.data is not None and value.nbytes and value.placement.arena not in given
        ]
        self._load_initial_values()
        if shared:
            shared.join(spec)

    def reset(self) -> None:
        for block in self._writable:
            block.fill(0)
        self.variables = b""
        self._load_initial_values()
        if self.shared:
            self.shared.reset()

    def save(self) -> SavedMemory:
        blocks = [block.copy() for block in self._writable]
        return [*blocks, np.frombuffer(self.variables, np.uint8)] if self.variables else blocks

    def restore(self, saved: SavedMemory) -> None:
        """`saved` may come from any Memory of the same method."""
        count = len(self._writable)
        for block, content in zip(self._writable, saved[:count], strict=True):
            np.copyto(block, content)
        self.variables = saved[count].tobytes() if len(saved) > count else b""

    def _load_initial_values(self) -> None:
        for destination, data in self._initial_values:
            np.copyto(destination, data)
