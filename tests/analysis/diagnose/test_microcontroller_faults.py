"""Plants faults in the layers of exported Cortex-M and quantized_decomposed networks. `verify` must name each."""

from functools import cache

import numpy as np
import pytest

import dspsim
from support import DATA, cmsis_model
from support.faulty_device import run_device
from support.recordings import recordings

LAYERS = {
    "cortex_m::quantized_conv2d.out": cmsis_model.convolution,
    "cortex_m::quantized_depthwise_conv2d.out": cmsis_model.depthwise,
    "cortex_m::quantized_transpose_conv2d.out": cmsis_model.transposed,
    "cortex_m::quantized_linear.out": cmsis_model.linear,
}
CONV, DEPTHWISE, TRANSPOSED, LINEAR = LAYERS
QUANTIZERS = "quantized_decomposed::quantize_per_tensor.out", "cortex_m::quantize_per_tensor.out"
DEQUANTIZERS = "quantized_decomposed::dequantize_per_tensor.out", "cortex_m::dequantize_per_tensor.out"


@cache
def network(name):
    (recording,) = [item for item in recordings(DATA / "recorded") if item.path.stem == name]
    inputs = recording.arrays(0, "input")
    return recording.program, inputs, run_device(recording.program, inputs)[2]


def computed(site, **changed):
    given = site.arguments | changed
    if site.operator in QUANTIZERS:
        scaled = given["input"] * (np.float32(1) / np.float32(given["scale"]))
        return np.clip(given.get("rounding", np.rint)(scaled) + given["zero_point"], -128, 127).astype(np.int8)
    if site.operator in DEQUANTIZERS:
        return (given["input"].astype(np.float32) - given["zero_point"]) * np.float32(given["scale"])
    if site.operator == LINEAR:
        return cmsis_model.linear(**given)
    return LAYERS[site.operator](**given | {"input": given["input"].transpose(0, 2, 3, 1)}).transpose(0, 3, 1, 2)


def changing(**changed):
    return lambda site: computed(site, **changed)


def moved(name, by):
    return lambda site: computed(site, **{name: site.arguments[name] + by})


def flipped(name, bit):
    def fault(site):
        values = site.arguments[name].copy()
        values.flat[values.size // 2 + 1] ^= 1 << bit
        return computed(site, **{name: values})

    return fault


def zeros_in_padding(site):
    return computed(site, fill=site.arguments["input_offset"])


FAULTS = [
    # The network, the operator, the fault, the cause, and words of the explanation.
    ("decoder_m4", CONV, flipped("weight", 6), "flipped-bit", "bit 6 of weight["),
    ("ds_cnn_m55", CONV, flipped("weight", 6), "flipped-bit", "bit 6 of weight["),
    ("ds_cnn_m55", DEPTHWISE, flipped("weight", 6), "flipped-bit", "bit 6 of weight[0, "),
    ("ds_cnn_m55", DEPTHWISE, flipped("bias", 13), "flipped-bit", "bit 13 of bias[17]"),
    ("decoder_m4", TRANSPOSED, flipped("weight", 6), "flipped-bit", "bit 6 of weight["),
    ("attention_m4", LINEAR, flipped("weights", 6), "flipped-bit", "bit 6 of weights["),
    ("decoder_m4", CONV, changing(input_offset=0), "zero-point", "input_offset ("),
    ("ds_cnn_m55", DEPTHWISE, moved("output_offset", 3), "zero-point", "output_offset is -125 instead of -128"),
    ("attention_m4", LINEAR, moved("input_offset", -2), "zero-point", "input_offset is"),
    ("decoder_m4", TRANSPOSED, changing(bias=0), "bias", "the bias is left out"),
    ("ds_cnn_m55", DEPTHWISE, changing(bias=0), "bias", "the bias is left out"),
    ("attention_m4", LINEAR, changing(bias=0), "bias", "the bias is left out"),
    ("ds_cnn_m55", LINEAR, changing(kernel_sum=None, bias=0), "bias", "not exported for"),
    ("ds_cnn_m55", DEPTHWISE, changing(rounding=cmsis_model.once_rounded), "rounding", "rounds twice"),
    ("mobilenet_m4", CONV, changing(rounding=cmsis_model.once_rounded), "rounding", "rounds twice"),
    ("decoder_m4", CONV, zeros_in_padding, "padding", "padded with 0"),
    ("ds_cnn_m55", DEPTHWISE, zeros_in_padding, "padding", "padded with 0"),
    ("decoder_m4", QUANTIZERS[1], changing(rounding=np.floor), "rounding", "rounded down"),
    ("decoder_m4", DEQUANTIZERS[1], moved("zero_point", 5), "zero-point", "zero_point is 5 instead of 0"),
    ("mlp_intbias", QUANTIZERS[0], changing(rounding=np.trunc), "rounding", "cut towards zero"),
    ("mlp_intbias", QUANTIZERS[0], moved("zero_point", 2), "zero-point", "zero_point is"),
    ("mlp_intbias", DEQUANTIZERS[0], changing(zero_point=0), "zero-point", "is left out"),
]


@pytest.mark.parametrize(("name", "operator", "fault", "cause", "words"), FAULTS)
def test_a_planted_fault_is_found_and_named(name, operator, fault, cause, words):
    program, inputs, sites = network(name)
    sites = {at: site for at, site in sites.items() if site.operator == operator}
    assert all((computed(site) == site.right).all() for site in sites.values())
    able = [at for at, site in sites.items() if (fault(site) != site.right).sum() >= 4]
    assert able
    for at in able[:2]:
        verdict = dspsim.verify(program, inputs, trace=run_device(program, inputs, {at: fault})[0])
        assert [item.instruction for item in verdict.mismatches] == [at]
        found = verdict.mismatches[0].explanation
        assert (found.cause, found.explained) == (cause, True) and words in found.text, str(verdict)
