"""Overloads that no recording covers."""

import numpy as np

from support.cases import Case

_rng = np.random.default_rng(0)
_CODES = _rng.integers(-128, 128, (5, 6), np.int8)
_FLOATS = _rng.normal(size=(5, 6)).astype(np.float32)


def _linear(input, weight, bias):
    total = np.broadcast_to(bias, (len(input), len(weight)))
    for k in range(input.shape[1]):
        total = total + input[:, k, None] * weight[:, k]
    return total


def _relu(X, X_zero_point, out_zero_point, out_multiplier, out_shift):
    differences = np.maximum(X.astype(int) - X_zero_point, 0).astype(np.int8)
    return np.clip(
        np.rint(differences * (out_multiplier / 2.0 ** (31 - out_shift))) + out_zero_point, -128, 127
    ).astype(X.dtype)


_RELU = {"X_zero_point": -20, "out_multiplier": 2**30, "out_shift": 0}
CASES = [
    Case("aten::linear.out", {"input": _FLOATS, "weight": _FLOATS[:3], "bias": _FLOATS[0, :3]}, _linear),
    Case("aten::linear.out", {"input": _FLOATS, "weight": _FLOATS[:3], "bias": _FLOATS[0, :1]}, _linear),
    Case(
        "cadence::quantized_relu_per_tensor.out",
        {"X": _CODES, "out_zero_point": 3, **{name: np.array([value], np.int32) for name, value in _RELU.items()}},
        _relu,
    ),
]
