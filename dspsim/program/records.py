"""A program as plain, immutable records: what every container is decoded to and encoded from."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

from dspsim.errors import Site, Source
from dspsim.program.dtypes import Array, DType
from dspsim.program.identity import ProgramFile

Shape = tuple[int, ...]


class Dynamism(IntEnum):
    """Which shapes `resize_tensor` accepts for a tensor."""

    STATIC = 0
    DYNAMIC_BOUND = 1
    DYNAMIC_UNBOUND = 2


class Placement(NamedTuple):
    arena: int  # from 1: ExecuTorch leaves arena 0 unused
    offset: int


class TensorSpec(NamedTuple):
    """A constant has data alone, a planned tensor a placement alone, and a mutable buffer with initial values both.

    With neither, the tensor is a view, or an input or output outside the memory plan.
    """

    dtype: DType
    shape: Shape  # the upper bound, if dynamic
    dim_order: Shape
    dynamism: Dynamism = Dynamism.STATIC
    placement: Placement | None = None
    data: Array | None = None  # exactly `nbytes` read-only uint8, in memory order
    name: str | None = None
    external: bool = False  # the data is stored under `name` in a .ptd file
    # Of a constant int8 matrix: the next `nbytes` of the file. One upstream kernel reads its weight as int16, and so
    # these bytes too.
    following: Array | None = None

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    @property
    def is_constant(self) -> bool:
        """Also if its data is in a .ptd file that was not given."""
        return self.placement is None and (self.data is not None or self.external)

    def logical(self, memory: Array) -> Array:
        """A view in the logical shape of the tensor's bytes, which lie in its dim order."""
        stored = memory.view(self.dtype).reshape([self.shape[dim] for dim in self.dim_order])
        return stored.transpose([self.dim_order.index(dim) for dim in range(stored.ndim)])


class IntList(NamedTuple):
    items: tuple[int, ...]  # indices of values


class TensorList(NamedTuple):
    items: tuple[int, ...]  # indices of values


class OptionalTensorList(NamedTuple):
    items: tuple[int, ...]  # indices of values, or -1 for None


class DoubleList(NamedTuple):
    values: tuple[float, ...]


class BoolList(NamedTuple):
    values: tuple[bool, ...]


class UnsupportedValue(NamedTuple):
    """Keeps its method from loading, and leaves the file's other methods usable."""

    reason: str


ReferenceList = IntList | TensorList | OptionalTensorList
Value = bool | int | float | str | TensorSpec | ReferenceList | DoubleList | BoolList | UnsupportedValue | None


def members(values: Sequence[object], index: int) -> list[int]:
    """The indices that a list refers to, without its None entries. Any other value is its own only member."""
    value = values[index]
    return [item for item in value.items if item >= 0] if isinstance(value, ReferenceList) else [index]


class OperatorCall(NamedTuple):
    operator: str  # with its overload, as in "aten::bmm.out"
    args: tuple[int, ...]  # the schema's arguments, the outputs, then the return value


class DelegateCall(NamedTuple):
    backend: str


class Move(NamedTuple):
    source: int
    destination: int


class JumpFalse(NamedTuple):
    condition: int
    destination: int


class Free(NamedTuple):
    value: int


Instruction = OperatorCall | DelegateCall | Move | JumpFalse | Free


class MethodSpec(NamedTuple):
    name: str
    values: Sequence[Value]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    instructions: Sequence[Instruction]
    arena_sizes: tuple[int, ...]  # indexed by Placement.arena
    sources: Mapping[int, Source] = {}  # by instruction, where known
    input_names: tuple[str | None, ...] = ()  # an op sequence has names, a .pte none
    output_names: tuple[str | None, ...] = ()
    value_names: Mapping[int, str] = {}  # by value index
    restarting: frozenset[int] = frozenset()  # a sequence's numbers and lists that begin each call as declared

    @property
    def input_specs(self) -> list[Any]:
        return [self.values[index] for index in self.inputs]

    @property
    def output_specs(self) -> list[Any]:
        return [self.values[index] for index in self.outputs]

    @property
    def operator_names(self) -> set[str]:
        return {call.operator for call in self.instructions if isinstance(call, OperatorCall)}

    def site(self, position: int) -> Site:
        instruction = self.instructions[position]
        if isinstance(instruction, OperatorCall):
            return Site(self.name, position, instruction.operator, "", self.sources.get(position))
        return Site(self.name, position, "", type(instruction).__name__, self.sources.get(position))

    def tensors_of(self, index: int) -> list[int]:
        """The indices of the tensors that a value is or lists."""
        return [member for member in members(self.values, index) if isinstance(self.values[member], TensorSpec)]


class TestSet(NamedTuple):
    """Inputs that come bundled with a program, and the outputs that PyTorch's fake quantization gave for them."""

    method: str
    inputs: list[Any]
    expected: list[Any]


class ProgramSpec(NamedTuple):
    methods: Sequence[MethodSpec]
    test_sets: Sequence[TestSet] = ()
    file: ProgramFile | None = None
    pte_bytes: int | None = None  # without the bundle or header around it; None for an op sequence
    ptd_bytes: int = 0  # of all files of external weights that were given
