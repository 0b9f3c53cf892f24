"""Encodes a program as a .pte that ExecuTorch 0.5 to 1.4 loads. Slots are those that pte.py reads."""

import hashlib
import struct
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.programs import pte
from dspsim.program.dtypes import COMPLEX64, COMPLEX64_CODE, SCALAR_TYPE_CODES, Array
from dspsim.program.records import (
    BoolList,
    DelegateCall,
    DoubleList,
    Free,
    Instruction,
    IntList,
    JumpFalse,
    MethodSpec,
    Move,
    OperatorCall,
    OptionalTensorList,
    ProgramSpec,
    TensorList,
    TensorSpec,
    UnsupportedValue,
    Value,
)

Piece = bytes | memoryview

_TENSOR_ALIGNMENT, _SEGMENT_ALIGNMENT = 16, 128
_HEADER = struct.Struct("<4sIQQQ")  # its length is a multiple of 16, so what follows it stays aligned
_LISTS: dict[type, tuple[int, str]] = {
    IntList: (pte.INT_LIST, "<i8"),
    DoubleList: (pte.DOUBLE_LIST, "<f8"),
    BoolList: (pte.BOOL_LIST, "u1"),
    TensorList: (pte.TENSOR_LIST, "<i4"),
    OptionalTensorList: (pte.OPTIONAL_LIST, "<i4"),
}


def check_writable(program: ProgramSpec) -> None:
    """Records keep too little of delegates and of unsupported values to write them again."""
    for method in program.methods:
        lost = [f"delegates to {call.backend!r}" for call in method.instructions if isinstance(call, DelegateCall)]
        lost += [f"has {value.reason}" for value in method.values if isinstance(value, UnsupportedValue)]
        if lost:
            raise Error(ErrorCode.NotSupported, f"method {method.name!r} {lost[0]}, which cannot be converted")


def write_pte(program: ProgramSpec) -> bytes:
    return b"".join(pte_pieces(program))


def pte_pieces(program: ProgramSpec) -> list[Piece]:
    """The file's bytes in order, with no copy of the weights.

    External tensors whose data is at hand become ordinary ones. Test sets are left out. A tensor's `following` bytes
    are stored right after it.
    """
    check_writable(program)
    encoder = _Encoder()
    body = encoder.program(program)
    size = len(body) + _HEADER.size
    base = size + -size % _SEGMENT_ALIGNMENT
    constants, initial_values = encoder.constants, encoder.initial_values
    root = struct.pack("<I", struct.unpack_from("<I", body)[0] + _HEADER.size)
    header = _HEADER.pack(pte.EXTENDED_HEADER, _HEADER.size, size, base, constants.padded_size + initial_values.size)
    segments = [*constants.pieces, bytes(constants.padded_size - constants.size), *initial_values.pieces]
    return [root, body[4:8], header, body[8:], bytes(base - size), *segments]


class _DataSegment:
    """It only refers to the tensors' data, and stores equal contents once."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.size = 0
        self.offsets = [0]  # index 0 means "no data"
        self._indices: dict[bytes, int] = {}  # by digest

    def add(self, *parts: Array) -> int:
        pieces, digest = [np.ascontiguousarray(part).data for part in parts], hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        index = self._indices.setdefault(digest.digest(), len(self.offsets))
        if index == len(self.offsets):
            size = sum(piece.nbytes for piece in pieces)
            padding = -size % _TENSOR_ALIGNMENT if size else _TENSOR_ALIGNMENT
            self.offsets.append(self.size)
            self.pieces += [*pieces, bytes(padding)]
            self.size += size + padding
        return index

    @property
    def padded_size(self) -> int:
        return self.size + -self.size % _SEGMENT_ALIGNMENT


class _Encoder:
    """Its methods return offsets in the buffer."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder(1 << 16)
        self.constants, self.initial_values = _DataSegment(), _DataSegment()

    def _table(self, *fields: tuple[str, Any] | int | None) -> int:
        """A field for each slot: a scalar with the name of its type, an offset, or None."""
        builder = self._builder
        builder.StartObject(len(fields))
        for slot, field in enumerate(fields):
            if isinstance(field, tuple):
                # A field that equals its default is left out. A double gets none, because -0.0 equals 0.
                getattr(builder, f"Prepend{field[0]}Slot")(slot, field[1], None if field[0] == "Float64" else 0)
            elif field is not None:
                builder.PrependUOffsetTRelativeSlot(slot, field, 0)
        return int(builder.EndObject())

    def _vector(self, items: Sequence[Any], dtype: str = "<i4") -> int:
        return int(self._builder.CreateNumpyVector(np.array(items, dtype)))

    def _tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def _string(self, text: str) -> int:
        return int(self._builder.CreateString(text, errors="replace"))

    def program(self, program: ProgramSpec) -> bytes:
        plans = self._tables([self._method(method) for method in program.methods])
        segments = [self._table(("Uint64", 0), ("Uint64", self.constants.size))]
        constants, mutable = self._table(("Uint32", 0), self._vector(self.constants.offsets, "<u8")), None
        if self.initial_values.size:
            start, size = self.constants.padded_size, self.initial_values.size
            segments.append(self._table(("Uint64", start), ("Uint64", size)))
            mutable = self._tables([self._table(("Uint32", 1), self._vector(self.initial_values.offsets, "<u8"))])
        root = self._table(None, plans, self._tables([]), self._tables([]), self._tables(segments), constants, mutable)
        self._builder.Finish(root, pte.IDENTIFIER)
        return bytes(self._builder.Output())

    def _method(self, method: MethodSpec) -> int:
        names = dict.fromkeys(call.operator for call in method.instructions if isinstance(call, OperatorCall))
        numbers = {name: number for number, name in enumerate(names)}
        instructions = self._tables([self._instruction(instruction, numbers) for instruction in method.instructions])
        inputs, outputs = self._vector(method.inputs), self._vector(method.outputs)
        return self._table(
            self._string(method.name),
            self._table(self._string(""), self._string("")),  # how Python nested the inputs and outputs
            self._tables([self._value(value) for value in method.values]),
            inputs,
            outputs,
            self._tables([self._table(inputs, outputs, instructions)]),
            self._tables([self._table(*map(self._string, name.partition(".")[::2])) for name in names]),
            self._tables([]),
            self._vector(method.arena_sizes or (0,), "<i8"),
        )

    def _instruction(self, instruction: Instruction, operators: dict[str, int]) -> int:
        if isinstance(instruction, OperatorCall):
            tag = pte.KERNEL_CALL
            body = self._table(("Int32", operators[instruction.operator]), self._vector(instruction.args))
        else:
            tag = {Move: pte.MOVE, JumpFalse: pte.JUMP_FALSE, Free: pte.FREE}[type(instruction)]
            body = self._table(*[("Int32", index) for index in instruction])
        return self._table(("Uint8", tag), body)

    def _value(self, value: Value) -> int:
        if value is None:
            tag, body = pte.NULL, self._table()
        elif isinstance(value, TensorSpec):
            tag, body = pte.TENSOR, self._tensor(value)
        elif isinstance(value, str):
            tag, body = pte.STRING, self._table(self._string(value))
        elif isinstance(value, tuple):
            tag, dtype = _LISTS[type(value)]
            body = self._table(self._vector(value[0], dtype))
        else:
            tag, kind = {bool: (pte.BOOL, "Bool"), int: (pte.INT, "Int64"), float: (pte.DOUBLE, "Float64")}[type(value)]
            body = self._table((kind, value))
        return self._table(("Uint8", tag), body)

    def _tensor(self, tensor: TensorSpec) -> int:
        allocation = extra = None
        if tensor.placement is not None:
            arena, offset = tensor.placement
            allocation = self._table(("Uint32", arena), ("Uint32", offset & 0xFFFFFFFF), ("Uint32", offset >> 32))
        if tensor.name is not None:
            extra = self._table(None, self._string(tensor.name), ("Int8", tensor.external and tensor.data is None))
        parts = [part for part in (tensor.data, tensor.following) if part is not None]
        segment = self.constants if tensor.placement is None else self.initial_values
        return self._table(
            ("Int8", COMPLEX64_CODE if tensor.dtype == COMPLEX64 else SCALAR_TYPE_CODES[tensor.dtype.name]),
            None,
            self._vector(tensor.shape),
            self._vector(tensor.dim_order, "u1"),
            None,
            ("Uint32", 0 if tensor.data is None else segment.add(*parts)),
            allocation,
            None,
            ("Int8", int(tensor.dynamism)),
            extra,
        )
