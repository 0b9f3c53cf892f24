"""The ways in which attention writes its mask all reach the softmax by table, with the same bits."""

import numpy as np
import pytest

from dspsim.api.method import interpreter_of
from dspsim.runtime.profile import profile
from support.bits import assert_same_bits
from support.small_programs import program_of

SHAPE = [1, 3, 20, 20]
LIMITS = {"quant_min": -128, "quant_max": 127, "dtype": "int8"}
FUTURE = np.triu(np.ones((20, 20), bool), 1)


def add(first, second):
    return [("aten::add.out", {"self": first, "other": second, "out": "masked"})]


def where(condition, first, second):
    return [("aten::where.self_out", {"condition": condition, "self": first, "other": second, "out": "masked"})]


def number(value):
    return np.array(value, np.float32)


BY_TABLE = {
    "added": add("scores", "padding"),
    "added first": add("padding", "scores"),
    "expanded": [("aten::expand_copy.out", {"self": "padding", "size": SHAPE, "out": "all"}), *add("scores", "all")],
    "behind a view": [("aten::view_copy.out", {"self": "scores", "size": [3, 20, 20], "out": "v"}), *add("v", "bias")],
    "one for each row": add("scores", np.arange(20, dtype=np.float32)[:, None] * -500),
    "filled": where(FUTURE, number(-np.inf), "scores"),
    "kept": where("flags", "scores", np.full(SHAPE, -1e4, np.float32)),
    "filled with little": where("flags", number(-1), "scores"),
}
IN_FULL = {
    "filled with 0": where("flags", number(0), "scores"),
    "filled with NaN": where("flags", number(np.nan), "scores"),
    "filled with an input": where(FUTURE, "bias", "scores"),
    "multiplied": [("aten::mul.out", {"self": "scores", "other": "padding", "out": "masked"})],
}


@pytest.mark.parametrize("dim", [-1, 2])
@pytest.mark.parametrize("form", BY_TABLE | IN_FULL)
def test_a_masked_softmax(form, dim, monkeypatch):
    rng = np.random.default_rng(0)
    inputs = {
        "q": rng.integers(-128, 128, SHAPE, np.int8),
        "padding": np.where(np.arange(20) < 17, 0, -1e4).astype(np.float32),
        "bias": rng.normal(size=(20, 20)).astype(np.float32),
        "flags": rng.random((3, 1, 20)) < 0.5,
    }
    instructions = [
        (
            "cadence::dequantize_per_tensor.out",
            {"input": "q", "scale": 0.1, "zero_point": 5, **LIMITS, "out": "scores"},
        ),
        *(BY_TABLE | IN_FULL)[form],
        ("aten::_softmax.out", {"self": "masked", "dim": dim, "half_to_float": False, "out": "y"}),
    ]
    types, outputs = {name: f"{x.dtype.name}{list(x.shape)}" for name, x in inputs.items()}, []
    for optimize in "01":
        monkeypatch.setenv("DSPSIM_OPTIMIZE", optimize)
        method = program_of(*instructions, inputs=types).load_method()
        outputs += method.execute(list(inputs.values()))
    assert_same_bits(outputs[1], outputs[0])
    if dim == -1:
        kernels = [row.kernel for row in profile(interpreter_of(method), list(inputs.values()), 1)[0]]
        assert ("ByteSoftmax" in kernels) == (form in BY_TABLE) != ("Softmax" in kernels)
