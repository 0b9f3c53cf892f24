"""Decodes .bpte files: a .pte with test sets."""

from typing import Any

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.flatbuffer import BufferReader, Table
from dspsim.formats.programs.pte import is_pte, read_pte
from dspsim.program.dtypes import dtype_of_code
from dspsim.program.records import ProgramSpec, TensorSpec, TestSet
from dspsim.program.validate import layout_fault

IDENTIFIER = b"BP08"
_TENSOR, _INT, _BOOL, _DOUBLE = range(1, 5)


def read_bundle(data: bytes) -> ProgramSpec:
    if data[4:8] != IDENTIFIER:
        raise Error(ErrorCode.InvalidProgram, f"the .bpte file's format is {data[4:8]!r}; dspsim reads {IDENTIFIER!r}")
    root = BufferReader(data, "the .bpte file").root()
    program = root.blob(2)
    if not is_pte(program):
        raise root.reader.damaged("it holds no program")
    test_sets = [
        TestSet(suite.string(0), [*map(_value, case.tables(0))], [*map(_value, case.tables(1))])
        for suite in root.tables(1)
        for case in suite.tables(1)
    ]
    return read_pte(program)._replace(test_sets=test_sets)


def _value(table: Table) -> Any:
    tag, body = table.scalar(0, "B"), table.table(1)
    if body is None or not _TENSOR <= tag <= _DOUBLE:
        raise table.reader.damaged(f"a test value is empty or of the unknown kind {tag}")
    if tag != _TENSOR:
        code, kind = {_INT: ("q", int), _BOOL: ("B", bool), _DOUBLE: ("d", float)}[tag]
        return kind(body.scalar(0, code))
    dtype, shape, data = dtype_of_code(body.scalar(0, "b")), body.vector(1, "i"), body.blob(2)
    dim_order = body.vector(3, "B") or tuple(range(len(shape)))
    if fault := layout_fault(shape, dim_order):
        raise table.reader.damaged(f"a test tensor's {fault}")
    if dtype is None:  # its method does not load either, and the others stay usable
        return None
    spec = TensorSpec(dtype, shape, dim_order)
    if len(data) < spec.nbytes:
        raise table.reader.damaged(f"a test tensor needs {spec.nbytes} bytes, and {len(data)} are stored")
    return spec.logical(np.frombuffer(data, np.uint8, spec.nbytes))
