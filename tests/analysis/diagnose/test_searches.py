"""The general searches, on faults that NumPy plants in small programs. Each must be named, with its place or value."""

import zlib
from functools import cache
from math import frexp

import numpy as np
import pytest

import dspsim
from support.faulty_device import DEVICE, bundled, run_device
from support.small_programs import floats, linear, linear_chain, program_of

RANDOM = np.random.default_rng


def int8s(*shape):
    return {"dtype": "int8", "shape": list(shape)}


def explanation_of(program, inputs, at, fault):
    (found,) = dspsim.verify(program, inputs, trace=run_device(program, inputs, {at: fault})[0]).mismatches
    assert found.instruction == at
    return found.explanation


def assert_explained(found, cause, *words):
    assert (found.cause, found.explained) == (cause, True) and all(part in found.text for part in words), found


def computed(site, **changed):
    return site.narrowed(np.rint(site.scaled(**changed)))


def with_bytes(array, *pieces):
    data = array.copy().reshape(-1).view(np.uint8)
    for start, end, value in pieces:
        data[start:end] = value
    return data.view(array.dtype).reshape(array.shape)


def damaged(name, *pieces):
    return lambda site: computed(site, **{name: with_bytes(site.arguments[name], *pieces)})


def output(*pieces):
    return lambda site: with_bytes(site.right, *pieces)


def viewed(name, change):
    return lambda site: computed(site, **{name: change(site.arguments[name])})


def swapped(array):
    return array.reshape(-1).view(np.uint32).byteswap().view(array.dtype).reshape(array.shape)


def in_column(column, fault):
    return lambda site: np.where(np.arange(32) == column, fault(site), site.right)


def from_sums(change):
    return lambda site: site.narrowed(np.rint(change(site.sums()) / 256))


NOISE = RANDOM(5).integers(0, 256, 64, np.uint8)
LINEAR = {
    "poisoned": (output((64, 128, 0xA5)), "damaged-output", "filled with 0xa5", "aligned to 64 bytes"),
    "copied": (
        lambda site: with_bytes(site.right, (5, 45, site.arguments["src"].view(np.uint8).flat[300:340])),
        "damaged-output",
        "bytes 5 to 44",
        "input 0",
    ),
    "shifted": (lambda site: np.roll(site.right, 4), "damaged-output", "written 4 bytes too high"),
    "swapped": (lambda site: swapped(site.right), "damaged-output", "byte-swapped, in words of 4"),
    "input zeroed": (damaged("src", (70, 90, 0), (1500, 1580, 0)), "damaged-input", "70 to 89 and 1,500 to 1,579"),
    "input noise": (damaged("src", (40, 104, NOISE)), "damaged-input", "bytes 40 to 103 of src (arena 1"),
    "input byte": (damaged("src", (333, 334, 100)), "damaged-input", "byte 333 of src", "read as 100"),
    "weights zeroed": (damaged("weight", (50, 120, 0)), "damaged-weights", "bytes 50 to 119 of weight"),
    "weight bytes": (damaged("weight", (9, 10, 111), (500, 501, 99)), "damaged-weights", "9 and 500", "111 and 99"),
    "weights shifted": (
        viewed("weight", lambda weight: np.append(weight.flat[2:], np.int8([0, 0])).reshape(weight.shape)),
        "damaged-weights",
        "read 2 bytes too high",
    ),
    "bias zeroed": (damaged("bias", (16, 48, 0)), "damaged-bias", "bytes 16 to 47 of bias"),
    "another bias": (viewed("bias", lambda bias: bias + 777 * np.arange(1, 33)), "bias", "each column"),
    "narrow bias": (viewed("bias", lambda bias: bias.astype(np.int8)), "narrowing", "bias is wrapped to 8 bits"),
    "narrow sums": (from_sums(lambda sums: sums.astype(np.int16)), "narrowing", "sums are wrapped to 16 bits"),
    "unsigned": (viewed("weight", lambda weight: weight.view(np.uint8)), "signedness", "weight is read as uint8"),
    "fused ReLU": (lambda site: np.maximum(site.right, -5), "clamp", "fused ReLU"),
    "clamped": (lambda site: np.clip(site.right, -20, 90), "clamp", "at least -20 and at most 90"),
    "shift": (from_sums(lambda sums: sums / 2), "scale", "out_shift is -8 instead of -7"),
    "one scale": (in_column(3, from_sums(lambda sums: sums * 0.8)), "scale", "in channel 3 alone, out_multiplier"),
}


@cache
def layer():
    return linear_chain(1, rows=64)


@pytest.mark.parametrize("kind", LINEAR)
def test_a_fault_in_a_linear_layer_is_named(kind):
    fault, *expected = LINEAR[kind]
    assert_explained(explanation_of(*layer(), 0, fault), *expected)


@pytest.mark.parametrize(
    "fault",
    [
        output((70, 134, NOISE)),
        lambda site: site.right ^ (RANDOM(0).random(site.right.shape) < 0.02).astype(np.int8),
        lambda site: RANDOM(0).integers(-128, 128, site.right.shape, np.int8),
        lambda site: with_bytes(damaged("weight", (50, 120, 0))(site), (2047, 2048, 77)),
    ],
)
def test_free_searches_do_not_explain_noise_or_a_near_miss(fault):
    assert not explanation_of(*layer(), 0, fault).fits


def test_a_constant_for_each_column_explains_nothing_in_one_row():
    program, inputs = linear_chain(1, rows=1)
    assert not explanation_of(program, inputs, 0, LINEAR["another bias"][0]).fits


def test_zeros_are_told_from_stale_bytes_only_where_those_are_no_zeros():
    program, inputs = linear_chain(3, rows=64)
    fault = output((100, 140, 0), (700, 720, 0))
    assert_explained(explanation_of(program, inputs, 2, fault), "damaged-output", "100 to 139 and 700 to 719", "zeroed")
    assert_explained(explanation_of(program, inputs, 2, output((2041, 2048, 0))), "damaged-output", "2,041 to 2,047")
    assert explanation_of(program, inputs, 0, fault)[:2] == ("ambiguous", False)


def test_unknown_bytes_count_only_in_a_line_that_is_no_row():
    program, inputs = linear_chain(1, width=96)
    assert_explained(explanation_of(program, inputs, 0, output((64, 128, NOISE))), "damaged-output", "cache line")
    found = explanation_of(*layer(), 0, output((64, 128, NOISE)))
    assert (found.cause, found.fits) == ("block", False) and "bytes 64 to 127 of the output (arena 1" in found.text


def test_a_stale_input_names_whose_bytes_it_read():
    calls = [linear(f"x{at}", f"x{at + 1}", src_zero_point=at) for at in range(4)]
    constants = {"w": RANDOM(0).integers(-80, 80, (32, 32), np.int8), "b": np.zeros(32, np.int32)}
    program, inputs = program_of(*calls, inputs={"x0": int8s(64, 32)}, constants=constants), layer()[1]
    earlier = run_device(program, inputs)[2][2].stale.view(np.uint8).flat[256:320]
    found = explanation_of(program, inputs, 3, damaged("src", (256, 320, earlier)))
    assert_explained(found, "damaged-input", "bytes 256 to 319", "arena 1", "cache line", "result of instruction 0")


def test_damaged_weights_are_placed_in_the_file():
    program, inputs = bundled("kws")
    weight = run_device(program, inputs)[2][5].arguments["weight"]
    offset = (DEVICE / "kws.bpte").read_bytes().index(weight.tobytes())
    found = explanation_of(program, inputs, 5, damaged("weight", (35, 45, 0)))
    assert_explained(found, "damaged-weights", f"(the file, {offset + 35:#x} to {offset + 44:#x})")


@pytest.mark.parametrize(
    ("changed", "cause", "words"),
    [
        ({"dilation": [1, 1]}, "parameter", "the dilation is [1, 1]"),
        ({"stride": [1, 1]}, "parameter", "the stride is [1, 1]"),
        ({"padding": [2, 2]}, "parameter", "the padding is [2, 2]"),
        ({"input_zero_point": -140}, "zero-point", "input_zero_point is -140 instead of -128"),
        ({"input_zero_point": 128}, "zero-point", "input_zero_point (-128) has the wrong sign"),
    ],
)
def test_another_window_or_a_zero_point_beyond_int8_is_named(changed, cause, words):
    random = RANDOM(0)
    convolution = {
        **{"op": "cadence::quantized_conv2d_nchw.per_tensor_out", "input": "x", "weight": "w", "bias": "b"},
        **{"stride": [2, 2], "padding": [1, 1], "dilation": [2, 2], "groups": 1, "input_zero_point": -128},
        **{"weight_zero_point": 0, "bias_scale": 0.006, "out_scale": 1.0, "out_zero_point": 0},
        **{"out_multiplier": 1649267456, "out_shift": -7, "out": "y"},
    }
    constants = {"w": random.integers(-60, 60, (2, 2, 3, 3), np.int8), "b": np.int32([363, -10])}
    program = program_of(convolution, inputs={"x": int8s(1, 2, 9, 9)}, constants=constants)
    inputs = [random.integers(-128, 128, (1, 2, 9, 9), np.int8)]
    found = explanation_of(program, inputs, 0, lambda site: computed(site, **changed))
    assert_explained(found, cause, words)


def test_a_zero_point_in_a_tensor_is_found():
    random = RANDOM(0)
    x, w, b = (
        random.integers(-60, 60, (4, 9), np.int8),
        random.integers(-60, 60, (8, 9), np.int8),
        np.zeros(8, np.int32),
    )
    call = linear(
        "x", "y", weight_zero_point="z", out_multiplier="m", out_shift="s", op="cadence::quantized_linear.out"
    )
    constants = {"w": w, "b": b, "z": np.int32([0]), "m": np.int32([2**30]), "s": np.int32([-7])}
    program = program_of(call, inputs={"x": int8s(4, 9)}, constants=constants)
    device = (np.rint((x.astype(int) - 3) @ (w.astype(int) - 9).T / 256) - 5).astype(np.int8)
    found = dspsim.verify(program, [x], expected=[device]).mismatches[0].explanation
    assert_explained(found, "zero-point", "weight_zero_point is 9 instead of 0")


def rounded_twice(values, scale):
    fraction, shift = frexp(scale)
    high = (values * round(fraction * 2**31) + 2**30) >> 31
    return np.sign(high) * ((abs(high) + 2**-shift // 2) >> -shift)


@pytest.mark.parametrize("name", ["add", "mul"])
def test_add_and_mul_in_integers_are_rounding(name):
    x, y = RANDOM(0).integers(-20, 21, (2, 400))
    call = {"op": f"cadence::quantized_{name}.per_tensor_out", "X": "x", "X_scale": 0.5, "X_zero_point": 0, "Y": "y"}
    call |= {"Y_scale": 0.3125, "Y_zero_point": 0, "out_scale": 1.0, "out_zero_point": 0, "out": "z"}
    program = program_of(call, inputs={"x": int8s(400), "y": int8s(400)})
    added = rounded_twice(rounded_twice(x << 20, 0.5) + rounded_twice(y << 20, 0.3125), 2.0**-20)
    device = (added if name == "add" else rounded_twice(x * y, 0.5 * 0.3125)).astype(np.int8)
    found = dspsim.verify(program, [x.astype(np.int8), y.astype(np.int8)], expected=[device]).mismatches[0].explanation
    assert_explained(found, "rounding", "in integers" if name == "mul" else "")


def test_a_relu_without_its_clamp_is_named():
    call = {"op": "cadence::quantized_relu.per_tensor_out", "X": "x", "X_zero_point": 3, "out_zero_point": 9}
    program = program_of(call | {"out_multiplier": 2**30, "out_shift": 0, "out": "y"}, inputs={"x": int8s(64)})
    x = np.arange(-32, 32, dtype=np.int8)
    device = (np.rint((x - 3) / 2) + 9).astype(np.int8)
    assert_explained(dspsim.verify(program, [x], expected=[device]).mismatches[0].explanation, "clamp", "not clamp")


def test_a_constant_in_each_column_of_a_float_product_is_named():
    x, w = (RANDOM(0).integers(-8, 8, shape).astype(np.float32) / 4 for shape in ((2, 3, 4), (2, 4, 5)))
    call = {"op": "aten::bmm.out", "self": "x", "mat2": "w", "out": "y"}
    program = program_of(call, inputs={"x": floats(2, 3, 4)}, constants={"w": w})
    device = x @ w + np.float32([0.5, -2, 3, 7, 1.25])
    found = dspsim.verify(program, [x], expected=[device]).mismatches[0].explanation
    assert_explained(found, "bias", "each column", "0.5, -2, 3, 7 and 1.25")
    device[0, 0] = np.nextafter(device[0, 0], np.float32(99))
    assert dspsim.verify(program, [x], expected=[device]).mismatches[0].explanation[:2] == ("offset", False)


@pytest.mark.parametrize("mixes", [True, False])
def test_an_input_in_another_layout_shows_in_the_outputs_alone(mixes):
    """If no instruction mixes the elements, an output in another layout gives the same bits."""
    x, w = (RANDOM(0).integers(-8, 8, shape).astype(np.float32) for shape in ((3, 4, 5), (3, 5, 2)))
    last = {"op": "aten::bmm.out", "mat2": "w"} if mixes else {"op": "aten::relu.out"}
    calls = {"op": "aten::neg.out", "self": "x", "out": "y"}, last | {"self": "y", "out": "z"}
    program = program_of(*calls, inputs={"x": floats(3, 4, 5)}, constants={"w": w} if mixes else {})
    read = -(x + 0.5).transpose(1, 2, 0).reshape(x.shape)
    found = dspsim.verify(program, [x + 0.5], expected=[read @ w if mixes else np.maximum(read, 0)]).mismatches[0]
    assert found.explanation[:2] == ("layout", mixes) and found.explanation.fits
    assert "input 0 was filled in dim order [1, 2, 0]" in found.explanation.text


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        (output((128, 192, 0xFF)), "damaged-output", "bytes 128 to 191"),
        (from_sums(lambda sums: sums / 2), "scale", "out_shift is -8"),
    ],
)
def test_a_line_or_a_near_value_is_found_behind_a_checksum(fault, cause, words):
    program, inputs = layer()
    checksum = zlib.crc32(run_device(program, inputs, {0: fault})[1][0])
    log = f"dspsim crc32 instruction=0 result=0 value={checksum:08x} DIFFERS\n".encode()
    assert_explained(dspsim.verify(program, inputs, log=log).mismatches[0].explanation, cause, words)


@pytest.mark.parametrize("evidence", ["expected", "log"])
def test_an_add_whose_results_all_saturate_has_several_causes(evidence):
    scales = {
        f"{name}_{part}": value for name in ("X", "Y", "out") for part, value in (("scale", 0.5), ("zero_point", -128))
    }
    add = {"op": "cadence::quantized_add.per_tensor_out", "X": "x", "Y": "y", **scales, "out": "z"}
    program = program_of(add, inputs={"x": int8s(500), "y": int8s(500)})
    x, y = RANDOM(0).integers(-128, -70, (2, 500), np.int8)
    unsigned = np.minimum(x.view(np.uint8).astype(int) + y + 128, 127).astype(np.int8)
    line = f"dspsim crc32 instruction=0 result=0 value={zlib.crc32(unsigned):08x} DIFFERS\n"
    given = {"expected": [unsigned], "log": line.encode()}
    found = dspsim.verify(program, [x, y], **{evidence: given[evidence]}).mismatches[0]
    assert not found.explanation.explained and {"signedness", "zero-point"} <= {item.cause for item in found.candidates}


@pytest.mark.parametrize(("filler", "is_doubted"), [(0, True), (-1, False)])
def test_zeros_behind_a_pool_may_come_from_its_input(filler, is_doubted):
    pool = {"op": "aten::avg_pool2d.out", "self": "x", "kernel_size": [2, 2], "stride": [2, 2], "out": "a"}
    program = program_of({"op": "aten::neg.out", "self": "v", "out": "x"}, pool, inputs={"v": floats(1, 2, 16, 16)})
    inputs = [RANDOM(0).random((1, 2, 16, 16), np.float32)]
    found = explanation_of(program, inputs, 1, output((64, 128, filler % 256)))
    assert found.fits and ("in its input could give the same" in found.text) == is_doubted
    assert found.explained != is_doubted
