"""The rules for HiFi's own ATen kernels, each just inside and just outside its condition."""

import ml_dtypes
import numpy as np
import pytest

import dspsim
from dspsim.targets.hifi.aten import ATEN_DEFECTS, ATEN_ODDITIES
from support.bits import assert_same_bits
from support.rule_edges import Edge, aten, each, edge, names_of, ones, rules_met

F16, F32, F64, BF16, S8, S32, S64 = np.float16, np.float32, np.float64, ml_dtypes.bfloat16, np.int8, np.int32, np.int64
FLOATS, INTEGERS, BOOLS = ones(2, 3), ones(2, 3, dtype=S32), ones(2, 3, dtype=bool)
BMM = aten("bmm.out", self=ones(2, 3, 7), mat2=ones(2, 7, 5))
PERMUTE = aten("permute_copy.out", self=ones(2, 3, dtype=S8), dims=[-1, 0])


def cat(count, dtype=F32):
    return aten("cat.out", tensors=[ones(2, dtype=dtype) for _ in range(count)])


def full(size, dtype=S64, value=7):
    return aten("full.out", size=[size], fill_value=value, out=ones(size, dtype=dtype))


def pair(name, first=FLOATS, second=FLOATS, **more):
    return aten(name, self=first, **{"exponent" if name == "pow.Tensor_Tensor_out" else "other": second}, **more)


EDGES = [
    *(Edge("hifi-cat-count", cat(17, dtype), cat(16, dtype)) for dtype in (F32, S32)),
    Edge("hifi-cat-count", cat(17), cat(17, S8)),
    edge("hifi-cat-count", cat(17), tensors=[ones(0), *cat(16).arguments["tensors"]]),
    edge(
        "hifi-cat-types",
        aten("cat.out", tensors=[ones(2), ones(1, dtype=S8)], out=ones(3)),
        tensors=[ones(3), ones(0, dtype=S8)],
    ),
    *(Edge("hifi-full-int64", full(2), other) for other in (full(2, S32), full(2, value=7.0), full(0))),
    Edge("hifi-full-upper-half", full(1), full(1, S32)),
    edge("hifi-mean-of-all", aten("mean.out", self=FLOATS, dim=None), dim=[0, 1]),
    edge("hifi-mean-of-all", aten("mean.out", self=ones(1, 1, 2, 3), dim=None), self=ones(1, 1, 1, 2, 3)),
    edge("hifi-mean-of-all", aten("mean.out", self=FLOATS, dim=None), self=FLOATS.astype(F64)),
    edge("hifi-mean-no-axes", aten("mean.out", self=FLOATS, dim=[]), dim=[0]),
    *(
        edge("hifi-fmod-types", pair("fmod.Tensor_out", INTEGERS, INTEGERS), other=other)
        for other in (FLOATS, ones(dtype=S32), ones(2, 1, 1, 1, 1, dtype=S32))
    ),
    *(
        edge("hifi-unequal-ranks", pair(f"bitwise_{name}.Tensor_out", BOOLS, BOOLS[0]), other=BOOLS[:1])
        for name in ("and", "or", "xor")
    ),
    edge("hifi-unequal-ranks", pair("bitwise_and.Tensor_out", BOOLS, BOOLS[0]), self=INTEGERS),
    *(
        edge("hifi-unequal-ranks", pair(name, FLOATS[0]), self=FLOATS[:1])
        for name in ("pow.Tensor_Tensor_out", "atan2.out")
    ),
    *(
        edge("hifi-read-as-float", pair(name, INTEGERS), self=FLOATS)
        for name in ("add.out", "sub.out", "pow.Tensor_Tensor_out", "atan2.out")
    ),
    edge("hifi-read-as-float", pair("add.out", INTEGERS), alpha=2),
    edge("hifi-read-as-float", pair("add.out", INTEGERS, ones(2, 1, 1, 1)), other=ones(2, 1, 1, 1, 1)),
    edge("hifi-read-as-float", aten("rsqrt.out", self=INTEGERS), self=FLOATS),
    edge("hifi-read-as-float", aten("mean.out", self=INTEGERS, dim=[0], dtype=F32), self=FLOATS),
    *(
        edge("hifi-output-type", pair(f"{name}.out", out=FLOATS.astype(F64)), out=ones(2, 3))
        for name in ("mul", "div", "maximum")
    ),
    edge("hifi-output-type", pair("add.out", ones(), out=FLOATS.astype(F64)), self=ones(1)),
    edge("hifi-output-type", pair("lt.Tensor_out", out=ones(2, 3)), out=BOOLS.copy()),
    Edge("hifi-unhandled-type", full(2, F16), full(2, F32)),
    Edge("hifi-unhandled-type", *(pair("mul.out", FLOATS.astype(each), FLOATS.astype(each)) for each in (BF16, F16))),
    edge("hifi-unhandled-type", aten("sigmoid.out", self=BOOLS), self=INTEGERS),
    *(
        edge("hifi-unhandled-type", pair(name, FLOATS.astype(BF16)), self=FLOATS.astype(F16))
        for name in ("maximum.out", "minimum.out")
    ),
    edge("hifi-unhandled-type", aten("mean.out", self=FLOATS.astype(BF16), dim=[0], dtype=F64), self=FLOATS),
    edge(
        "hifi-unhandled-type",
        aten("split_with_sizes_copy.out", self=ones(2, dtype=F16), split_sizes=[2], out=[ones(2)]),
        self=ones(2, dtype=S8),
    ),
    *(
        edge("hifi-div-in-float", pair("div.out_mode", INTEGERS, ones(3, dtype=S8), rounding_mode="floor"), self=other)
        for other in (FLOATS, INTEGERS.astype(np.int16))
    ),
    edge("hifi-softmax-rank", aten("_softmax.out", self=ones(), dim=0, half_to_float=False), self=ones(1)),
    edge("hifi-bmm-scratch", BMM, self=ones(2, 3, 6), mat2=ones(2, 6, 5)),
    edge("hifi-bmm-scratch", BMM, self=ones(2, 3, 7, dtype=S32), mat2=ones(2, 7, 5, dtype=S32)),
    edge("hifi-sub-alpha", pair("sub.out", ones(), alpha=2), self=ones(1)),
    edge("hifi-sub-alpha", pair("sub.out", ones(), alpha=2), alpha=1),
    edge("hifi-div-floors", pair("div.out_mode", rounding_mode=None), rounding_mode="trunc"),
    edge("hifi-permute-negative", PERMUTE, dims=[1, 0]),
    edge("hifi-permute-negative", PERMUTE, self=FLOATS),
    edge("hifi-permute-negative", PERMUTE.changed(self=FLOATS), release="1.2", self=INTEGERS),
    edge("hifi-permute-aborts", PERMUTE, release="1.0", dims=[1, 0]),
    edge("hifi-permute-aborts", PERMUTE.changed(self=FLOATS), release="1.1", self=INTEGERS),
    edge("hifi-permute-aborts", PERMUTE.changed(self=ones(*[2] * 6), dims=[-1, *range(5)]), "1.1", dims=[*range(6)]),
]


@each(EDGES)
def test_a_rule_holds_just_inside_its_condition_and_not_just_outside(case):
    case.check("hifi4")
    assert rules_met(case.inside, "generic") == []


def test_every_rule_has_an_edge():
    """test_dynamic_shapes.py has the other two."""
    others = {"hifi-not-resized", "hifi-dynamic-output"}
    assert {case.rule for case in EDGES} | others == names_of(ATEN_DEFECTS + ATEN_ODDITIES)


def test_odd_results_are_computed():
    values = F32([7, -7, 1])
    assert_same_bits(pair("sub.out", np.array(1, F32), values, alpha=3).call("hifi4"), F32([-6, 8, 0]))
    assert_same_bits(pair("div.out_mode", values, F32([2]), rounding_mode=None).call("hifi4"), F32([3, -4, 0]))


def test_a_division_of_wide_integers_is_not_claimed_to_be_exact():
    examples = [pair("div.out_mode", *[ones(2, dtype=dtype)] * 2, rounding_mode="trunc") for dtype in (S64, S8)]
    assert [example.prepared("hifi4").label for example in examples] == ["approximate", "modelled"]


def test_a_call_that_may_be_right_on_a_board_still_runs():
    assert_same_bits(BMM.call("hifi4"), np.full((2, 3, 5), 7, F32))
    assert_same_bits(full(1).call("hifi4"), S64([7]))
    assert_same_bits(PERMUTE.call("hifi4"), ones(3, 2, dtype=S8))


def test_bmm_is_an_error_in_check_and_fit_leaves_room_for_its_overrun():
    program, _ = aten("bmm.out", self=ones(1, 1, 64), mat2=ones(1, 64, 4)).program()
    found = dspsim.check(program, target="hifi4").findings
    assert [(item.severity, item.rule) for item in found] == [("error", "hifi-bmm-scratch")]
    spare = dspsim.fit(program, target="hifi4").ram_bytes - dspsim.fit(program).ram_bytes
    assert spare == 4 * 4 + 64 * 4 * 4


def test_an_allowed_defect_gives_the_generic_kernels_result():
    program, inputs = aten("mean.out", self=F32([1, 2, 6]), dim=None).program()
    with pytest.raises(dspsim.Error, match=r"instruction 0 .*list every dimension.*--allow hifi-mean-of-all"):
        program.load_method(target="hifi4").execute(inputs)
    assert program.load_method(target="hifi4", allow="hifi-mean-of-all").execute(inputs)[0] == 3


@pytest.mark.parametrize("target", ["hifi4@1.0", "fusion-g3@1.0"])
def test_the_narrow_add_of_an_early_host_build_is_not_the_dsps(target):
    example = pair("add.out", INTEGERS, INTEGERS)
    assert (rules_met(example, "generic@1.0"), rules_met(example, target)) == (["needs-portable-kernel"], [])
