"""Pointwise calls joined into a Pipeline, against NumPy and against the calls one by one."""

import numpy as np
import pytest
from hypothesis import given, settings

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.kernels.elementwise.pipeline import MOST_LINKS
from dspsim.optimize import pipelines
from dspsim.runtime.profile import profile
from dspsim.sequence.reading import build_program
from support.bits import assert_same_bits
from support.kernels import generators
from support.random_sequences import random_sequence
from support.small_programs import program_of


@pytest.fixture(autouse=True)
def optimiser_on(monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", "1")


def run(inputs, instructions, threads=1, **rest):
    """The outputs, and the kernels that made them."""
    types = {name: f"{x.dtype.name}{list(x.shape)}" for name, x in inputs.items()}
    method, arrays = program_of(*instructions, inputs=types, **rest).load_method(threads=threads), list(inputs.values())
    return method.execute(arrays), [row.kernel for row in profile(interpreter_of(method), arrays, 1)[0]]


def binary(name, first, second, out):
    return f"aten::{name}.out", {"self": first, "other": second, "out": out}


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("length", [3, 4, 5, 17, 127, 128, 511, 512, 513, 1025])
def test_a_residual_between_quantizers_with_a_row_and_a_column_repeated(isa, length, threads):
    q = np.random.default_rng(0).integers(-128, 128, (5000 // length + 3, length), np.int8)
    row, column = normal(length), normal(len(q), 1)
    limits = {"quant_min": -128, "quant_max": 127, "dtype": "int8"}
    instructions = [
        ("cadence::dequantize_per_tensor.out", {"input": "q", "scale": 0.03, "zero_point": 5, **limits, "out": "a"}),
        binary("add", "a", "row", "b"),
        binary("mul", "column", "b", "c"),
        ("cadence::quantize_per_tensor.out", {"input": "c", "scale": 0.0625, "zero_point": -3, **limits, "out": "y"}),
    ]
    [found], kernels = run({"q": q, "row": row, "column": column}, instructions, threads)
    reals = column * (np.float32(0.03) * (q.astype(np.float32) - 5) + row)
    assert_same_bits(found, np.clip(np.rint(reals * 16) - 3, -128, 127).astype(np.int8))
    assert (kernels == ["Pipeline"]) == (length not in (128, 511))  # neither gathered nor a whole tile


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("count", [MOST_LINKS, MOST_LINKS + 1, 3 * MOST_LINKS])
def test_a_long_run_with_a_number_in_each_link(count, dtype):
    expected = x = (normal(5000) * 100).astype(dtype)
    numbers = [np.array(index + 2, dtype) for index in range(count)]
    names = ["x", *(f"v{index}" for index in range(count))]
    instructions = [binary(("mul", "add")[i % 2], names[i], numbers[i], names[i + 1]) for i in range(count)]
    for index, number in enumerate(numbers):
        expected = expected + number if index % 2 else expected * number
    [found], kernels = run({"x": x}, instructions)
    assert_same_bits(found, expected)
    assert len(kernels) == -(-count // MOST_LINKS)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
@pytest.mark.parametrize(("width", "step"), [(2, 1), (4, 1), (16, 1), (17, 1), (127, 1), (9, 3)])
def test_one_call_on_short_rows_of_a_slice(dtype, width, step):
    x, flags = (normal(3, 70, 2 * width * step) * 50).astype(dtype), normal(3, 1, width) > 0
    cut = {"self": "x", "dim": 2, "start": 1, "end": 1 + width * step, "step": step, "out": "a"}
    choice = {"condition": "flags", "self": "a", "other": np.array(7, dtype), "out": "y"}
    instructions = [("aten::slice_copy.Tensor_out", cut), ("aten::where.self_out", choice)]
    [found], kernels = run({"x": x, "flags": flags}, instructions, threads=2)
    assert_same_bits(found, np.where(flags, x[..., 1 : 1 + width * step : step], np.array(7, dtype)))
    assert kernels[-1] == "Pipeline"


def test_a_tree_with_more_inputs_than_one_pipeline_takes():
    a, b, c, d = normal(4, 5000)
    instructions = [binary("mul", "a", "b", "ab"), binary("mul", "c", "d", "cd"), binary("add", "ab", "cd", "y")]
    [found], kernels = run({"a": a, "b": b, "c": c, "d": d}, instructions)
    assert_same_bits(found, a * b + c * d)
    assert kernels == ["Binary", "Pipeline"]


def test_a_result_that_is_also_an_output_is_stored():
    x = normal(5000)
    instructions = [binary("add", "x", "x", "a"), binary("mul", "a", "a", "b"), binary("mul", "b", "b", "y")]
    found, kernels = run({"x": x}, instructions, outputs=["y", "a"])
    assert_same_bits(found[0], np.square(np.square(x + x)))
    assert_same_bits(found[1], x + x)
    assert kernels == ["Binary", "Pipeline"]


def test_a_division_that_fails_is_still_located():
    x = np.arange(5000)
    division = "aten::div.out_mode", {"self": "x", "other": "a", "rounding_mode": "trunc", "out": "b"}
    with pytest.raises(dspsim.Error, match=r"instruction 1 .*divided by zero"):
        run({"x": x}, [binary("add", "x", "x", "a"), division, binary("add", "b", "x", "y")])


@settings(max_examples=60)
@given(generators)
def test_random_sequences_with_every_pipeline_formed(rng):
    document, x = random_sequence(rng, 16)
    outputs = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipelines, "_SMALLEST_BYTES", 0)
        patch.setattr(pipelines, "_MANY_ROWS", 1)
        for optimize in "01":
            patch.setenv("DSPSIM_OPTIMIZE", optimize)
            outputs.append(dspsim.Program(build_program(document)).load_method().execute([x]))
    for expected, found in zip(*outputs, strict=True):
        assert_same_bits(found, expected)
