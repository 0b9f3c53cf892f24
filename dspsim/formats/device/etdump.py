"""Reads the ETDump that ExecuTorch's event tracer writes, with the debug buffer that holds its tensors' bytes."""

import re
from contextlib import suppress
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.device.console_log import read_console_log
from dspsim.formats.device.encoded import decoded, echoed, is_console, is_text
from dspsim.formats.flatbuffer import BufferReader, Table
from dspsim.program.dtypes import Array, DType, dtype_of_code
from dspsim.program.records import Shape
from dspsim.program.validate import layout_fault

_IDENTIFIER = b"ED00"
_KERNEL_PREFIX = "native_call_"
_STEP = "Method::step"
_MOST_CANDIDATES = 64  # places in a static buffer that hold the identifier
_TENSOR, _TENSOR_LIST = 5, 6
# By kind of value: its slot, its type and its default.
_SCALARS = {1: (3, "q", 0), 2: (6, "?", False), 3: (4, "f", 0.0), 4: (5, "d", 0.0)}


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


class Dump(NamedTuple):
    runs: list[DumpedRun]  # of the event blocks that logged any value
    failure: str | None = None  # the text that it came in shows a failed run, or was cut short


class _DebugBuffer:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.needed = 0  # bytes, for the tensors that were read so far


def read_etdump(data: bytes, debug_buffer: bytes) -> Dump:
    """Either may be text, as `encoded.py` reads it, and either may come with the rest of its static buffer."""
    failure, is_printed = None, is_console(debug_buffer)
    if is_console(data):
        logged = read_console_log(data.decode("utf-8", "replace")).runs
        failure = next((run.failure for run in logged if run.failure), None)
        data = echoed(data, "etdump")
    elif is_text(data):
        data = decoded(data, "the ETDump")
    buffer = _DebugBuffer(echoed(debug_buffer, "debug_buffer") if is_printed else debug_buffer)
    root = _root(data, buffer.data)
    runs = _runs(root, buffer)
    # A buffer of just the described size is raw, even if its bytes happen to be printable.
    if not is_printed and len(debug_buffer) != buffer.needed and is_text(debug_buffer):
        buffer, is_printed = _DebugBuffer(decoded(debug_buffer, "the debug buffer")), True
        runs = _runs(root, buffer)
    if is_printed and len(buffer.data) < buffer.needed:
        found = f"{len(buffer.data):,} of the {buffer.needed:,} bytes that the ETDump describes"
        failure = failure or f"the debug buffer's text has only {found}: it was cut short or lost lines"
    return Dump(runs, failure)


def _root(data: bytes, debug_buffer: bytes) -> Table:
    if data[8:12] == _IDENTIFIER:  # the runtime writes the size first, and upstream's Python tools may not
        return _sized_root(data)
    if data[4:8] == _IDENTIFIER:
        return _reader(data).root()
    if _IDENTIFIER in debug_buffer[4:12]:
        raise invalid("the dump is not an ETDump; the debug buffer is one, so the two are swapped")
    # The runtime builds it at the far end of a static buffer, whose other parts hold the identifier too.
    roots = []
    starts = (found.start() - 8 for found in re.finditer(_IDENTIFIER, data) if found.start() >= 8)
    for start in islice(starts, _MOST_CANDIDATES):
        with suppress(Error):
            root = _sized_root(data[start:])
            if _runs(root, _DebugBuffer(b"")):
                roots.append(root)
    if len(roots) > 1:
        raise invalid(f"the dump holds {len(roots)} ETDumps; save only the bytes that get_etdump_data() points to")
    if not roots:
        raise invalid(f"the dump is {'not an ETDump, and holds no whole one' if data else 'empty'}")
    return roots[0]


def _reader(data: bytes) -> BufferReader:
    return BufferReader(data, "the ETDump", ErrorCode.InvalidArgument)


def _sized_root(data: bytes) -> Table:
    reader = _reader(data)
    reader.span(4, reader.scalar("I", 0))
    return reader.root(4)


def _runs(root: Table, buffer: _DebugBuffer) -> list[DumpedRun]:
    blocks = [_runs_of_block(block, buffer) for block in root.tables(1)]
    return [run for runs in blocks if any(run.results or run.outputs for run in runs) for run in runs]


def _runs_of_block(block: Table, buffer: _DebugBuffer) -> list[DumpedRun]:
    """`execute()` opens a block for each run. `step()` opens none, so there the outputs are what ends a run."""
    test_set = block.scalar(1, "i", -1)
    runs: list[DumpedRun] = []

    def running() -> DumpedRun:
        if not runs or runs[-1].outputs:
            runs.append(DumpedRun([], [], {}, test_set if test_set >= 0 else None))
        return runs[-1]

    stepped = None  # the instruction whose step has just ended
    for event in block.tables(3):
        timing, logged = event.table(0), event.table(2)
        if timing is not None:
            name, instruction = timing.string(0), timing.scalar(2, "i", -1)
            stepped = instruction if name == _STEP else None
            if name == _STEP:
                running()
            elif name.startswith(_KERNEL_PREFIX):
                running().kernels[instruction] = name.removeprefix(_KERNEL_PREFIX)
        if logged is not None and (entry := logged.table(2)) is not None:
            values, output_mark, instruction = _values(entry, buffer), entry.table(7), logged.scalar(1, "i", -1)
            # The runtime marks only tensors as the method's outputs. Other outputs show by their chain index, -1, or
            # with `step()` by coming after the end of their step.
            is_late_scalar = instruction == stepped and entry.scalar(0, "b") in _SCALARS
            if logged.scalar(0, "i") == -1 or is_late_scalar or (output_mark and output_mark.scalar(0, "?")):
                (runs[-1] if runs else running()).outputs.extend(values)
            else:
                running().results.extend((instruction, value) for value in values)
    return runs


def _values(entry: Table, buffer: _DebugBuffer) -> list[Any]:
    kind = entry.scalar(0, "b")
    if kind == _TENSOR:
        return [_tensor(_required(entry, 1), buffer)]
    if kind == _TENSOR_LIST:
        return [_tensor(tensor, buffer) for tensor in _required(entry, 2).tables(0)]
    if kind in _SCALARS:
        slot, code, default = _SCALARS[kind]
        return [_required(entry, slot).scalar(0, code, default)]
    return [None]


def _required(table: Table, slot: int) -> Table:
    found = table.table(slot)
    if found is None:
        raise table.reader.damaged("an entry lacks its value")
    return found


def _tensor(table: Table, buffer: _DebugBuffer) -> Array | LostTensor:
    dtype, offset = dtype_of_code(table.scalar(0, "b")), table.scalar(3, "q")
    shape, strides = table.vector(1, "q"), table.vector(2, "q")
    if dtype is None:
        raise table.reader.damaged(f"a tensor has the unknown type {table.scalar(0, 'b')}")
    order = tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))
    if fault := layout_fault(shape, order):
        raise table.reader.damaged(f"a tensor's {fault}")
    if 0 in shape:
        return np.zeros(shape, dtype)
    end = offset + prod(shape) * dtype.itemsize
    buffer.needed = max(buffer.needed, end)
    if offset < 0 or end > len(buffer.data):
        return LostTensor(dtype, shape)
    stored = np.frombuffer(buffer.data, dtype, prod(shape), offset).reshape([shape[dim] for dim in order])
    return stored.transpose([order.index(dim) for dim in range(len(order))])
