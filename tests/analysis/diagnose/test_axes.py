"""Patterns and searches take the channels and the borders from an operator's traits, whatever its name holds."""

import numpy as np
import pytest

import dspsim
from support.faulty_device import run_device
from support.small_programs import floats, program_of


@pytest.mark.parametrize(
    ("place", "words"),
    [(np.s_[:, 2], "only channel 2 of 4 differs"), (np.s_[..., 5], "only the slice [:, :, :, 5] differs")],
)
def test_bilinear_upsampling_has_the_axes_of_an_image(place, words):
    call = {"op": "aten::upsample_bilinear2d.vec_out", "input": "x", "output_size": [16, 16], "align_corners": False}
    program = program_of({**call, "scale_factors": None, "out": "y"}, inputs={"x": floats(1, 4, 8, 8)})
    inputs = [np.random.default_rng(0).normal(size=(1, 4, 8, 8)).astype(np.float32)]

    def disturbed(site):
        wrong = site.right.copy()
        wrong[place] += 1
        return wrong

    verdict = dspsim.verify(program, inputs, trace=run_device(program, inputs, {0: disturbed})[0])
    assert words in verdict.mismatches[0].explanation.text


@pytest.mark.parametrize(
    ("operator", "more"),
    [
        ("cadence::quantized_conv2d_nhwc.per_tensor_out", {}),
        ("cadence::quantized_conv.per_tensor_out", {"channel_last": True}),
    ],
)
def test_a_flipped_weight_bit_is_found_in_a_channels_last_convolution(operator, more):
    def convolution(weights):
        window = {"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "groups": 1}
        zeros = {"input_zero_point": 1, "weight_zero_point": 0, "out_zero_point": 0}
        scales = {"bias_scale": 0.0013, "out_scale": 1.0, "out_multiplier": 0, "out_shift": 0}
        call = {"op": operator, "input": "x", "weight": "w", "bias": "b", **window, **zeros, **scales, **more}
        constants = {"w": weights, "b": np.zeros(5, np.int32)}
        return program_of({**call, "out": "y"}, inputs={"x": "int8[1, 7, 6, 4]"}, constants=constants)

    generator = np.random.default_rng(0)
    weights = generator.integers(-128, 128, (5, 3, 3, 4), np.int8)
    inputs, damaged = [generator.integers(-128, 128, (1, 7, 6, 4), np.int8)], weights.copy()
    damaged[3, 1, 2, 0] ^= 1 << 6
    verdict = dspsim.verify(convolution(weights), inputs, trace=convolution(damaged).load_method().trace(inputs))
    assert verdict.mismatches[0].explanation.text.startswith("bit 6 of weight[3, 1, 2, 0] is flipped")
