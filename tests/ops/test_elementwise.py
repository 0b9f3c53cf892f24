"""What recordings cannot show of the elementwise and primitive operators: natural types, messages and oddities."""

import numpy as np
import pytest

import dspsim
from dspsim.kernels.operand import Storage
from dspsim.program.records import Dynamism, TensorSpec
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from support.bits import assert_same_bits


def ones(dtype, *shape):
    return np.ones(shape or (2,), dtype)


@pytest.mark.parametrize(
    ("operator", "arguments", "dtype"),
    [
        ("add.out", [ones("uint8"), ones("int8")], "int16"),
        ("add.out", [ones("int64"), ones("float16")], "float16"),
        ("add.out", [ones("float32"), np.array(1.0)], "float64"),
        ("add.Scalar_out", [ones("int8"), 1], "int8"),
        ("add.Scalar_out", [ones("bool"), 1], "int64"),
        ("add.Scalar_out", [ones("int64"), 1.0], "float32"),
        ("div.out", [ones("int32"), ones("int32")], "float32"),
        ("div.out_mode", [ones("int32"), ones("int8"), "floor"], "int32"),
        ("pow.Scalar_out", [2, ones("int16")], "int16"),
        ("exp.out", [ones("bool")], "float32"),
        ("lt.Scalar_out", [ones("float64"), 1], "bool"),
        ("clamp.out", [ones("int8"), None, 0.5], "float32"),
        ("full.out", [[2], True], "bool"),
        ("full.out", [[2], 1], "int64"),
        ("full.out", [[2], 1.0], "float32"),
        ("arange.out", [2], "int64"),
        ("arange.start_out", [0, 1, 0.5], "float32"),
    ],
)
def test_an_output_that_is_left_out_gets_the_promoted_type(operator, arguments, dtype):
    result = dspsim.call(f"aten::{operator}", *arguments)
    assert (result.dtype, result.shape) == (dtype, (2,))


@pytest.mark.parametrize(
    ("operator", "arguments", "message"),
    [
        ("aten::add.out", [ones("f4", 2, 3), ones("f4", 2)], r"do not broadcast: self \[2, 3\] and other \[2\]"),
        ("aten::add.out", [ones("i1"), ones("i1"), 0.5], "alpha must be an integer for int8 operands, found 0.5"),
        ("aten::add.out", [ones("i1"), ones("i1"), 128], "alpha must fit in int8, found 128"),
        ("aten::add.out", [ones("u2"), ones("u2")], "self must be uint8 or .*, found uint16"),
        ("aten::mul.Scalar_out", [ones("f4"), 2**63], "int64|64 bits"),
        ("aten::div.out_mode", [ones("f4"), ones("f4"), "round"], "rounding_mode must be .*, found 'round'"),
        ("aten::remainder.Scalar_out", [ones("i4"), 0], "other must not be 0"),
        ("aten::remainder.Scalar_out", [ones("u1"), 256], "divided by zero"),
        ("aten::floor_divide.out", [np.int32([-(2**31)]), np.int32([-1])], "the lowest one by -1"),
        ("aten::clamp.out", [ones("f4")], "min and max must not both be None"),
        ("aten::glu.out", [ones("f4", 3)], "must have an even size"),
        ("aten::full.out", [[-1], 0], "size"),
        ("aten::arange.start_out", [0, 1, 0], "a step of 0 does not lead from 0 to 1"),
        ("aten::arange.out", [float("inf")], "too many steps"),
        ("aten::native_dropout.out", [ones("f4"), 0.5, True], "random"),
        ("cadence::where_Scalar.out", [ones("f4"), 1.0, 2.0], "condition must be bool or uint8, found float32"),
        ("aten::sym_size.int", [ones("f4"), 1], "dim must be a dimension of"),
        ("executorch_prim::mod.Scalar", [1, 0], "1 cannot be divided by 0"),
        ("executorch_prim::floordiv.Scalar", [-(2**63), -1], "cannot be divided by -1"),
        ("executorch_prim::et_view.default", [ones("f4", 6), [4, -1]], "does not fit the 6 elements"),
        ("executorch_prim::et_copy_index.tensor", [ones("i1", 1, 2), ones("i4"), 0], "do not fit in"),
    ],
)
def test_a_refusal_names_its_cause(operator, arguments, message):
    with pytest.raises(dspsim.Error, match=message):
        dspsim.call(operator, *arguments)


@pytest.mark.parametrize("operator", ["aten::empty.out", "dim_order_ops::_empty_dim_order.out"])
def test_empty_resizes_and_writes_nothing(operator):
    out = dspsim.Tensor(np.arange(6, dtype=np.int8).reshape(2, 3), dynamism="bounded")
    assert_same_bits(dspsim.call(operator, [2, 2], out=out), np.int8([[0, 1], [2, 3]]))


def tensor(shape=(1, 3, 2, 2), dtype="float32", dim_order=(0, 1, 2, 3), dynamism=Dynamism.STATIC):
    return Tensor(TensorSpec(np.dtype(dtype), shape, dim_order, dynamism), Storage.allocated(96))


def channels_last(shape=(1, 3, 2, 2)):
    return tensor(shape, dim_order=(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("target", "tensors", "rules"),
    [
        ("generic", [channels_last(), channels_last((1, 3, 1, 1)), channels_last()], ["dim-order-ignored"]),
        ("generic", [channels_last(), channels_last(), channels_last()], []),
        ("generic", [tensor(), tensor((1, 3, 1, 1)), tensor()], []),
        ("generic", [tensor(dtype="int32"), tensor(), tensor()], []),
        ("reference", [tensor(), tensor(), tensor()], []),
        ("reference", [tensor(), channels_last(), tensor()], ["dim-order-ignored"]),
        ("reference", [tensor(dtype="int32"), tensor(), tensor()], ["needs-portable-kernel"]),
        (
            "reference",
            [tensor(), tensor(), tensor((2, 3, 2, 2), dynamism=Dynamism.DYNAMIC_BOUND)],
            ["needs-portable-kernel"],
        ),
    ],
)
def test_an_add_that_goes_wrong_upstream_is_an_oddity(target, tensors, rules):
    operator = operators_for(TARGETS[target])["aten::add.out"]
    context = KernelRuntimeContext(TARGETS[target], operator.label)
    operator.prepare(context, dict(zip(["self", "other", "out"], tensors, strict=True)))
    assert [oddity.rule for oddity in context.oddities] == rules
