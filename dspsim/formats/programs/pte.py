"""Decodes the .pte files of ExecuTorch 0.5 to 1.6. Constants stay views into the file's bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim import limits
from dspsim.errors import Error, ErrorCode, Source
from dspsim.formats.flatbuffer import BufferReader, Table
from dspsim.program.dtypes import COMPLEX64, COMPLEX64_CODE, INT8, dtype_of_code
from dspsim.program.records import (
    BoolList,
    DelegateCall,
    DoubleList,
    Dynamism,
    Free,
    Instruction,
    IntList,
    JumpFalse,
    MethodSpec,
    Move,
    OperatorCall,
    OptionalTensorList,
    Placement,
    ProgramSpec,
    TensorList,
    TensorSpec,
    UnsupportedValue,
    Value,
)
from dspsim.program.validate import layout_fault, validate_method

IDENTIFIER = b"ET12"
SCHEMA_VERSION = 0
EXTENDED_HEADER = b"eh00"

# The tags of the value union and of the instruction union.
NULL, INT, BOOL, DOUBLE, TENSOR, STRING, INT_LIST, DOUBLE_LIST, BOOL_LIST, TENSOR_LIST, OPTIONAL_LIST = range(1, 12)
KERNEL_CALL, DELEGATE_CALL, MOVE, JUMP_FALSE, FREE = range(1, 6)


def is_pte(data: bytes | memoryview) -> bool:
    """True for any version of the format, so that an unknown one is refused as such."""
    return data[4:6] == IDENTIFIER[:2] and bytes(data[6:8]).isdigit()


def read_pte(data: bytes | memoryview) -> ProgramSpec:
    if data[4:8] != IDENTIFIER:
        found = bytes(data[4:8])
        raise Error(ErrorCode.InvalidProgram, f"the .pte file's format is {found!r}; dspsim reads {IDENTIFIER!r}")
    root = BufferReader(data, "the .pte file").root()
    if (version := root.scalar(0, "I")) != SCHEMA_VERSION:
        cause = f"the .pte file's schema version is {version}; dspsim reads version {SCHEMA_VERSION}"
        raise Error(ErrorCode.InvalidProgram, cause)
    decoder = _Decoder(root)
    methods = [decoder.method(plan) for plan in root.tables(1)]
    if not methods:
        raise root.reader.damaged("it holds no method")
    for method in methods:
        validate_method(method)
    return ProgramSpec(methods, pte_bytes=len(data))


def _sources(traces: dict[int, Table], instructions: list[Instruction]) -> dict[int, Source]:
    """A dequantization gets the line of the layer that it ends, as it does in an ETRecord."""
    from dspsim.formats.programs.stack_traces import StackFrame, is_generated_dequantization, source_of

    sources = {}
    by_result: dict[int, Source | None] = {}
    for position, trace in traces.items():
        frames = [StackFrame(f.string(0), f.scalar(1, "i"), f.string(2), f.string(3)) for f in trace.tables(0)]
        source, call = source_of(frames), instructions[position]
        if isinstance(call, OperatorCall) and call.args:
            if source is None and is_generated_dequantization(frames):
                source = by_result.get(call.args[0])
            by_result[call.args[-1]] = source
        if source:
            sources[position] = source
    return sources


class _Decoder:
    def __init__(self, root: Table) -> None:
        self._reader = reader = root.reader
        base = 0
        if reader.data[8:12] == EXTENDED_HEADER:
            reader.span(0, reader.scalar("Q", 16))
            base = reader.scalar("Q", 24)
        extents = [(segment.scalar(0, "Q"), segment.scalar(1, "Q")) for segment in root.tables(4)]
        if not base and any(size for _, size in extents):
            raise reader.damaged("it has segments, but no header that locates them")
        self._segments = [reader.span(base + offset if size else 0, size) for offset, size in extents]
        self._constants = self._subsegments(root.table(5)) or [buffer.blob(0) for buffer in root.tables(2)]
        self._initial_values = [self._subsegments(table) for table in root.tables(6)]

    def _item(self, items: Sequence[Any], index: int, what: str) -> Any:
        if not 0 <= index < len(items):
            raise self._reader.damaged(f"it refers to {what} {index}, of {len(items)}")
        return items[index]

    def _subsegments(self, table: Table | None) -> list[memoryview]:
        """Each runs from its offset to the end of the segment, since only a tensor knows its size."""
        offsets = table.vector(1, "Q") if table else ()
        if not table or len(offsets) < 2:  # entry 0 is a placeholder
            return []
        segment = self._item(self._segments, table.scalar(0, "I"), "segment")
        return [segment[offset:] for offset in offsets]

    def method(self, plan: Table) -> MethodSpec:
        name = plan.string(0)
        limits.VALUES.check(plan.count(2), f"method {name!r}")
        operators = [".".join(filter(None, (table.string(0), table.string(1)))) for table in plan.tables(6)]
        backends = [table.string(0) for table in plan.tables(7)]
        instructions: list[Instruction] = []
        traces: dict[int, Table] = {}
        for chain in plan.tables(5):  # chains run one after the other
            first = len(instructions)
            limits.INSTRUCTIONS.check(first + chain.count(2), f"method {name!r}")
            instructions += [self._instruction(table, operators, backends, first) for table in chain.tables(2)]
            if chain.count(3) == chain.count(2):  # otherwise nothing says which instruction a trace belongs to
                traces.update(enumerate(chain.tables(3), first))
        values = [self._value(table) for table in plan.tables(2)]
        inputs, outputs, arena_sizes = plan.vector(3, "i"), plan.vector(4, "i"), plan.vector(8, "q")
        sources = _sources(traces, instructions) if traces else {}
        return MethodSpec(name, values, inputs, outputs, instructions, arena_sizes, sources)

    def _instruction(self, table: Table, operators: list[str], backends: list[str], first: int) -> Instruction:
        tag, call = table.scalar(0, "B"), table.table(1)
        if call is None or not KERNEL_CALL <= tag <= FREE:
            raise self._reader.damaged(f"an instruction is empty or of the unknown kind {tag}")
        index = call.scalar(0, "i")
        if tag == KERNEL_CALL:
            return OperatorCall(self._item(operators, index, "operator"), call.vector(1, "i"))
        if tag == DELEGATE_CALL:
            return DelegateCall(self._item(backends, index, "delegate"))
        if tag == MOVE:
            return Move(index, call.scalar(1, "i"))
        return JumpFalse(index, first + call.scalar(1, "i")) if tag == JUMP_FALSE else Free(index)

    def _value(self, table: Table) -> Value:
        tag = table.scalar(0, "B")
        if tag == NULL:
            return None
        body = table.table(1)
        if body is None or not INT <= tag <= OPTIONAL_LIST:
            raise self._reader.damaged(f"a value is empty or of the unknown kind {tag}")
        if tag == INT:
            return int(body.scalar(0, "q"))
        if tag == TENSOR:
            return self._tensor(body)
        if tag == DOUBLE:
            return float(body.scalar(0, "d"))
        if tag == BOOL:
            return bool(body.scalar(0, "B"))
        if tag == STRING:
            return body.string(0)
        if tag == INT_LIST:
            return IntList(body.vector(0, "q"))
        if tag == DOUBLE_LIST:
            return DoubleList(body.vector(0, "d"))
        if tag == BOOL_LIST:
            return BoolList(body.vector(0, "?"))
        return TensorList(body.vector(0, "i")) if tag == TENSOR_LIST else OptionalTensorList(body.vector(0, "i"))

    def _tensor(self, table: Table) -> Value:
        code, shape, dim_order = table.scalar(0, "b"), table.vector(2, "i"), table.vector(3, "B")
        dynamism, allocation, extra = table.scalar(8, "b"), table.table(6), table.table(9)
        if fault := layout_fault(shape, dim_order):
            raise self._reader.damaged(f"a tensor's {fault}")
        if not Dynamism.STATIC <= dynamism <= Dynamism.DYNAMIC_UNBOUND:
            raise self._reader.damaged(f"a tensor has the unknown shape dynamism {dynamism}")
        dtype = COMPLEX64 if code == COMPLEX64_CODE else dtype_of_code(code)
        if dtype is None:
            return UnsupportedValue(f"a tensor of scalar type {code}")
        if table.scalar(1, "i"):
            return UnsupportedValue("a tensor with a storage offset")

        placement = None
        if allocation is not None:
            placement = Placement(
                allocation.scalar(0, "I"), allocation.scalar(1, "I") | allocation.scalar(2, "I") << 32
            )
        name, external = (extra.string(1) or None, extra.scalar(2, "b") == 1) if extra else (None, False)
        if external and name is None:
            raise self._reader.damaged("an external tensor has no name")
        tensor = TensorSpec(dtype, shape, dim_order, Dynamism(dynamism), placement, None, name, external)
        index = table.scalar(5, "I")
        if external or not index:
            return tensor
        buffers = self._constants
        if placement is not None:
            buffers = self._item(self._initial_values, extra.scalar(0, "Q") if extra else 0, "mutable data segment")
        stored = self._item(buffers, index, "data buffer")
        if len(stored) < tensor.nbytes:
            raise self._reader.damaged(f"a tensor needs {tensor.nbytes} bytes of data, and {len(stored)} are stored")
        if dtype == INT8 and len(shape) == 2 and len(stored) >= 2 * tensor.nbytes:
            tensor = tensor._replace(following=np.frombuffer(stored, np.uint8, tensor.nbytes, tensor.nbytes))
        return tensor._replace(data=np.frombuffer(stored, np.uint8, tensor.nbytes))
