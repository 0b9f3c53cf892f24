"""Sequences are read and written with the operator table that they are given."""

import numpy as np
import pytest

import dspsim
from dspsim.kernels.movement.copies import Copy
from dspsim.ops.registry import op, operators_of
from dspsim.ops.table import OperatorTable
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.sequence.reading import build_program
from dspsim.sequence.writing import sequence_document
from support.sequences import document

CALL = {"op": "acme::turn_nop.out", "input": "x", "out": "y"}


@op(CALL["op"])
def turn(ctx: KernelRuntimeContext, input: Tensor, *, out: Tensor) -> None:
    ctx.resize(out, input.shape[::-1], input.dtype)
    ctx.emit(Copy(), [input.view.permute([1, 0])], [out.view])


def test_an_added_operator_is_inferred_planned_and_written_by_name():
    """Its name looks like that of a _nop operator, whose result would need an offset."""
    table, written = OperatorTable(operators_of(turn)), document([CALL], {"x": "int8[2, 3]"})
    program = build_program(written, operators=table)
    [method] = program.methods
    result = method.values[method.outputs[0]]
    assert (result.dtype, result.shape, result.placement) == (np.int8, (3, 2), (1, 16))
    assert sequence_document(program, "", table)[0]["instructions"] == [CALL | {"input": "v0", "out": "v1"}]
    assert "args" in sequence_document(program, "")[0]["instructions"][0]
    with pytest.raises(dspsim.Error, match="unknown operator"):
        build_program(written)
