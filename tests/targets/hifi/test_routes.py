"""Each route of the HiFi table against the slow models."""

from typing import NamedTuple

import numpy as np
import pytest

from dspsim.ops.table import BUILT_IN
from dspsim.targets.hifi import RULES
from dspsim.targets.operators import operators_for
from dspsim.targets.rules import Invocation
from dspsim.targets.target import TARGETS
from support import target_calls as calls
from support.bits import assert_same_bits
from support.target_calls import S8, S16, S32, U8, U16, Example, conv
from support.target_models import F

LIBRARY, LOOP, GENERIC = "the integer library", "HiFi's float loop", "the generic kernel"
OWN, VENDOR = "HiFi's own kernel", "a vendor's float kernel"
BYTES = (S8, U8)


class Expectation(NamedTuple):
    example: Example
    runs: str
    rounding: str
    differs: bool  # from generic
    label: str = "modelled"

    def __str__(self):
        return f"{self.example}-{self.rounding}"


def library(example, rounding, differs=True):
    return Expectation(example, LIBRARY, rounding, differs)


def local(example):
    return Expectation(example, LOOP, "local", True, "approximate")


def generic(example):
    return Expectation(example, GENERIC, "generic", False)


def plain(operator, arguments, result, runs, label):
    return Expectation(Example(f"aten::{operator}", arguments, lambda _: result), runs, "", False, label)


REALS, WHOLE = np.arange(4, dtype=F).reshape(2, 2), np.arange(4, dtype=S32).reshape(2, 2)
FORMS = ("per_tensor", "typed", "tensor")
EXPECTATIONS = [
    *(library(calls.linear(dtype, form=form), "double") for dtype in BYTES for form in FORMS),
    *(library(calls.linear(dtype, "fully_connected", form, rows=1), "double") for dtype in BYTES for form in FORMS),
    library(calls.linear(multiplier=1_518_500_250, shift=-2), "double"),
    library(calls.linear(multiplier=2**25, shift=2), "double"),
    *(generic(calls.linear(S16, form=form)) for form in ("per_tensor", "tensor")),
    *(library(calls.matmul(dtype, typed), "double") for dtype in BYTES for typed in (False, True)),
    library(calls.matmul(sizes=(8, 8, 8), transposed=False), "double"),
    generic(calls.matmul(S16)),
    generic(calls.matmul(S16, transposed=False)),
    # Convolution in two dimensions.
    *(generic(conv(f"conv2d_{layout}", S16, dilation=step)) for layout in ("nchw", "nhwc") for step in (1, 2)),
    *(library(conv(name, groups=g), "conv") for name in ("conv2d_nchw", "conv2d_nhwc") for g in (1, 4)),
    *(library(conv(name, stride=2), "conv") for name in ("conv2d_nchw.out", "conv2d_nhwc.out")),
    *(library(conv("conv2d_nchw", U8, groups), "conv") for groups in (1, 4)),
    library(conv("conv2d_nchw", U8, 4, out_zero_point=256), "conv"),
    library(conv("conv2d_nchw", bias_scale=0.0123, out_scale=0.77), "conv", differs=False),
    generic(conv("conv2d_nhwc", U8)),
    generic(conv("conv2d_nhwc", groups=2)),
    generic(
        conv("conv2d_depthwise_nhwc.out", groups=4).changed(
            weight_zero_point=0, bias_scale=2.0**-7, out_multiplier=0, out_shift=0
        )
    ),
    *(local(conv(f"conv2d_{at}", d, g, dilation=2)) for at in ("nchw", "nhwc") for d, g in ((S8, 1), (U8, 2), (S8, 4))),
    *(local(conv(f"conv2d_{layout}_dilated%", d, dilation=2)) for layout in ("nchw", "nhwc") for d in BYTES),
    library(conv("conv2d_nchw%"), "conv"),
    *(library(conv(f"conv2d_{at}_depthwise%", groups=4, outputs=n), "conv") for at in ("nchw", "nhwc") for n in (4, 8)),
    # In one.
    *(
        library(conv("conv1d_ncl", dtype, groups, length=30), "conv")
        for dtype, groups in ((S8, 1), (S8, 2), (S8, 4), (U8, 1))
    ),
    library(conv("conv1d_nlc", padding=0, length=30), "conv"),
    library(conv("conv1d_nlc", U8), "conv"),
    library(conv("conv1d_nlc%"), "conv")._replace(label="approximate"),
    library(conv("depthwise_conv1d_nlc", groups=4, stride=2, length=30), "conv"),
    *(generic(conv(f"conv1d_{at}", **{how: 2})) for at in ("ncl", "nlc") for how in ("stride", "dilation")),
    generic(conv("conv1d_ncl", U8, groups=2)),
    generic(conv("conv1d_nlc", groups=2)),
    generic(conv("depthwise_conv1d_nlc", groups=4, dilation=2)),
    generic(conv("depthwise_conv1d_ncl", groups=4)),
    # The rest.
    *(
        library(calls.relu(dtype, form), "double_negated")
        for dtype in BYTES
        for form in ("per_tensor", "typed", "quantized_relu.out", "quantized_relu_per_tensor.out")
    ),
    library(calls.relu(shift=-1), "double_negated"),
    library(
        calls.relu(U8, multiplier=3 << 28, shift=2).changed(X_zero_point=-56, out_zero_point=256), "double_negated"
    ),
    *(library(calls.quantize(S8, typed, scale), "int8 quantize") for typed in (False, True) for scale in (0.3, 0.11)),
    *(local(calls.quantize(dtype)) for dtype in (U8, S16, U16, S32)),
    *(local(calls.quantize(dtype, typed=True)) for dtype in (U8, S16, S32)),
    *(library(calls.dequantize(S8, typed), "generic", differs=False) for typed in (False, True)),
    *(Expectation(calls.dequantize(dtype), LOOP, "pairs", dtype == S32) for dtype in (U8, S16, U16, S32)),
    *(Expectation(calls.dequantize(dtype, typed=True), LOOP, "pairs", False) for dtype in (U8, S16, U16)),
    *(local(calls.add(dtype)) for dtype in BYTES),
    generic(calls.add(typed=False)),
    *(local(calls.layer_norm(dtype)) for dtype in BYTES),
    *(library(calls.max_pool(dtype), "", differs=False) for dtype in BYTES),
    generic(calls.max_pool(layout="nchw", dilation=2, seen_dilation=2)),
    plain("mm.out", {"self": REALS, "mat2": REALS}, REALS @ REALS, VENDOR, "approximate"),
    plain("mm.out", {"self": WHOLE, "mat2": WHOLE}, WHOLE @ WHOLE, OWN, "modelled"),
    plain("add.out", {"self": REALS, "other": REALS}, 2 * REALS, OWN, "modelled"),
    plain("add.out", {"self": REALS, "other": REALS, "alpha": 3}, 4 * REALS, OWN, "approximate"),
    plain("sub.out", {"self": np.array(9, np.float32), "other": REALS}, 9 - REALS, OWN, "modelled"),
    plain(
        "div.out_mode", {"self": 2 * REALS, "other": np.float32([2]), "rounding_mode": None}, REALS, OWN, "approximate"
    ),
    plain(
        "_softmax.out",
        {"self": np.ones((4, 2), np.float32), "dim": 0, "half_to_float": False},
        np.full((4, 2), 0.25, np.float32),
        LOOP,
        "approximate",
    ),
    plain("add.Scalar_out", {"self": REALS, "other": 1}, REALS + 1, GENERIC, "modelled"),
    plain("add.Scalar_out", {"self": REALS, "other": 1, "alpha": 3}, REALS + 3, GENERIC, "approximate"),
    plain("addmm.out", dict.fromkeys(("self", "mat1", "mat2"), REALS), REALS @ REALS + REALS, GENERIC, "approximate"),
    plain("addmm.out", dict.fromkeys(("self", "mat1", "mat2"), WHOLE), WHOLE @ WHOLE + WHOLE, GENERIC, "modelled"),
]


@pytest.mark.parametrize("expectation", EXPECTATIONS, ids=str)
def test_a_route_equals_its_model(expectation, isa):
    example, _, rounding, differs, _ = expectation
    expected = example.expected(rounding)
    assert_same_bits(example.call("hifi4"), expected)
    assert np.array_equal(example.call("generic"), expected) != differs
    assert_same_bits(example.call("hifi4-single"), example.expected("single") if "double" in rounding else expected)


@pytest.mark.parametrize("expectation", EXPECTATIONS, ids=str)
def test_a_program_gives_the_same_and_says_what_ran(expectation):
    example, runs, rounding, _, label = expectation
    program, inputs = example.program()
    method = program.load_method(target="hifi4")
    assert_same_bits(method.execute(inputs)[0], example.expected(rounding))
    assert [step.label for step in method.trace(inputs)] == [label]
    note = example.prepared("hifi4").note or operators_for(TARGETS["hifi4"])[example.operator].note
    assert note == f"runs on {runs}"


def test_every_route_has_an_expectation():
    """test_releases.py has those of the routes that do not hold in 1.4."""
    reached = set()
    for example, *_ in EXPECTATIONS:
        context, operator = example.prepared("hifi4"), BUILT_IN[example.operator]
        invocation = Invocation(context, operator, context.arguments)
        routes = RULES.covering(operator, (1, 4)).routes
        reached.add(next(route for route in routes if route.when is None or route.when.holds(invocation)))
    assert [route for route in RULES.routes if route.holds_in((1, 4)) and route not in reached] == []


def test_a_uint8_convolution_takes_a_weight_zero_point_that_generic_aborts_on():
    for dilation, rounding in ((1, "conv"), (2, "local")):
        example = conv("conv2d_nchw", U8, dilation=dilation, weight_zero_point=128, out_scale=4.0)
        assert_same_bits(example.call("hifi4"), example.expected(rounding))


def test_the_library_sums_in_integers_where_generic_rounds_to_float32():
    example = conv("conv2d_nchw", bias=np.full(8, 2**30 + 3 * 2**23 - 1, S32), bias_scale=2.0**-24, out_scale=1.0)
    assert_same_bits(example.call("hifi4"), example.expected("conv"))
    assert not np.array_equal(example.call("generic"), example.expected("conv"))
