"""The HiFi rules that hold only in some releases."""

import numpy as np
import pytest

import dspsim
from dspsim.errors import DefectError
from support import target_calls as calls
from support.bits import assert_same_bits
from support.target_calls import S8, S16, S32, U8, conv, linear


@pytest.mark.parametrize(
    ("rule", "example", "last", "fixed"),
    [
        ("hifi-older-nhwc", conv("conv2d_nhwc"), "1.2", "1.3"),
        ("hifi-older-nhwc", conv("conv_nhwc"), "1.0", "1.4"),
        ("hifi-older-uint8-conv", conv("conv2d_nchw", U8), "1.1", "1.2"),
    ],
)
def test_a_defect_ends_with_the_release_that_fixed_it(rule, example, last, fixed):
    with pytest.raises(DefectError) as caught:
        example.call(f"hifi4@{last}")
    assert caught.value.rule == rule
    assert_same_bits(example.call(f"hifi4@{fixed}"), example.expected("conv"))


@pytest.mark.parametrize(("name", "release"), [("conv_nchw", "1.0"), ("conv1d_nchw%", "1.0"), ("conv1d_nlc%", "1.2")])
def test_older_names_run_in_the_integer_library(name, release):
    example = conv(name)
    assert_same_bits(example.call(f"hifi4@{release}"), example.expected("conv"))
    assert example.prepared(f"hifi4@{release}").label == ("approximate" if "1d" in name else "modelled")


def test_a_weight_zero_point_sends_nhwc_to_the_generic_kernel_from_1_5():
    example = conv("conv2d_nhwc.out", weight_zero_point=5)
    assert_same_bits(example.call("hifi4@1.5"), example.expected("generic"))
    assert not np.array_equal(example.call("hifi4@1.4"), example.expected("generic"))


def by_channel(example):
    if "bias_scale" in example.arguments:
        return example.changed(bias_scale=example.arguments["bias_scale"] / np.arange(1, 9, dtype=np.float32))
    multipliers = example.arguments["out_multiplier"] + np.arange(70, dtype=S32) * 10**6
    return example.changed(out_multiplier=multipliers, out_shift=np.repeat(example.arguments["out_shift"], 70))


@pytest.mark.parametrize(
    "example",
    [conv("conv2d_nchw.out"), conv("conv2d_nhwc.out"), conv("conv2d_nhwc.out", U8), linear(form="tensor")],
    ids=str,
)
def test_per_channel_scales_are_computed_as_in_1_4_and_called_unknown(example):
    varied = by_channel(example)
    assert_same_bits(varied.call("hifi4@1.6"), example.call("hifi4@1.4"))
    assert not np.array_equal(varied.call("generic@1.6"), example.call("generic@1.6"))
    assert varied.prepared("hifi4@1.6").label == "approximate"
    for item, expected in ((varied, True), (example, False)):
        findings = dspsim.check(item.program()[0], target="hifi4@1.6").findings
        assert (("warning", "hifi-per-channel-unknown") in [(f.severity, f.rule) for f in findings]) == expected


def test_the_packed_layer_runs_on_the_generic_kernel():
    source, packed = np.arange(-4, 4, dtype=S8).reshape(2, 4), np.uint8([[0x9A, 0x7F]]).view(S8)
    arguments = source, packed, np.int32([1]), 4, 4, 0, None, np.int32([2**30]), np.int32([0]), 0
    expected = np.rint((source @ [2, 7, 1, -1] + 1) / 2).astype(S8)[:, None]
    assert_same_bits(dspsim.call("cadence::quantized_fully_connected_packed.out", *arguments, target="hifi4"), expected)


def test_layer_norm_takes_int16_from_1_6():
    example = calls.layer_norm()
    wide = example.changed(input=example.arguments["input"].astype(S16)).call("hifi4@1.6")
    assert_same_bits(wide.clip(-128, 127).astype(S8), example.expected("local"))


def test_log2_is_the_natural_logarithm_scaled_from_1_6():
    x = np.linspace(0.1, 50, 200, dtype=np.float32)
    expected = dspsim.call("aten::log.out", x) * np.float32(1 / np.log(2))
    assert_same_bits(dspsim.call("aten::log2.out", x, target="hifi4@1.6"), expected)
    assert not np.array_equal(dspsim.call("aten::log2.out", x, target="hifi4@1.5"), expected)


def test_typed_add_has_the_hosts_rounding_up_to_1_1():
    name, halves = "cadence::quantized_add_asym8sxasym8s_asym8s.per_tensor_out", np.int8([1, 3, 5])
    arguments = halves, 0.5, 0, np.zeros(3, S8), 1.0, 0, 1.0, 0
    assert dspsim.call(name, *arguments, target="hifi4@1.1").tolist() == [0, 2, 2]
    assert dspsim.call(name, *arguments, target="hifi4@1.2").tolist() == [1, 2, 3]


@pytest.mark.parametrize("multipliers", [[2**30], [2**30, 2**29]])
def test_linear_of_1_0_runs_in_the_integer_library_with_its_first_multiplier(multipliers):
    """The host's kernel of that release sums in float32, and refuses more than one."""
    arguments = np.int8([[1]]), np.int8([[9], [-10]]), np.int32([0, 0]), 0, np.int32([0]), np.int32(multipliers)
    shifts = np.full(len(multipliers), -1, np.int32)
    assert dspsim.call("cadence::quantized_linear.out", *arguments, shifts, 0, target="hifi4@1.0").tolist() == [[3, -3]]
