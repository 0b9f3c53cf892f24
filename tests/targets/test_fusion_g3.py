"""Fusion G3's quantize, labels and rules. No recording exists, so all of this follows upstream's source."""

import ml_dtypes
import numpy as np
import pytest

import dspsim
from dspsim.targets.fusion_g3 import RULES
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from support.bits import assert_same_bits
from support.rule_edges import aten, each, edge, names_of, ones, rules_met
from support.small_programs import floats, program_of
from support.target_calls import Example, linear

F32 = np.float32
RANK_5, RANK_6 = ones(1, 1, 1, 1, 2), ones(1, 1, 1, 1, 1, 2)


def conversion(direction, values, dtype=np.int8, scale=0.5, zero_point=3, limits=(-128, 127)):
    arguments = {"input": values, "scale": scale, "zero_point": zero_point, "dtype": dtype}
    return Example(f"cadence::{direction}_per_tensor.out", arguments | {"quant_min": limits[0], "quant_max": limits[1]})


def cat_of(*dtypes):
    return aten("cat.out", tensors=[ones(2, dtype=dtype) for dtype in dtypes])


DEQUANTIZE = conversion("dequantize", RANK_6.astype(np.int8))
BRAIN_FLOATS, HALVES = ones(2, dtype=ml_dtypes.bfloat16), ones(2, dtype=np.float16)
LAYER_NORM = aten("native_layer_norm.out", input=HALVES, normalized_shape=[2], weight=None, bias=None, eps=1e-5)
EDGES = [
    *(
        edge("fusion-g3-rank", aten(name, self=ones(2), other=RANK_6), other=RANK_5)
        for name in ("add.out", "mul.out", "div.out", "lt.Tensor_out")
    ),
    edge("fusion-g3-rank", aten("transpose_copy.int_out", self=RANK_6, dim0=0, dim1=1), self=RANK_5),
    edge("fusion-g3-rank", conversion("quantize", RANK_6), input=RANK_5),
    edge("fusion-g3-rank", DEQUANTIZE, release="1.3", input=RANK_5.astype(np.int8)),
    edge("fusion-g3-permute-negative", aten("permute_copy.out", self=ones(2, 3), dims=[-1, 0]), dims=[1, 0]),
    edge("fusion-g3-unhandled-type", aten("sigmoid.out", self=ones(2, dtype=bool)), self=BRAIN_FLOATS),
    edge("fusion-g3-unhandled-type", aten("clamp.out", self=BRAIN_FLOATS, min=0), self=HALVES),
    edge("fusion-g3-unhandled-type", aten("cat.out", tensors=[ones(2), BRAIN_FLOATS]), tensors=[ones(2), HALVES]),
    edge("fusion-g3-unhandled-type", aten("_softmax.out", self=BRAIN_FLOATS, dim=0, half_to_float=False), self=HALVES),
    edge("fusion-g3-unhandled-type", LAYER_NORM, input=ones(2, dtype=np.float64)),
    edge("fusion-g3-mean-no-axes", aten("mean.out", self=RANK_5, dim=None), self=RANK_6),
    edge("fusion-g3-mean-no-axes", aten("mean.out", self=RANK_5, dim=[]), dim=[0]),
    edge("fusion-g3-cat-ranks", aten("cat.out", tensors=[ones(0), ones(1, 2)]), tensors=[ones(0, 2), ones(1, 2)]),
    edge("fusion-g3-cat-types", cat_of(F32, np.int8), "1.2", tensors=cat_of(np.int32, np.int8).arguments["tensors"]),
    edge("fusion-g3-cat-types", cat_of(F32, np.int32), "1.0", tensors=[ones(2), ones(0, dtype=np.int8)]),
]


@each(EDGES)
def test_a_rule_holds_just_inside_its_condition_and_not_just_outside(case):
    case.check("fusion-g3")


def test_every_rule_has_an_edge():
    """test_dynamic_shapes.py has the other two."""
    others = {"fusion-g3-not-resized", "fusion-g3-dynamic-output"}
    assert {case.rule for case in EDGES} | others == names_of(RULES.defects + RULES.oddities)


@pytest.mark.parametrize(("release", "dtypes"), [("1.3", (F32, np.int32)), ("1.0", (np.float64, np.int64))])
def test_cat_converts_between_types_of_one_size_where_the_portable_kernel_copies_the_bytes(release, dtypes):
    assert_same_bits(cat_of(*dtypes).call(f"fusion-g3@{release}"), ones(4, dtype=dtypes[0]))
    assert cat_of(*dtypes).call(f"generic@{release}")[-1] != 1


def test_dequantize_takes_any_rank_from_1_4():
    assert rules_met(DEQUANTIZE, "fusion-g3") == []


@pytest.mark.parametrize(
    ("dtype", "limits"),
    [(np.int8, (-128, 127)), (np.int8, (-100, 90)), (np.uint8, (2, 200)), (np.uint16, (0, 40000)), (np.int32, (-9, 9))],
)
@pytest.mark.parametrize("scale", [0.5, 0.13])
def test_quantize_inverts_the_narrowed_scale_and_honours_its_limits(dtype, limits, scale):
    values = F32(np.append(np.arange(-300, 300) + 0.5, 50000) * scale)
    expected = np.clip(np.rint(values * (F32(1) / F32(scale))) + 3, *limits).astype(dtype)
    example = conversion("quantize", values, dtype, scale, limits=limits)
    program, inputs = example.changed(dtype=np.dtype(dtype).name).program()
    assert_same_bits(example.call("fusion-g3"), expected)
    assert_same_bits(program.load_method(target="fusion-g3").execute(inputs)[0], expected)
    assert np.array_equal(example.call("generic"), expected) == (scale == 0.5 and limits == (-128, 127))


@pytest.mark.parametrize(
    ("name", "bound"), [("clamp.out", 1), ("clamp.Tensor_out", ones(1)), ("clamp.Tensor_out", ones())]
)
def test_a_float32_clamp_with_one_bound_makes_infinity_finite(name, bound):
    values, largest = F32([-np.inf, 0, 2, np.inf]), np.finfo(F32).max
    assert_same_bits(aten(name, self=values, min=bound).call("fusion-g3"), F32([1, 1, 2, largest]))
    assert_same_bits(aten(name, self=values, max=bound).call("fusion-g3"), F32([-largest, 0, 1, 1]))
    assert aten(name, self=values.astype(np.float64), min=bound).call("fusion-g3")[-1] == np.inf


def test_quantized_layers_are_not_in_the_stock_build_and_stay_generic():
    example, table = linear(), operators_for(TARGETS["fusion-g3"])
    assert_same_bits(example.call("fusion-g3"), example.expected("generic"))
    assert not table[example.operator].registered
    names = ("_softmax.out", "sqrt.out", "bmm.out", "mul.out")
    assert [table[f"aten::{name}"].label for name in names] == ["approximate"] * 3 + ["modelled"]


def test_layer_norm_takes_a_temporary_row_for_an_absent_weight_and_bias():
    arguments = {"input": "x", "normalized_shape": [8], "weight": None, "bias": None, "eps": 1e-5}
    instruction = {"op": "aten::native_layer_norm.out", **arguments, "out0": "y", "out1": "mean", "out2": "rstd"}
    program = program_of(instruction, inputs={"x": floats(2, 8)})
    assert dspsim.fit(program, target="fusion-g3").ram_bytes - dspsim.fit(program).ram_bytes == 2 * 32
