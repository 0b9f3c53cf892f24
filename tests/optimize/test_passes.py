"""That each pass does its work, as `dspsim profile` shows it."""

import json

import numpy as np
import pytest
from hypothesis import given, settings

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.cli import main
from dspsim.kernels.operand import Operand
from dspsim.optimize._views import Alias
from dspsim.runtime.profile import profile
from support import DATA, MODELS
from support.kernels import generators
from support.small_programs import program_of


@pytest.fixture(autouse=True)
def optimiser_on(monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", "1")


def kernels_of(program):
    method = program.load_method()
    inputs = [np.ones(info.shape, info.dtype) for info in method.inputs]
    return [row.kernel for row in profile(interpreter_of(method), inputs, 1)[0]]


@pytest.mark.parametrize(
    "path", [MODELS / "kws_dscnn.pte", DATA / "recorded/generic/kws_dscnn_opt3.pte"], ids=["1", "3"]
)
def test_convolutions_follow_each_other_with_no_relu_or_permutation_between(path):
    ending = ["Dequantize", "Reduce", "Quantize", "IntegerProduct", "Dequantize"]
    assert kernels_of(dspsim.load(path)) == ["Quantize", *["IntegerProduct"] * 9, *ending]


def test_softmax_and_gelu_between_quantizers_need_no_floats():
    kernels = kernels_of(dspsim.load(MODELS / "transformer_encoder.pte"))
    assert kernels.count("ByteSoftmax") == 2
    assert not {"Softmax", "Unary", "LookUp"} & set(kernels)


def test_permutations_cancel_across_a_pointwise_call():
    instructions = [
        ("aten::permute_copy.out", {"self": "x", "dims": [1, 2, 0], "out": "a"}),
        ("aten::neg.out", {"self": "a", "out": "b"}),
        ("aten::permute_copy.out", {"self": "b", "dims": [2, 0, 1], "out": "c"}),
    ]
    assert kernels_of(program_of(*instructions, inputs={"x": "float32[2, 3, 4]"})) == ["Unary"]


def test_padding_by_reflection_keeps_channels_last():
    instructions = [
        ("aten::permute_copy.out", {"self": "x", "dims": [0, 3, 1, 2], "out": "a"}),
        ("aten::reflection_pad2d.out", {"self": "a", "padding": [1, 2, 2, 1], "out": "b"}),
        ("aten::permute_copy.out", {"self": "b", "dims": [0, 2, 3, 1], "out": "c"}),
    ]
    program = program_of(*instructions, inputs={"x": "float32[2, 4, 5, 3]"})
    x = np.arange(120, dtype="f4").reshape(2, 4, 5, 3)
    assert "Copy" not in kernels_of(program)
    expected = np.pad(x, [(0, 0), (2, 1), (1, 2), (0, 0)], "reflect")
    assert program.load_method().execute([x])[0].tolist() == expected.tolist()


def test_a_call_that_can_fail_stays_though_its_result_is_unused():
    instructions = [
        ("aten::embedding.out", {"weight": np.ones((3, 2), "f4"), "indices": "x", "out": "unused"}),
        ("aten::neg.out", {"self": "x", "out": "y"}),
    ]
    with pytest.raises(dspsim.Error, match=r"instruction 0 .*found 3"):
        program_of(*instructions, inputs={"x": "int64[1]"}).load_method().execute([[3]])


def _random_view(rng, operand):
    operand = operand.permute(rng.permutation(len(operand.shape)).tolist())
    dim = int(rng.integers(len(operand.shape)))
    start, step = int(rng.integers(operand.shape[dim])), int(rng.integers(1, 4))
    return operand.narrow(dim, start, -((start - operand.shape[dim]) // step), step) if rng.random() < 0.5 else operand


@settings(max_examples=400)
@given(generators)
def test_a_view_read_from_its_origin_has_the_same_elements(rng):
    shape = rng.choice([1, 2, 3, 4, 6], 3).tolist()
    source = _random_view(rng, Operand.of(np.arange(np.prod(shape)).reshape(shape)))
    temporary = Operand.of(source.array().copy())
    rows = int(rng.choice([size for size in range(1, 13) if source.size % size == 0]))
    view = _random_view(rng, temporary.reshape((rows, source.size // rows)))
    assert Alias(temporary, source).view(temporary).array().tolist() == source.array().tolist()
    if (found := Alias(temporary, source).view(view, split=True)) is not None:
        assert found.array().ravel().tolist() == view.array().ravel().tolist()


def test_the_profile_covers_each_instruction_and_disowns_dsp_cycles(capsys, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", "0")
    command = ["profile", str(MODELS / "kws_dscnn.pte"), "--runs", "2"]
    assert main(command) == 0
    assert "not DSP cycles" in capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [row["instructions"] for row in report["instructions"]] == [[at] for at in range(24)]
    assert report["instructions"][1]["operations"] == 2 * (64 * 25 * 5) * (10 * 4)
    assert any("depthwise" in row["kernels"][0] for row in report["kernels"])
