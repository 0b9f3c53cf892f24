import numpy as np
import pytest

import dspsim
from dspsim.program.records import TensorSpec
from support.checking import EXPORTS, changed, found, spec_of
from support.small_programs import program_of


def test_a_lost_bias_is_told_from_a_layer_that_had_none():
    findings = [item for item in dspsim.check(EXPORTS / "per_channel_mlp.pte").findings if item.rule == "lost-bias"]
    assert [item.instruction for item in findings] == [2, 5]
    assert all(item.message.startswith("the compiler replaced") for item in findings)


def test_unused_zero_points_are_not_taken_for_a_bias():
    program = dspsim.load(EXPORTS / "per_channel_mlp.pte")
    values = list(spec_of(program).values)
    before_weight = spec_of(program).instructions[8].args[1] - 1
    zeros = np.ones(values[before_weight].shape, np.int32)
    values[before_weight] = values[before_weight]._replace(dtype=zeros.dtype, data=zeros.view(np.uint8))
    assert [at for at, _, rule in found(changed(program, values=values)) if rule == "lost-bias"] == [2, 5]


def test_without_the_unused_constants_a_lost_bias_is_only_possible():
    program = dspsim.load(EXPORTS / "per_channel_mlp.pte")
    spec = spec_of(program)
    used = {index for call in spec.instructions for index in call.args}
    values = [None if isinstance(v, TensorSpec) and i not in used else v for i, v in enumerate(spec.values)]
    findings = [item for item in dspsim.check(changed(program, values=values)).findings if item.rule == "lost-bias"]
    assert [item.instruction for item in findings] == [2, 5, 8]
    assert all(item.message.startswith("if this") for item in findings)


@pytest.mark.parametrize(
    ("scales", "zeros", "expected"),
    [
        ([0.5, 0.5], [1, 1], []),
        ([0.5, 0.25], [1, 1], [(0, "error", "per-channel-ignored")]),
        ([0.5, 0.5], [1, 2], [(0, "warning", "ignored-argument")]),
    ],
)
def test_a_convolution_that_reads_only_the_first_channels_parameters(scales, zeros, expected):
    tensors = {name: name for name in ("input", "weight", "bias", "weight_zero_point", "bias_scale")}
    geometry = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}
    scaling = {"input_zero_point": 0, "out_scale": 1.0, "out_zero_point": 0, "out_multiplier": [0], "out_shift": [0]}
    program = program_of(
        {"op": "cadence::quantized_conv2d_nchw.out", **tensors, **geometry, **scaling, "out": "y"},
        inputs={"input": "int8[1, 1, 2, 2]"},
        constants={
            "weight": np.ones((2, 1, 1, 1), np.int8),
            "bias": np.zeros(2, np.int32),
            "weight_zero_point": np.int32(zeros),
            "bias_scale": np.float32(scales),
        },
    )
    assert found(program, target="generic@1.4") == expected


@pytest.mark.parametrize(
    ("target", "by_level", "by_mode"), [("hifi4", True, True), ("hifi4@1.4", True, False), ("hifi4@1.6", False, True)]
)
def test_a_dead_layer_is_an_error_with_advice_that_fits_the_release(target, by_level, by_mode):
    (error,) = dspsim.check(EXPORTS / "padded_conv1d.pte", target=target).errors
    assert error.rule == "hifi-conv1d-padding"
    assert ("opt_level 2" in error.message, "CompileMode.MINIMAL" in error.message) == (by_level, by_mode)
