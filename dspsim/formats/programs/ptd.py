"""Decodes .ptd files, which hold a program's weights by name, and joins them with the program."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.flatbuffer import BufferReader, Table
from dspsim.limits import MAX_RANK
from dspsim.program.dtypes import describe, dtype_of_code
from dspsim.program.records import ProgramSpec, Shape, TensorSpec, Value

IDENTIFIER = b"FT01"
_HEADER = b"FH01"
_Layout = tuple[int, Shape, Shape]  # scalar type, shape and dim order


class NamedData(NamedTuple):
    data: memoryview
    layout: _Layout | None


def read_ptds(files: Iterable[tuple[bytes, str]]) -> dict[str, NamedData]:
    """Takes the content and the name of each. They may repeat a tensor, but must then agree on it."""
    stored: dict[str, NamedData] = {}
    for data, name in files:
        for key, entry in read_ptd(data, name).items():
            if key in stored and stored[key] != entry:
                cause = f"{name} and an earlier .ptd file hold different data for {key!r}; give only one of them"
                raise Error(ErrorCode.InvalidExternalData, cause)
            stored[key] = entry
    return stored


def read_ptd(data: bytes, name: str) -> dict[str, NamedData]:
    if data[4:8] != IDENTIFIER or data[8:12] != _HEADER:
        raise Error(ErrorCode.InvalidExternalData, f"{name} is {'not a .ptd file' if data else 'empty'}")
    return dict(_entries(BufferReader(data, name, ErrorCode.InvalidExternalData)))


def _entries(reader: BufferReader) -> Iterator[tuple[str, NamedData]]:
    root, base = reader.root(), reader.scalar("Q", 32)
    # Up to ExecuTorch 0.6 the same identifier stood for other fields, which had the segments in fourth place.
    early = root.count(3) > 0
    segments = [(table.scalar(0, "Q"), table.scalar(1, "Q")) for table in root.tables(3 if early else 1)]

    def segment(index: int) -> memoryview:
        if index >= len(segments):
            raise reader.damaged(f"it refers to segment {index}, of {len(segments)}")
        offset, size = segments[index]
        return reader.span(base + offset if size else 0, size)

    for entry in root.tables(2):
        if early:
            stored = segment(entry.scalar(4, "I"))[entry.scalar(5, "Q") :]
            yield entry.string(0), _first_tensor(stored, _layout(entry, 1))
        else:
            layout = entry.table(2)
            yield entry.string(0), NamedData(segment(entry.scalar(1, "I")), _layout(layout, 0) if layout else None)


def _first_tensor(data: memoryview, layout: _Layout) -> NamedData:
    """In the early files, tensors share a segment."""
    dtype = dtype_of_code(layout[0])
    if dtype is not None and len(layout[1]) <= MAX_RANK:
        data = data[: dtype.itemsize * math.prod(layout[1])]
    return NamedData(data, layout)


def _layout(table: Table, slot: int) -> _Layout:
    return table.scalar(slot, "b"), table.vector(slot + 1, "i"), table.vector(slot + 2, "B")


def with_external_data(program: ProgramSpec, stored: Mapping[str, NamedData]) -> ProgramSpec:
    """A tensor that `stored` lacks stays without data, which keeps only its own method from loading."""
    methods = [m._replace(values=[_filled(value, stored) for value in m.values]) for m in program.methods]
    return program._replace(methods=methods)


def _filled(value: Value, stored: Mapping[str, NamedData]) -> Value:
    if not isinstance(value, TensorSpec) or not value.external or value.name is None or value.name not in stored:
        return value
    data, layout = stored[value.name]
    found = f"{len(data)} bytes" if len(data) < value.nbytes else None
    if layout is not None:
        dtype = dtype_of_code(layout[0])
        if dtype is None or (dtype, layout[1]) != (value.dtype, value.shape):
            found = "another type" if dtype is None else describe(dtype, layout[1][:32])
        elif layout[2] != value.dim_order:
            found = f"the dim order {list(layout[2][:32])}"
    if found:
        needed = f"{value.name!r} as {describe(value.dtype, value.shape)}"
        raise Error(ErrorCode.InvalidExternalData, f"the program needs {needed}, but the .ptd file has {found}")
    return value._replace(data=np.frombuffer(data, np.uint8, value.nbytes))
