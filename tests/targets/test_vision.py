"""Vision's rounding, labels and rules. test_dsp_recordings.py holds it to upstream's code."""

import numpy as np
import pytest

import dspsim
from dspsim.targets.vision import RULES
from support import target_calls as calls
from support.bits import assert_same_bits
from support.rule_edges import Edge, aten, each, edge, names_of, ones, rules_met
from support.target_calls import S8, S16, S32, U8, conv, linear, matmul, relu

SOFTMAX = aten("_softmax.out", self=ones(4, 4), dim=-1, half_to_float=False)


def by_channel(example):
    return example.changed(out_multiplier=np.full(70, 2**30, S32), out_shift=np.full(70, -3, S32))


def as_int16(example):
    return example.changed(X=example.arguments["X"].astype(S16))


def with_full_rank(example):
    """With the depthwise weights as [output channels, ..., 1]."""
    return example.changed(weight=np.moveaxis(example.arguments["weight"], -1, 0)[..., None])


TENSOR_LINEAR, DEPTHWISE = linear(form="tensor"), conv("conv2d_nhwc", groups=4)
TENSOR_CONV = conv("conv2d_nchw.out")
EDGES = [
    Edge("vision-int16-aborts", linear(S16, form="tensor"), TENSOR_LINEAR),
    Edge("vision-int16-aborts", matmul(S16), matmul()),
    Edge("vision-int16-aborts", as_int16(relu(form="quantized_relu.out")), relu(form="quantized_relu.out")),
    *(Edge("vision-int16-unwritten", linear(S16, kind), linear(S8, kind)) for kind in ("linear", "fully_connected")),
    Edge("vision-int16-unwritten", conv("conv2d_nchw", S16), conv("conv2d_nchw")),
    Edge("vision-int16-unwritten", as_int16(relu()), relu()),
    Edge("vision-per-channel-linear", by_channel(TENSOR_LINEAR), by_channel(linear(S8, "fully_connected", "tensor"))),
    Edge("vision-per-channel-unknown", by_channel(TENSOR_LINEAR), TENSOR_LINEAR, "1.6"),
    Edge("vision-per-channel-unknown", TENSOR_CONV.changed(bias_scale=ones(8)), TENSOR_CONV, "1.6"),
    Edge("vision-depthwise-weights", DEPTHWISE, with_full_rank(DEPTHWISE)),
    edge("vision-add-types", aten("add.out", self=ones(2), other=ones(2, dtype=S32)), other=ones(2)),
    edge(
        "vision-embedding-indices",
        aten("embedding.out", weight=ones(2, 3), indices=ones(2, dtype=S32)),
        indices=ones(2, dtype=np.int64),
    ),
    edge("vision-full-type", aten("full.out", size=[2], fill_value=1, out=ones(2, dtype=np.float16)), out=ones(2)),
    edge("vision-softmax-rank", SOFTMAX.changed(self=ones()), self=ones(1)),
]


@each(EDGES)
def test_a_rule_holds_just_inside_its_condition_and_not_just_outside(case):
    case.check("vision")


def test_every_rule_has_an_edge():
    """test_dynamic_shapes.py has the other two."""
    others = {"vision-add-not-resized", "vision-dynamic-output"}
    assert {case.rule for case in EDGES} | others == names_of(RULES.defects + RULES.oddities)


@pytest.mark.parametrize(
    "example",
    [
        *(conv(name, dtype) for name in ("conv2d_nchw", "conv2d_nhwc.out") for dtype in (S8, U8)),
        conv("conv2d_nchw", U8, weight_zero_point=128, out_scale=4.0),  # the generic kernel aborts on it
        calls.quantize(U8),
    ],
    ids=str,
)
def test_its_own_loops_add_the_zero_point_and_then_round_ties_away(example):
    assert_same_bits(example.call("vision"), example.expected("local"))
    assert example.prepared("vision").label == "modelled"


@pytest.mark.parametrize("example", [linear(form="typed"), conv("conv1d_ncl"), calls.add(typed=False)], ids=str)
def test_an_operator_that_it_lacks_runs_on_the_generic_kernel(example):
    assert_same_bits(example.call("vision"), example.expected("generic"))
    assert rules_met(example, "vision") == []


def test_softmax_is_approximate_and_takes_two_blocks_unless_it_is_over_the_last_dimension():
    assert SOFTMAX.prepared("vision").label == "approximate"
    last, first = (dspsim.fit(SOFTMAX.changed(dim=dim).program()[0], target="vision") for dim in (1, 0))
    assert first.ram_bytes - last.ram_bytes == 2 * 64


def test_it_begins_with_1_1():
    with pytest.raises(dspsim.Error, match=r"vision is modelled only at ExecuTorch 1\.1, "):
        SOFTMAX.call("vision@1.0")
