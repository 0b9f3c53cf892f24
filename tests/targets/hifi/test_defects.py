"""Each defect is refused by its rule, and each oddity is computed and noted."""

import pickle

import numpy as np
import pytest

import dspsim
from dspsim.analysis.inspect import describe_method
from dspsim.api.program import executable_of
from dspsim.errors import DefectError
from dspsim.targets.advice import worded
from dspsim.targets.hifi import DEFECTS, ODDITIES
from dspsim.targets.target import TARGETS
from support import target_calls as calls
from support.bits import assert_same_bits
from support.target_calls import S8, S16, S32, U8, U16, conv, dequantize, linear, matmul, quantize, relu

NOTHING = np.zeros(0, S8)


def as_int16(example):
    names = [name for name, value in example.arguments.items() if getattr(value, "dtype", None) == S8]
    return example.changed(**{name: example.arguments[name].astype(S16) for name in names})


def depth_zero(example):
    return example.changed(**{name: example.arguments[name][:, :0] for name in ("src", "weight")})


def by_taps(example):
    """With the weights as [..., output channels]."""
    return example.changed(weight=np.moveaxis(example.arguments["weight"][..., 0], 0, -1))


def one_channel(example):
    return example.changed(**{name: example.arguments[name][..., :1] for name in ("input", "weight")})


REFUSED = {
    "hifi-int16-aborts": [linear(S16, "fully_connected", rows=1), as_int16(linear()), as_int16(relu())],
    "hifi-int16-unwritten": [
        *(as_int16(conv(name)) for name in ("conv2d_nchw", "conv2d_nhwc", "conv1d_ncl", "conv1d_nlc")),
        as_int16(conv("depthwise_conv1d_nlc", groups=4)),
        as_int16(calls.layer_norm()),
        as_int16(calls.max_pool()),
    ],
    "hifi-empty-tensor": [matmul(sizes=(3, 0, 2)), relu().changed(X=NOTHING), dequantize().changed(input=NOTHING)],
    "hifi-empty-operand": [depth_zero(linear()), conv("conv1d_ncl", length=0, padding=2)],
    "hifi-typed-nhwc": [conv("conv2d_nhwc%"), conv("conv2d_nhwc%", U8)],
    "hifi-typed-groups": [conv("conv2d_nchw%", groups=2), conv("conv2d_nchw%", groups=4)],
    "hifi-typed-dilation": [conv("conv2d_nchw%", dilation=2)],
    "hifi-grouped-conv": [conv("conv2d_nchw", groups=2), conv("conv2d_nchw.out", U8, groups=2)],
    "hifi-weight-layout": [
        conv("conv2d_nchw_depthwise%", groups=2),
        conv("conv2d_nhwc_dilated%", groups=4, dilation=2),
        conv("depthwise_conv1d_nlc", groups=2),
        by_taps(conv("depthwise_conv1d_nlc", groups=4)),
        by_taps(one_channel(conv("conv2d_nhwc"))),
    ],
    "hifi-conv1d-lists": [conv("conv1d_ncl").changed(stride=[1, 2], padding=[0, 1], dilation=[1, 1])],
    "hifi-conv-scale-overflow": [
        *(conv(name, bias_scale=0.25) for name in ("conv2d_nchw", "conv2d_nhwc", "conv2d_nchw%")),
        conv("depthwise_conv1d_nlc", groups=4, bias_scale=3.0),
        conv("conv1d_ncl", bias_scale=0.0, out_scale=0.0),
    ],
    "hifi-kernel-exceeds-input": [
        *(conv(name, U8, length=2) for name in ("conv2d_nchw", "conv1d_ncl", "conv1d_nlc")),
        calls.max_pool(width=2),
    ],
    "hifi-fully-connected-rows": [linear(S8, "fully_connected", form, rows=2) for form in ("typed", "tensor")],
    "hifi-matmul-untransposed": [matmul(sizes=sizes, transposed=False) for sizes in ((3, 4, 5), (5, 4, 3), (4, 4, 3))],
    "hifi-matmul-bias-overrun": [matmul(sizes=(1, 4, 5)), matmul(U8, typed=True, sizes=(2, 3, 7))],
    "hifi-shift-range": [
        linear(shift=32),
        linear(form="tensor", shift=-32),
        matmul().changed(out_shift=-40),
        relu(shift=32),
    ],
    "hifi-negative-multiplier": [relu(multiplier=-1)],
    "hifi-zero-point-range": [
        *(linear().changed(**{name: 128}) for name in ("src_zero_point", "weight_zero_point", "out_zero_point")),
        matmul(U8).changed(Y_zero_point=-1),
        conv("conv2d_nchw", input_zero_point=-129),
        conv("conv2d_nchw", U8, out_zero_point=256),
        conv("conv1d_ncl", U8, weight_zero_point=256),
        conv("conv2d_nchw%", U8, out_zero_point=128),
        relu().changed(X_zero_point=128),
        relu(U8, "typed", out_zero=256),
        quantize().changed(zero_point=128),
        dequantize(typed=True).changed(zero_point=-129),
    ],
    "hifi-quantize-scale": [quantize().changed(scale=scale) for scale in (0.0, 1e-50, 1e50)],
    "hifi-quantize-range": [quantize().changed(quant_min=-127), quantize(U8).changed(quant_max=127)],
}
NEAR_MISSES = [
    *(linear(shift=shift, multiplier=0) for shift in (-31, 0)),
    *(linear().changed(src_zero_point=zero, weight_zero_point=zero, out_zero_point=zero) for zero in (-128, 127)),
    linear(rows=0),
    matmul(sizes=(1, 4, 4)).changed(bias=None),
    matmul(sizes=(3, 1, 3), transposed=False).changed(bias=None),
    conv("conv2d_nchw", bias_scale=float(np.nextafter(np.float32(0.25), np.float32(0)))),
    conv("conv2d_nchw", length=2),
    conv("conv2d_nchw", U8, length=3),
    conv("conv2d_nchw", groups=2, dilation=2, bias_scale=1.0, weight_zero_point=3),
    conv("conv1d_ncl", bias_scale=0.25),
    relu(form="typed").changed(X=NOTHING),
    relu(form="quantized_relu.out"),
    quantize(typed=True).changed(quant_min=-127),
    quantize(U8).changed(scale=0.0, zero_point=300),
]


def cases(table):
    return [pytest.param(rule, item, id=f"{rule}-{n}") for rule, items in table.items() for n, item in enumerate(items)]


@pytest.mark.parametrize("target", ["hifi4", "hifi4-single"])
@pytest.mark.parametrize(("rule", "example"), cases(REFUSED))
def test_a_defect_is_refused(rule, example, target):
    with pytest.raises(DefectError) as caught:
        example.call(target)
    defect = next(defect for defect in DEFECTS if defect.name == rule)
    assert caught.value.rule == rule
    assert all(
        words in str(caught.value) for words in (example.operator, target, defect.cause, worded(defect.workaround))
    )


# The generic kernels refuse most of the int16 calls too.
@pytest.mark.parametrize(("rule", "example"), cases({r: calls for r, calls in REFUSED.items() if "-int16-" not in r}))
def test_an_allowed_defect_gives_the_generic_kernels_result(rule, example):
    program, inputs = example.program()
    method = program.load_method(target="hifi4", allow=[defect.name for defect in DEFECTS])
    assert_same_bits(method.execute(inputs)[0], example.call("generic"))


@pytest.mark.parametrize("example", NEAR_MISSES, ids=str)
def test_a_call_just_short_of_a_defect_runs_without_an_oddity(example):
    assert example.prepared("hifi4").oddities == []
    assert example.call("hifi4").shape == example.call("generic").shape


def test_a_program_names_the_instruction_and_check_and_inspect_name_the_rule():
    program, inputs = conv("conv2d_nchw", groups=2).program()
    with pytest.raises(dspsim.Error, match=r"instruction 0 .*2 groups of 4 channels.*opt_level 3") as caught:
        program.load_method(target="hifi4").execute(inputs)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.rule, copy.code, str(copy)) == (DefectError, "hifi-grouped-conv", 0x12, str(caught.value))
    findings = dspsim.check(program, target="hifi4").findings
    assert [(item.instruction, item.severity, item.rule) for item in findings] == [(0, "error", "hifi-grouped-conv")]
    executable = executable_of(program)
    listed = describe_method(executable, executable.method(), TARGETS["hifi4"])["instructions"]
    assert listed[0]["note"] == "refused: hifi-grouped-conv"


def per_channel():
    example = linear(form="tensor")
    return example.changed(out_multiplier=2**30 + np.arange(70, dtype=S32) * 10**7, out_shift=np.full(70, -3, S32))


def signed(name, **more):
    return conv(name, U8, out_zero_point=3, weight_zero_point=0, seen={"dtype": S8}, **more)


# Each with the rounding of its model.
ODD = {
    "hifi-per-channel-ignored": [(per_channel(), "double")],
    "hifi-matmul-scrambled": [
        (matmul(dtype, sizes=(3, 5, 3), transposed=False, reads_y=lambda y: y.reshape(3, 5).T.reshape(3, 5)), "double")
        for dtype in (S8, U8)
    ],
    "hifi-shift-overflow": [
        (linear(multiplier=100, shift=24), "double"),
        (relu(multiplier=99, shift=26), "double_negated"),
    ],
    "hifi-uint8-as-int8": [
        (signed("conv2d_nchw%"), "conv"),
        *(
            (signed(n, groups=4), "conv")
            for n in ("conv2d_nchw_depthwise%", "conv2d_nhwc_depthwise%", "depthwise_conv1d_nlc")
        ),
    ],
    "hifi-weight-zero-ignored": [
        (conv(name, weight_zero_point=5, seen={"weight_zero_point": 0}), "conv")
        for name in ("conv2d_nchw", "conv2d_nhwc.out", "conv1d_ncl")
    ],
    "hifi-conv1d-padding": [(conv("conv1d_nlc", seen={"weights": np.zeros((8, 4, 1, 3))}), "conv")],
    "hifi-conv1d-scale-capped": [(conv("conv1d_ncl", U8, bias_scale=0.5), "conv")],
    "hifi-dilation-ignored": [
        *(
            (conv(f"conv2d_{layout}_depthwise%", groups=4, dilation=3, padding=p, seen={"dilation": [1, 1]}), "conv")
            for layout in ("nchw", "nhwc")
            for p in (0, 3)
        ),
        (calls.max_pool(dilation=2), ""),
    ],
    "hifi-relu-leaks": [(relu(dtype, out_zero=50), "double_negated") for dtype in (S8, U8)],
    "hifi-uint16-as-int16": [(quantize(U16, typed=True, clamps_as=S16), "local")],
    "hifi-int32-as-int16": [(dequantize(S32, typed=True, reads_as=S16), "pairs")],
    "hifi-unsigned-conversion": [(quantize(S16), "local")],
}


@pytest.mark.parametrize(("rule", "case"), cases(ODD))
def test_an_oddity_is_computed_and_noted(rule, case, isa):
    example, rounding = case
    expected, (program, inputs) = example.expected(rounding), example.program()
    assert_same_bits(example.call("hifi4"), expected)
    assert_same_bits(program.load_method(target="hifi4").execute(inputs)[0], expected)
    assert not np.array_equal(example.call("generic"), expected)
    ruinous = "per-channel-ignored matmul-scrambled uint8-as-int8 conv1d-padding dilation-ignored int32-as-int16"
    severity = "error" if rule.removeprefix("hifi-") in ruinous.split() else "warning"
    assert (severity, rule) in [(item.severity, item.rule) for item in dspsim.check(program, target="hifi4").findings]


def test_every_rule_has_a_case():
    """test_releases.py has those of the rules that do not hold in 1.4."""
    assert list(REFUSED) == [defect.name for defect in DEFECTS if defect.holds_in((1, 4))]
    assert list(ODD) == [oddity.name for oddity in ODDITIES if oddity.holds_in((1, 4))]
