"""Cases in which an innocent layer, or a wrong cause, is close at hand."""

import json

import numpy as np
import pytest

import dspsim

X = np.random.default_rng(0).normal(0, 1, (200, 8)).astype(np.float32)
WEIGHT = np.random.default_rng(1).normal(0, 0.4, (8, 8))
RANGE = {"zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}


def program(*instructions, **parts):
    document = {"version": 1, "inputs": {"x": "float32[1, 8]"}, "outputs": ["y"], "instructions": instructions}
    return json.dumps(document | parts).encode()


def quantize(source, scale, out):
    return {"op": "cadence::quantize_per_tensor.out", "input": source, "scale": scale, **RANGE, "out": out}


def dequantize(source, scale, out):
    return {"op": "cadence::dequantize_per_tensor.out", "input": source, "scale": scale, **RANGE, "out": out}


def averager(form, scales=None):
    """y = x + 0.9 * h, and y is the next h. With `scales`, instruction 0 quantizes x and instruction 2 h."""
    steps, x, h = [], "x", "h"
    if scales:
        steps += [quantize("x", scales[0], "x8"), dequantize("x8", scales[0], x := "rounded_x")]
        steps += [quantize("h", scales[1], "h8"), dequantize("h8", scales[1], h := "rounded_h")]
    steps.append({"op": "aten::add.out", "self": x, "other": h, "alpha": 0.9, "out": "y"})
    if form == "carried":
        return program(*steps, inputs={"x": "float32[1, 8]", "h": "float32[1, 8]"})
    return program(*steps, {"op": "aten::copy_", "self": "h", "src": "y"}, state={"h": "float32[1, 8]"})


@pytest.mark.parametrize(("scales", "mean", "worst"), [((1 / 64, 0.2), 1, 0), ((0.04, 0.02), 0, 2)])
def test_the_error_that_state_brings_is_not_blamed_on_its_reader(scales, mean, worst):
    ours, reference = averager("carried", scales), averager("carried")
    found = dspsim.accuracy(ours, X + mean, reference=reference, frames=True, carry={0: 1})
    assert (found.worst, found.blame.cause, found.blame.others) == (worst, "clipping", [])
    assert "The loss of instruction 2 includes" in str(found)


def test_a_buffer_is_not_paired_with_its_next_value():
    found = dspsim.accuracy(averager("buffer", (1 / 64, 0.2)), X + 1, reference=averager("buffer"), frames=True)
    assert [layer.instruction for layer in found.layers if layer.paired_with is None] == [2]
    assert (found.worst, found.blame.cause, found.blame.others) == (0, "clipping", [])


def test_a_blamed_quantizer_names_its_input():
    found = dspsim.accuracy(
        averager("carried", (0.04, 0.02)), X, reference=averager("carried"), frames=True, carry={0: 1}
    )
    assert "It quantizes input 1." in str(found)


def test_a_quantizer_that_clips_everything_is_still_blamed():
    ours = program(quantize("x", 0.01, "x8"), dequantize("x8", 0.01, "y"))
    found = dspsim.accuracy(ours, X + 9, reference=program({"op": "aten::abs.out", "self": "x", "out": "y"}))
    assert (found.worst, found.blame.cause) == (0, "clipping")


def linear(weight, *after, quantized):
    """Its result is z, and `after` makes y of that."""
    if not quantized:
        layer = {"op": "aten::linear.out", "input": "x", "weight": "w", "out": "z"}
        return program(layer, *after, constants={"w": {"dtype": "float32", "data": weight.tolist()}})
    step = abs(weight).max() / 127
    fraction, shift = np.frexp(0.03 * step / 0.05)
    layer = {"op": "cadence::quantized_linear.per_tensor_out", "src": "x8", "weight": "w", "bias": "b", "out": "z8"}
    layer |= dict.fromkeys(("src_zero_point", "weight_zero_point", "out_zero_point"), 0)
    layer |= {"out_multiplier": int(fraction * 2**31), "out_shift": int(shift)}
    constants = {"w": {"dtype": "int8", "data": np.rint(weight / step).astype(int).tolist()}}
    constants["b"] = {"dtype": "int32", "data": [1] * 8}
    return program(quantize("x", 0.03, "x8"), layer, dequantize("z8", 0.05, "z"), *after, constants=constants)


COPY = {"op": "aten::mul.Scalar_out", "self": "z", "other": 1, "out": "y"}


@pytest.mark.parametrize(("rows", "cause"), [(slice(1), "coarse-weights"), (slice(None), "uneven-inputs")])
def test_per_channel_weights_are_advised_only_where_they_can_help(rows, cause):
    """Large weights meet an input that is always zero."""
    weight, samples = WEIGHT.copy(), X * (np.arange(8) > 0).astype(np.float32)
    weight[rows, 0] = 80
    found = dspsim.accuracy(
        linear(weight, COPY, quantized=True), samples, reference=linear(weight, COPY, quantized=False)
    )
    assert (found.worst, found.blame.cause) == (1, cause)


def test_a_classifier_whose_losing_scores_saturate_is_close():
    ours = program(quantize("x", 0.03, "x8"), dequantize("x8", 0.03, "y"))
    reference = program({"op": "aten::mul.Scalar_out", "self": "x", "other": 1, "out": "y"})
    scores = np.float32(np.random.default_rng(2).permuted(np.tile([-4.25, -1, 0, 0, 0, 0, 1, 3], (200, 1)), axis=1))
    found = dspsim.accuracy(ours, scores, labels=scores.argmax(axis=1), reference=reference)
    assert 20 < found.outputs[0].quality < 25 and found.agreement == 1 and found.close
    assert dspsim.accuracy(ours, scores, reference=reference).close is False


def test_a_reader_that_hides_part_of_a_loss_does_not_excuse_it():
    add = {"op": "aten::add.out", "self": "z", "other": "x", "alpha": 7, "out": "y"}
    reference = linear(WEIGHT * 1.5, add, quantized=False)
    found = dspsim.accuracy(linear(WEIGHT, add, quantized=True), X, reference=reference)
    assert 20 < found.outputs[0].quality < 25 and (found.worst, found.blame.cause) == (1, "gain")
