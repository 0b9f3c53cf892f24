"""What the recordings of quantized_decomposed and cortex_m cannot show: aborts, defects and older schemas."""

import json

import numpy as np
import pytest

import dspsim
from dspsim.ops.table import BUILT_IN
from support import DATA, cmsis_model
from support.recordings import Recording
from support.sequences import document, loaded, refusal

_rng = np.random.default_rng(0)


def aborts():
    for path in sorted((DATA / "recorded").glob("*/*.json")):
        index = json.loads(path.read_text("utf-8"))
        yield from (Recording(path.with_suffix(".pte"), index["target"], case) for case in index.get("aborts", []))


@pytest.mark.parametrize("recording", list(aborts()), ids=str)
def test_where_upstream_aborts_it_is_an_error(recording):
    assert refusal(lambda: recording.load().execute(recording.arrays(0, "input"))).code.name == "InvalidArgument"


def codes(*shape):
    return _rng.integers(-128, 128, shape, np.int8)


def layer(image, weight, filters=None, **changed):
    filters = filters or weight[0]
    return {
        "input": codes(*image),
        "weight": codes(*weight),
        "bias": np.arange(filters, dtype=np.int32),
        "stride": [1, 1],
        "padding": [0, 0],
        "dilation": [1, 1],
        "input_offset": 3,
        "output_offset": 0,
        "requantize_multipliers": np.full(filters, 2**30, np.int32),
        "requantize_shifts": np.full(filters, -8, np.int32),
        "activation_min": -128,
        "activation_max": 127,
    } | changed


def program_of(name, arguments, **tensor):
    """The first argument is the input, with these properties, and the others are constants."""
    (first, x), *others = arguments.items()
    written = {
        key: {"dtype": value.dtype.name, "shape": list(value.shape), "data": value.ravel().tolist()}
        if isinstance(value, np.ndarray)
        else value
        for key, value in others
    }
    inputs = {"x": {"dtype": x.dtype.name, "shape": list(x.shape), **tensor}}
    call = {"op": name, first: "x", **written, BUILT_IN[name].result_names[0]: "y"}
    return loaded(document([call], inputs, ["y"])), x


def found(program, target="generic"):
    findings = dspsim.check(program, target=target).findings
    return {item.rule: item.severity for item in findings if item.rule != "unregistered-operator"}


@pytest.mark.parametrize(
    ("target", "last", "unregistered"),
    [
        ("generic@1.4", "aten::sin.out", []),
        ("hifi4@1.4", "aten::sin.out", [2]),
        ("hifi4@1.4", "aten::neg.out", []),
    ],
)
@pytest.mark.parametrize("namespace", ["quantized_decomposed", "cortex_m"])
def test_check_assumes_that_the_library_is_linked(namespace, target, last, unregistered):
    numbers = {"scale": 0.5, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    instructions = [
        {"op": f"{namespace}::quantize_per_tensor.out", "input": "x", **numbers, "out": "q"},
        {"op": f"{namespace}::dequantize_per_tensor.out", "input": "q", **numbers, "out": "r"},
        {"op": last, "self": "r", "out": "y"},
    ]
    report = dspsim.check(loaded(document(instructions, {"x": "float32[4]"}, ["y"])), target=target, strict=True)
    assert [item.instruction for item in report.findings] == unregistered
    assert report.ok == (not unregistered)


def scratch(size):
    return np.zeros(size, np.uint8)


def linear(**changed):
    given = {"input": codes(2, 8), "weights": codes(3, 8), "bias": np.zeros(3, np.int32), "kernel_sum": None}
    scaling = {
        "requantize_multipliers": [2**30],
        "requantize_shifts": [-7],
        "activation_max": 127,
        "activation_min": -128,
    }
    return given | {"input_offset": 1, "filter_offset": 0, "output_offset": 0} | scaling | changed


def per_channel(zero_type):
    given = {"input": codes(1, 3, 2, 2), "scales": np.array([0.5, 2, 4]), "zero_points": np.array([1, 2, 3], zero_type)}
    return given | {"axis": 1, "quant_min": -128, "quant_max": 127, "dtype": "int8"}


def dequantized(input, scales, zero_points, **_):
    return (input - zero_points[:, None, None]) * scales[:, None, None]


def softmax(length):
    given = {"input": codes(1, length), "dim": -1, "input_zero_point": 0, "output_zero_point": -128}
    return given | {"input_multiplier": 2**30, "input_shift": 22, "diff_min": -248}


CONV, TRANSPOSED = "cortex_m::quantized_conv2d_nhwc.out", "cortex_m::quantized_transpose_conv2d_nhwc.out"
LINEAR, DEQUANTIZE = "cortex_m::quantized_linear.out", "quantized_decomposed::dequantize_per_channel.out"
UPSAMPLING = {"stride": [2, 2], "output_padding": [0, 0]}
POOL = {"input": codes(1, 3, 3, 2), "kernel_size": [2, 2], "stride": [1, 1], "padding": [2, 0], "dilation": [1, 1]}
POOL |= {
    "ceil_mode": False,
    "input_zero_point": 0,
    "output_zero_point": 0,
    "activation_min": -128,
    "activation_max": 127,
}
DEFECTS = [
    (
        "transposed-convolution",
        TRANSPOSED,
        layer((1, 3, 3, 6), (2, 4, 4, 6), padding=[1, 1], **UPSAMPLING),
        cmsis_model.transposed,
    ),
    (
        "transposed-convolution",
        TRANSPOSED,
        layer((1, 5, 5, 17), (2, 2, 2, 17), padding=[2, 0], **UPSAMPLING),
        cmsis_model.transposed,
    ),
    (
        "one-row-convolution",
        CONV,
        layer((1, 1, 10, 4), (4, 1, 3, 4), stride=[1, 2], padding=[0, 1], scratch=scratch(16)),
        cmsis_model.convolution,
    ),
    (
        "groups-without-bias",
        CONV,
        layer((1, 3, 3, 4), (2, 2, 2, 2), bias=None),
        lambda **given: cmsis_model.convolution(**given | {"bias": 0}),
    ),
    ("scratch-too-small", CONV, layer((1, 3, 3, 4), (2, 2, 2, 4), scratch=scratch(63)), cmsis_model.convolution),
    (
        "broken-broadcast",
        "cortex_m::maximum.out",
        {"self": codes(3, 2, 4), "other": codes(3, 1, 1)},
        lambda self, other: np.maximum(self, other),
    ),
    ("empty-window", "cortex_m::quantized_max_pool2d_nhwc.out", POOL, cmsis_model.maximum_pool),
    ("int32-zero-points", DEQUANTIZE, per_channel(np.int32), dequantized),
    ("per-channel-dim-order", DEQUANTIZE, per_channel(np.int64), dequantized),
]


@pytest.mark.parametrize("target", ["generic", "hifi4"])
@pytest.mark.parametrize(("rule", "name", "arguments", "model"), DEFECTS, ids=[row[0] for row in DEFECTS])
def test_a_defect_is_an_error_of_check_and_can_be_allowed(rule, name, arguments, model, target):
    program, x = program_of(
        name, arguments, **({"dim_order": "channels_last"} if rule == "per-channel-dim-order" else {})
    )
    assert [key for key, severity in found(program, target).items() if severity == "error"] == [rule]
    assert f"--allow {rule}" in str(refusal(program.load_method(target=target).execute, [x]))
    (result,) = program.load_method(target=target, allow=[rule]).execute([x])
    np.testing.assert_array_equal(result, model(**arguments))


@pytest.mark.parametrize(
    ("rule", "name", "arguments"),
    [
        ("wrong-without-helium", LINEAR, linear(bias=None, kernel_sum=np.zeros((1, 3), np.int32))),
        (
            "wrong-on-helium",
            CONV,
            layer((1, 1, 10, 4), (4, 1, 3, 4), stride=[1, 2], padding=[0, 1], scratch=scratch(48)),
        ),
        ("exported-for-one-core", CONV, layer((1, 3, 3, 3), (2, 2, 2, 3), scratch=scratch(48))),
        ("shift-overflow", LINEAR, linear(requantize_shifts=[-31])),
        ("shift-overflow", LINEAR, linear(requantize_shifts=[20])),
        ("ignored-argument", LINEAR, linear(requantize_shifts=[-7, -8, -7])),
        ("softmax-overflow", "cortex_m::softmax.out", softmax(256)),
        (
            "ambiguous-weight-layout",
            "cadence::quantized_w8a32_linear.out",
            {
                "input": np.ones((1, 4), np.float32),
                "weight": codes(4, 4),
                "w_scale": 1.0,
                "bias": codes(4),
                "b_scale": 1.0,
            },
        ),
        (None, LINEAR, linear(requantize_shifts=[2])),
        (None, "cortex_m::softmax.out", softmax(255)),
        (None, "cortex_m::maximum.out", {"self": codes(3, 2, 4), "other": codes(2, 4)}),
        (None, CONV, layer((1, 1, 9, 4), (4, 1, 3, 4), stride=[1, 2], padding=[0, 1], scratch=scratch(48))),
        (None, CONV, layer((1, 3, 3, 3), (2, 2, 2, 3), scratch=scratch(64))),
        (None, TRANSPOSED, layer((1, 3, 3, 17), (2, 4, 4, 17), padding=[1, 1], **UPSAMPLING)),
    ],
)
def test_warnings_and_their_sound_neighbours(rule, name, arguments):
    assert found(program_of(name, arguments)[0]) == ({rule: "warning"} if rule else {})


def test_four_paddings_are_refused_by_a_release_that_is_known_to_lack_them():
    arguments = layer((1, 4, 4, 2), (2, 3, 3, 2), stride=[2, 2], padding=[0, 0, 1, 1])
    np.testing.assert_array_equal(
        dspsim.call(CONV, target="generic@1.6", **arguments), cmsis_model.convolution(**arguments)
    )
    assert "padding must have two elements" in str(refusal(dspsim.call, CONV, target="generic@1.4", **arguments))


def test_an_average_pool_from_before_scratch_and_ceil_mode_runs():
    call = {"op": "cortex_m::quantized_avg_pool2d.out", "args": ["x", [2, 2], [2, 2], [0, 0], 0, 2**30, 0, "y", "y"]}
    program = loaded(document([call], {"x": "int8[1, 1, 2, 2]"}, ["y"], values={"y": "int8[1, 1, 1, 1]"}))
    assert program.load_method().execute([np.array([[[[-1, -2], [-3, 0]]]], np.int8)])[0].item() == -2


@pytest.mark.parametrize(
    ("release", "widths"),
    [("1.2", [(0, 0), (0, 0), (1, 0), (2, 1)]), ("1.3", [(0, 0), (2, 1), (0, 0), (1, 0)])],
)
def test_pad_takes_one_channel_for_channels_last_from_1_3(release, widths):
    x = codes(1, 1, 2, 3)
    result = dspsim.call("cortex_m::pad.out", x, [0, 0, 1, 2], [0, 0, 0, 1], 7, target=f"generic@{release}")
    np.testing.assert_array_equal(result, np.pad(x, widths, constant_values=7))


def test_the_add_of_1_0_is_a_defect():
    arguments = {"self": codes(2, 5) // 2, "other": codes(2, 5) // 2}
    for name, shift in (("self", 0), ("other", 0), ("output", -18)):
        arguments |= {f"{name}_zero_point": 0, f"{name}_multiplier": 2**30, f"{name}_shift": shift}
    program, x = program_of("cortex_m::quantized_add.out", arguments)
    assert found(program, "generic@1.0") == {"broken-add": "error"}
    assert found(program, "generic@1.1") == found(program) == {}
    assert "--allow broken-add" in str(refusal(program.load_method(target="generic@1.0").execute, [x]))
    (result,) = program.load_method(target="generic@1.0", allow=["broken-add"]).execute([x])
    np.testing.assert_array_equal(result, x + arguments["other"])


def test_limits_beyond_int8_wrap():
    arguments = linear(activation_max=300, activation_min=-200)
    np.testing.assert_array_equal(dspsim.call(LINEAR, **arguments), cmsis_model.linear(**arguments))


@pytest.mark.parametrize(
    ("order", "other", "odd"),
    [
        ("channels_last", (1, 3, 1, 1), False),
        ([0, 1, 2, 3], (1, 3, 1, 1), True),
        ("channels_last", (1, 3, 2, 2), True),
        ([0, 1, 2, 3], (1, 3, 2, 2), False),
    ],
)
def test_a_product_is_odd_only_if_it_pairs_the_wrong_elements(order, other, odd):
    arguments = {"self": codes(1, 3, 2, 2), "self_zero_point": 0, "other": codes(*other), "other_zero_point": 0}
    arguments |= {"output_zero_point": 0, "output_multiplier": 2**30, "output_shift": -6}
    program, x = program_of("cortex_m::quantized_mul.out", arguments, dim_order=order)
    meant = cmsis_model.twice_rounded(x.astype(np.int64) * arguments["other"], 2**30, -6).clip(-128, 127)
    assert (program.load_method().execute([x])[0] != meant).any() == odd
    assert found(program) == ({"dim-order-ignored": "warning"} if odd else {})
