"""Operators follow the facts of a release, whatever its version."""

import re

import numpy as np
import pytest

import dspsim
from dspsim.ops.table import BUILT_IN
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.targets.releases import RELEASES, V0_5, V1_4, Release
from dspsim.targets.target import GENERIC, Target
from support import ROOT
from support.target_calls import S16, Example, conv, layer_norm, linear


@pytest.mark.parametrize("release", RELEASES.values(), ids=lambda release: release.name)
def test_a_release_names_only_operators_that_exist(release):
    named = {name for fact in release if isinstance(fact, frozenset) for name in fact}
    assert named <= set(BUILT_IN)


def test_operators_read_every_fact_and_never_the_version():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "dspsim" / "ops").rglob("*.py"))
    unread = set(Release._fields) - set(re.findall(r"\brelease\.(\w+)", source))
    read_by_methods = {"without_float16", "without_bfloat16", "approximate", "approximate_for_short_floats"}
    assert unread == {"version", *read_by_methods}


def sym_float_of_true(release):
    operator = BUILT_IN["executorch_prim::sym_float.Scalar"]
    return operator.prepare(KernelRuntimeContext(Target(GENERIC, release), operator.label), {"a": True})


def test_one_changed_fact_makes_a_release_between_two_others():
    assert sym_float_of_true(V0_5._replace(version=(1, 0), sym_float_takes_bool=True)) == [1.0]
    with pytest.raises(dspsim.Error, match="must be of type int or float"):
        sym_float_of_true(V1_4._replace(version=(1, 3), sym_float_takes_bool=False))


def test_overloads_of_one_function_differ_in_their_types():
    data, index = np.ones(2, np.float16), np.zeros(1, np.int64)
    assert dspsim.call("aten::scatter.src_out", data, 0, index, data * 2, target="reference").tolist() == [2, 1]
    assert dspsim.call("aten::scatter_add.out", data, 0, index, data * 2).tolist() == [3, 1]
    with pytest.raises(dspsim.Error, match="found float16"):
        dspsim.call("aten::scatter_add.out", data, 0, index, data * 2, target="reference")


def on(release, operator, *arguments, **options):
    return dspsim.call(operator, *arguments, target=f"generic@{release}", **options)


HALVES = np.float16([[2048, 1, 1, 1, 1]])
RAMP = np.linspace(-3, 3, 40).astype(np.float16)
IMAGE = np.arange(8, dtype=np.int8).reshape(1, 2, 2, 2)
DOUBLES = np.float64([[0.1, 0.7, 1.3]])
LARGE_SUM = (
    np.int8([[1, 1, 1]]),
    np.int8([[1, 1, 1]]),
    np.int32([2**24 + 2**17]),
    0,
    np.int32([0]),
    np.int32([2**30]),
    np.int32([-17]),
    0,
)

# For each fact of 1.0 to 1.3: the last release that has it, the next one, and a call that shows it.
AS_IN_0_5 = [
    ("1.3", "1.4", "aten::sum.IntList_out", (HALVES, [1])),
    ("1.3", "1.4", "aten::_softmax.out", (RAMP, 0, False)),
    ("1.3", "1.4", "cadence::im2row.per_tensor_out", (IMAGE, [2, 2], [1, 1], [0, 0], [1, 1], 0, True)),
    ("1.2", "1.3", "aten::sum.IntList_out", (np.float32([[-0.0, -0.0]]), [1])),
    ("1.1", "1.2", "aten::native_layer_norm.out", (DOUBLES, [3], None, None, 1e-5)),
    ("1.0", "1.1", "cadence::quantized_linear.out", LARGE_SUM),
]


@pytest.mark.parametrize(("last", "following", "operator", "arguments"), AS_IN_0_5)
def test_a_kernel_is_that_of_0_5_up_to_the_release_that_changed_it(last, following, operator, arguments):
    """The recordings vouch for 0.5 and 1.4. But 0.5 has no 16-bit sum, and rounds another way."""
    old, new = (np.asarray(on(release, operator, *arguments)[0]).tobytes() for release in (last, following))
    assert old != new == np.asarray(on("1.4", operator, *arguments)[0]).tobytes()
    if arguments[0] is HALVES:
        assert old == np.float16(2048).tobytes()
    elif arguments is LARGE_SUM:  # float32 loses each 1, which leaves a tie
        assert (old, new) == (bytes([64]), bytes([65]))
    else:
        assert old == np.asarray(on("0.5", operator, *arguments)[0]).tobytes()


def test_antialiasing_takes_four_taps_up_to_1_3():
    row = np.float32([[[[0, 0, 0, 0, 9, 9, 9, 9]]]])
    assert on("1.3", "aten::_upsample_bilinear2d_aa.out", row, [1, 1], False).item() == 0
    assert on("1.4", "aten::_upsample_bilinear2d_aa.out", row, [1, 1], False).item() == pytest.approx(4.5)


def test_avg_pool_takes_its_divisor_only_with_the_padding_counted_up_to_1_2():
    arguments = np.ones((1, 2, 2), np.float32), [2, 2], [2, 2], [0, 0], False, False, 8
    assert [on(release, "cadence::avg_pool2d.out", *arguments).item() for release in ("1.2", "1.3")] == [1, 0.5]


def test_1_6_reduces_a_channels_last_tensor_over_any_dimensions():
    data = np.arange(24.0).reshape(1, 2, 4, 3)
    tensor = dspsim.Tensor(data, dim_order="channels_last")
    assert on("1.6", "aten::var.correction_out", tensor, [1, 2], 0).tolist() == data.var((1, 2)).tolist()
    with pytest.raises(dspsim.Error, match="reads the wrong elements"):
        on("1.5", "aten::var.correction_out", tensor, [1, 2], 0)


def test_1_6_takes_transposed_weights_in_any_dim_order():
    image, weight = np.ones((1, 2, 1, 1), np.float32), np.arange(8, dtype=np.float32).reshape(2, 1, 2, 2)
    arguments = image, dspsim.Tensor(weight, dim_order=(1, 0, 2, 3)), None, [1], [0], [1], True, [0], 1
    assert on("1.6", "aten::convolution.out", *arguments).tolist() == weight.sum(0, keepdims=True).tolist()
    with pytest.raises(dspsim.Error, match="dim order"):
        on("1.5", "aten::convolution.out", *arguments)


def example_call(example):
    return example.operator, (), example.arguments


@pytest.mark.parametrize(
    ("refusing", "taking", "call"),
    [
        ("1.0", "1.1", example_call(linear(S16))),
        ("1.0", "1.1", ("cadence::dequantize_per_tensor.out", (np.int32([1]), 1.0, 0, 0, 1, "int32"), {})),
        ("1.1", "1.2", example_call(conv("conv2d_nhwc", groups=4))),
        ("1.4", "1.6", example_call(linear(form="tensor").changed(weight_zero_point=None))),
        ("1.4", "1.6", example_call(layer_norm().changed(input=layer_norm().arguments["input"].astype(S16)))),
        ("1.4", "1.6", ("aten::constant_pad_nd.out", (RAMP, [-1, 0]), {})),
        ("1.4", "1.6", ("aten::narrow_copy.out", (RAMP, -1, 0, 1), {})),
        ("1.5", "1.6", ("aten::arange.out", (True,), {})),
    ],
)
def test_a_refusal_names_the_first_release_that_takes_the_call(refusing, taking, call):
    operator, arguments, named = call
    with pytest.raises(dspsim.Error, match=f"ExecuTorch {taking} takes it, as target generic@{taking}"):
        on(refusing, operator, *arguments, **named)
    assert on(taking, operator, *arguments, **named).size


def test_the_typed_conv1d_of_1_2_misreads_the_compilers_lists():
    example = conv("conv1d_ncl%", stride=2).changed(stride=[1, 2], padding=[0, 1], dilation=[1, 1])
    assert np.array_equal(example.call("generic"), example.expected("generic"))
    with pytest.raises(dspsim.Error, match="takes the first element of stride"):
        example.call("generic@1.2")


@pytest.mark.parametrize(("dtype", "label"), [(np.float16, "approximate"), (np.float32, "recorded")])
def test_a_formula_that_is_unknown_is_labelled_approximate(dtype, label):
    example = Example("aten::var.correction_out", {"self": RAMP.astype(dtype)}, None)
    assert (example.prepared("generic@1.6").label, example.prepared("generic").label) == (label, "recorded")


def test_per_channel_convolution_is_only_modelled():
    example = conv("conv2d_nchw.out")
    varied = example.changed(bias_scale=np.linspace(0.001, 0.01, 8, dtype=np.float32))
    assert [item.prepared("generic@1.6").label for item in (example, varied)] == ["recorded", "modelled"]
    with pytest.raises(dspsim.Error, match="bias_scale must have 1 or 8"):
        example.changed(bias_scale=np.ones(3, np.float32)).call("generic")


def test_hardtanh_notes_a_bound_that_only_later_releases_take():
    example = Example("aten::hardtanh.out", {"self": np.int8([127]), "min_val": 0, "max_val": 127.5}, None)
    assert example.call("generic").tolist() == [127]
    rules = [[oddity.rule for oddity in example.prepared(name).oddities] for name in ("generic", "generic@1.6")]
    assert rules == [["refused"], []]
