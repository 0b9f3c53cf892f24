"""Reads the ETDump that ExecuTorch's event tracer writes, with the debug buffer that holds its tensors' bytes."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.flatbuffer import BufferReader, Table
from dspsim.program.dtypes import Array, DType, dtype_of_code
from dspsim.program.records import Shape
from dspsim.program.validate import layout_fault

_IDENTIFIER = b"ED00"
_KERNEL_PREFIX = "native_call_"
_TENSOR, _TENSOR_LIST = 5, 6
_SCALARS = {1: (3, "q"), 2: (6, "?"), 3: (4, "f"), 4: (5, "d")}  # by kind of value: its slot and its type


class LostTensor(NamedTuple):
    """The dump describes it, but the debug buffer ends before its last byte."""

    dtype: DType
    shape: Shape


class DumpedRun(NamedTuple):
    """One execution of a method. A value is an array in its logical shape, a scalar, a LostTensor or None."""

    results: list[tuple[int, Any]]  # instruction and value, in the order in which they were logged
    outputs: list[Any]
    kernels: dict[int, str]  # by instruction: the operator's name without its namespace
    test_set: int | None  # of the bundled program


def read_etdump(data: bytes, debug_buffer: bytes) -> list[DumpedRun]:
    """The runs that logged any value."""
    reader = BufferReader(data, "the ETDump", ErrorCode.InvalidArgument)
    if data[8:12] == _IDENTIFIER:  # the runtime writes the size first, and upstream's Python tools may not
        reader.span(4, reader.scalar("I", 0))
        root = reader.root(4)
    elif data[4:8] == _IDENTIFIER:
        root = reader.root()
    else:
        swapped = "; the debug buffer is one, so the two are swapped" if _IDENTIFIER in debug_buffer[4:12] else ""
        raise Error(ErrorCode.InvalidArgument, f"the dump is {'not an ETDump' if data else 'empty'}{swapped}")
    runs = [_run(block, debug_buffer) for block in root.tables(1)]
    return [run for run in runs if run.results or run.outputs]


def _run(block: Table, buffer: bytes) -> DumpedRun:
    test_set = block.scalar(1, "i", -1)
    run = DumpedRun([], [], {}, test_set if test_set >= 0 else None)
    for event in block.tables(3):
        timing, logged = event.table(0), event.table(2)
        if timing is not None and (name := timing.string(0)).startswith(_KERNEL_PREFIX):
            run.kernels[timing.scalar(2, "i", -1)] = name.removeprefix(_KERNEL_PREFIX)
        if logged is not None and (entry := logged.table(2)) is not None:
            values, output_mark = _values(entry, buffer), entry.table(7)
            # The runtime marks only tensors as the method's outputs. Other outputs show by their chain index, -1.
            if logged.scalar(0, "i") == -1 or (output_mark is not None and output_mark.scalar(0, "?")):
                run.outputs.extend(values)
            else:
                run.results.extend((logged.scalar(1, "i", -1), value) for value in values)
    return run


def _values(entry: Table, buffer: bytes) -> list[Any]:
    kind = entry.scalar(0, "b")
    if kind == _TENSOR:
        return [_tensor(_required(entry, 1), buffer)]
    if kind == _TENSOR_LIST:
        return [_tensor(tensor, buffer) for tensor in _required(entry, 2).tables(0)]
    if kind in _SCALARS:
        slot, code = _SCALARS[kind]
        return [_required(entry, slot).scalar(0, code, {"q": 0, "?": False}.get(code, 0.0))]
    return [None]


def _required(table: Table, slot: int) -> Table:
    found = table.table(slot)
    if found is None:
        raise table.reader.damaged("an entry lacks its value")
    return found


def _tensor(table: Table, buffer: bytes) -> Array | LostTensor:
    dtype, offset = dtype_of_code(table.scalar(0, "b")), table.scalar(3, "q")
    shape, strides = table.vector(1, "q"), table.vector(2, "q")
    if dtype is None:
        raise table.reader.damaged(f"a tensor has the unknown type {table.scalar(0, 'b')}")
    order = tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))
    if fault := layout_fault(shape, order):
        raise table.reader.damaged(f"a tensor's {fault}")
    if 0 in shape:
        return np.zeros(shape, dtype)
    if not 0 <= offset <= len(buffer) - prod(shape) * dtype.itemsize:
        return LostTensor(dtype, shape)
    stored = np.frombuffer(buffer, dtype, prod(shape), offset).reshape([shape[dim] for dim in order])
    return stored.transpose([order.index(dim) for dim in range(len(order))])
