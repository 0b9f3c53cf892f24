"""The target `onednn` against the slow models, and against the references that oneDNN's recordings hold."""

import numpy as np
import pytest

import dspsim
from dspsim import onednn
from support import target_calls as calls
from support import target_models as model
from support.bits import assert_same_bits
from support.small_programs import linear_chain
from support.target_calls import S8, S16, S32, U8, U16
from support.target_models import F

EITHER = (False, True)
MODELLED = [
    *((calls.quantize(dtype, typed), True) for dtype in (S8, U8, S32) for typed in EITHER),
    *((calls.dequantize(dtype, typed), dtype == S32) for dtype in (S8, U8, S32) for typed in EITHER),
    *((calls.matmul(dtype, typed), True) for dtype in (S8, U8) for typed in EITHER),
    *((calls.linear(U8, kind, form), True) for kind in ("linear", "fully_connected") for form in ("typed", "tensor")),
    (calls.linear(), True),
]
LEFT_GENERIC = [
    *(make(dtype, typed) for make in (calls.quantize, calls.dequantize) for dtype in (S16, U16) for typed in EITHER),
    calls.linear(S16),
    calls.matmul(S16),
    calls.conv("conv2d_nchw"),
    calls.add(),
]


def run(example):
    program, inputs = example.program()
    method = program.load_method(target="onednn")
    return method.execute(inputs)[0], next(iter(method.trace(inputs))).label


@pytest.mark.parametrize(("example", "differs"), MODELLED, ids=str)
def test_a_route_equals_its_model(example, differs, isa):
    result, label = run(example)
    assert_same_bits(result, example.expected("onednn"))
    assert_same_bits(example.call("onednn"), result)
    assert np.array_equal(example.call("generic"), result) != differs
    assert label == "modelled"


@pytest.mark.parametrize("example", LEFT_GENERIC, ids=str)
def test_the_rest_is_generic(example):
    result, label = run(example)
    assert_same_bits(result, example.expected("generic"))
    assert label == "recorded"


def test_linear_scales_its_bias_apart_from_the_sum_and_by_channel():
    """The bias nearly cancels the sum, so that the two roundings to float32 show."""
    source, weight = np.full((3, 1000), 127, S8), calls.values(S8, 200, 1000, spread=7, around=120)
    source[:, :5] = calls.values(S8, 3, 5, spread=2)
    sums = model.product_sums(source, 0, weight, 0)
    bias, multipliers = (-sums[0]).astype(S32), calls.values(S32, 200, spread=2**28, around=3 * 2**29)
    scales = [model.float_scale(multiplier, -4) for multiplier in multipliers.tolist()]
    expected = np.zeros(sums.shape, S8)
    for (row, column), acc in np.ndenumerate(sums):
        value = F(acc) * scales[column] + F(bias[column]) * scales[column]
        expected[row, column] = model.saturated(model.onednn_rounding(value, 3), S8)
    arguments = ("cadence::quantized_linear.out", source, weight, bias, 0, S32([0]), multipliers, S32([-4] * 200), 3)
    assert_same_bits(dspsim.call(*arguments, target="onednn"), expected)
    assert not np.array_equal(dspsim.call(*arguments), expected)

    attributes = "--attr-scales=wei:per_oc:1* --attr-zero-points=dst:common:3*"
    line = f"--matmul --dt=s8:s8:s8 --bia_dt=f32 {attributes} 3x1000:1000x200"
    arrays = {"src": source, "wei": weight.T, "wei_scales": F(scales), "bias": (bias.astype(F) * F(scales))[None]}
    assert_same_bits(onednn.parse(line).run(arrays)["dst"], expected)


@pytest.mark.parametrize(("dtype", "name"), [(S8, "s8"), (U8, "u8"), (S32, "s32")])
def test_quantize_and_dequantize_are_the_reorder_even_at_the_edges(dtype, name, isa):
    reals = np.tile(F([np.nan, np.inf, -np.inf, 3e9, -3e9, 2**30, -0.0, 1e-42, 0.75, -1.25]), 9)
    whole = calls.quantize(dtype).changed(input=reals, scale=-0.5, zero_point=3).call("onednn")
    line = f"--reorder --sdt=f32 --ddt={name} --attr-scales=dst:common:1* --attr-zero-points=dst:common:3* 90"
    assert_same_bits(whole, onednn.parse(line).run({"src": reals, "dst_scales": F([-0.5])})["dst"])
    back = calls.dequantize(dtype).changed(input=whole, scale=-0.5, zero_point=3).call("onednn")
    line = f"--reorder --sdt={name} --ddt=f32 --attr-scales=src:common:1* --attr-zero-points=src:common:3* 90"
    assert_same_bits(back, onednn.parse(line).run({"src": whole, "src_scales": F([-0.5])})["dst"])


def test_diff_shows_where_the_two_differ():
    program, inputs = linear_chain(2, rows=64)
    assert dspsim.diff(program, inputs, target="generic", against="onednn").mismatches[0].instruction == 0
