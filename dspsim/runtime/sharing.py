"""State that a program's methods share.

An export with `share_mutable_buffers=True` puts every mutable buffer in arena 2, at the same offset in each method,
and all else in arena 1. The file has no flag for it, so it is recognised by that layout.
"""

from typing import NamedTuple

import numpy as np

from dspsim import limits
from dspsim.kernels.operand import Storage
from dspsim.program.dtypes import Array
from dspsim.program.records import MethodSpec, OperatorCall, ProgramSpec, TensorSpec
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.locks import Turns

SHARED_ARENA = 2


class SharedBuffer(NamedTuple):
    tensor: TensorSpec  # as the first method declares it
    offset: int
    methods: list[str]  # those that use it


class SharedState(NamedTuple):
    nbytes: int
    buffers: list[SharedBuffer]

    def holds(self, tensor: TensorSpec) -> bool:
        return tensor.placement is not None and tensor.placement.arena == SHARED_ARENA


def shared_state(program: ProgramSpec) -> SharedState | None:
    """None unless arena 2 holds mutable buffers and nothing else, and the program's methods agree on them."""
    nbytes = max((size for method in program.methods for size in method.arena_sizes[SHARED_ARENA:][:1]), default=0)
    if not nbytes:
        return None
    buffers: dict[tuple[int, int], SharedBuffer] = {}
    covered = LastWriters[bool]()
    for method in program.methods:
        used = _used_tensors(method)
        for index, tensor in mutable_buffers(method).items():
            arena, start, end = _place(tensor)
            if arena != SHARED_ARENA:
                continue
            buffer = buffers.setdefault((start, end), SharedBuffer(tensor, start, []))
            if not _agree(tensor, buffer.tensor):
                return None
            covered.write(arena, start, end, True)
            if index in used and method.name not in buffer.methods[-1:]:
                buffer.methods.append(method.name)
    for method in program.methods:
        for tensor in _planned(method).values():
            arena, start, end = _place(tensor)
            if arena == SHARED_ARENA and not all(inside for _, _, inside in covered.read(arena, start, end)):
                return None
    return SharedState(nbytes, [buffers[place] for place in sorted(buffers)]) if buffers else None


def mutable_buffers(method: MethodSpec) -> dict[int, TensorSpec]:
    """The planned tensors with a name or a first value, and those on whose bytes no input or new result lies."""
    planned = _planned(method)
    made = set(method.inputs)
    for call in method.instructions:
        # A call that returns its first argument changes it in place.
        if isinstance(call, OperatorCall) and call.args[-1:] != call.args[:1]:
            made.update(method.tensors_of(call.args[-1]))
    taken = LastWriters[bool]()
    for index in made & planned.keys():
        taken.write(*_place(planned[index]), True)
    return {
        index: tensor
        for index, tensor in planned.items()
        if tensor.name or tensor.data is not None or not any(hit for _, _, hit in taken.read(*_place(tensor)))
    }


def _planned(method: MethodSpec) -> dict[int, TensorSpec]:
    tensors = {index: value for index, value in enumerate(method.values) if isinstance(value, TensorSpec)}
    return {index: tensor for index, tensor in tensors.items() if tensor.placement and tensor.nbytes}


def _used_tensors(method: MethodSpec) -> set[int]:
    args = {index for call in method.instructions if isinstance(call, OperatorCall) for index in call.args}
    return {member for index in args.union(method.outputs) for member in method.tensors_of(index)}


def _place(tensor: TensorSpec) -> tuple[int, int, int]:
    assert tensor.placement is not None
    return tensor.placement.arena, tensor.placement.offset, tensor.placement.offset + tensor.nbytes


def _agree(first: TensorSpec, second: TensorSpec) -> bool:
    if first.name and second.name and first.name != second.name:
        return False
    return first.data is None or second.data is None or np.array_equal(first.data, second.data)


class SharedMemory:
    """The shared arena of the methods that were loaded together. They take `turns`."""

    def __init__(self, state: SharedState) -> None:
        limits.ARENA_BYTES.check(state.nbytes, "the shared state")
        self.arena = Storage.allocated(state.nbytes)
        self.turns = Turns()
        self._initial_values: dict[tuple[int, int], Array | None] = {}  # by place, of the buffers that they declare

    def join(self, method: MethodSpec) -> None:
        """Gives first values only to buffers that are new, so a method that is loaded later finds the state intact."""
        tensors = [tensor for tensor in _planned(method).values() if _place(tensor)[0] == SHARED_ARENA]
        for tensor in sorted(tensors, key=lambda tensor: tensor.data is None):
            place = _place(tensor)[1:]
            if place not in self._initial_values:
                self._initial_values[place] = tensor.data
                self._initialize(place)

    def reset(self) -> None:
        assert self.arena.data is not None
        self.arena.data.fill(0)
        for place in self._initial_values:
            self._initialize(place)

    def _initialize(self, place: tuple[int, int]) -> None:
        assert self.arena.data is not None
        if (data := self._initial_values[place]) is not None:
            self.arena.data[slice(*place)] = data
