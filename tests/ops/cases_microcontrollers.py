"""The operators of microcontrollers, and the weight-only layers, that no recording covers."""

import numpy as np

from support import cmsis_model
from support.cases import Case

_rng = np.random.default_rng(0)


def _codes(*shape):
    return _rng.integers(-128, 128, shape, np.int8)


def _floats(*shape):
    return _rng.normal(size=shape).astype(np.float32)


def _layer(input, weight, filters, **more):
    return {
        "input": input,
        "weight": weight,
        "bias": _rng.integers(-5000, 5000, filters, np.int32),
        "stride": [2, 1],
        "padding": [2, 1],
        "dilation": [1, 1],
        "input_offset": 11,
        "output_offset": -3,
        "requantize_multipliers": _rng.integers(2**30, 2**31, filters, np.int32),
        "requantize_shifts": _rng.integers(-10, -7, filters, np.int32),
        "activation_min": -100,
        "activation_max": 90,
    } | more


def _real(codes, scale):
    return codes.astype(np.float32) * np.float32(scale)


def _linear(input, weight, w_scale, bias, b_scale):
    weights = _real(weight if weight.shape[1] == input.shape[-1] else weight.T, w_scale)
    total = _real(bias, b_scale)
    for k in range(input.shape[-1]):
        total = total + input[..., k, None] * weights[:, k]
    return total


def _conv(input, weight, w_scale, bias, b_scale):
    windows = np.concatenate([input[:, tap : input.shape[1] - 2 + tap] for tap in range(3)], 2)
    return _linear(windows, np.concatenate(list(weight), 1), w_scale, bias, b_scale).swapaxes(1, 2)


def _saturated_gru(
    inputs, hidden, weights_inputs, w_i_scale, weights_hidden, w_h_scale, bias_inputs, b_scale, bias_hidden
):
    """Every gate is so far from 0 that no C library's last bits matter."""
    i_r, i_z, i_n = np.split(_linear(inputs, weights_inputs, w_i_scale, bias_inputs, b_scale), 3, -1)
    h_r, h_z, h_n = np.split(_linear(hidden, weights_hidden, w_h_scale, bias_hidden, b_scale), 3, -1)
    new = i_n + (i_r + h_r > 0) * h_n
    assert min(abs(gate).min() for gate in (i_r + h_r, i_z + h_z, new)) > 200
    return np.stack([np.where(i_z + h_z > 0, hidden, np.sign(new))] * 2)


_POOL = {"input": _codes(2, 7, 6, 5), "kernel_size": [3, 2], "stride": [2, 3], "padding": [1, 1]}
_MAXIMUM = {"dilation": [1, 1], "ceil_mode": False, "input_zero_point": 4, "output_zero_point": 4}
_SCALED = {"w_scale": 0.013, "b_scale": 0.21}
CASES = [
    Case(
        "cortex_m::quantized_conv2d_nhwc.out",
        _layer(_codes(2, 6, 5, 4), _codes(6, 3, 2, 2), 6),
        cmsis_model.convolution,
    ),
    Case(
        "cortex_m::quantized_conv2d_nhwc.out",
        _layer(_codes(1, 6, 6, 3), _codes(4, 3, 3, 3), 4, stride=[2, 2], padding=[0, 0, 1, 1]),
        cmsis_model.convolution,
    ),
    Case(
        "cortex_m::quantized_depthwise_conv2d_nhwc.out",
        _layer(_codes(1, 6, 5, 3), _codes(1, 3, 2, 6), 6, depth_multiplier=2, dilation=[1, 2]),
        cmsis_model.depthwise,
    ),
    Case(
        "cortex_m::quantized_transpose_conv2d_nhwc.out",
        _layer(_codes(2, 3, 4, 17), _codes(3, 4, 3, 17), 3, output_padding=[1, 0]),
        cmsis_model.transposed,
    ),
    Case("cortex_m::quantized_avg_pool2d_nhwc.out", _POOL | {"ceil_mode": False}, cmsis_model.average_pool),
    Case(
        "cortex_m::quantized_max_pool2d_nhwc.out",
        _POOL | _MAXIMUM | {"activation_min": 4, "activation_max": 100},
        cmsis_model.maximum_pool,
    ),
    Case(
        "cadence::quantized_w8a32_linear.out",
        {"input": _floats(2, 1, 8), "weight": _codes(5, 8), "bias": _codes(5), **_SCALED},
        _linear,
    ),
    Case(
        "cadence::quantized_w8a32_linear.out",
        {"input": _floats(1, 8), "weight": _codes(8, 4), "bias": _codes(4), **_SCALED},
        _linear,
    ),
    Case(
        "cadence::quantized_w8a32_conv.out",
        {"input": _floats(2, 7, 4), "weight": _codes(3, 8, 4), "bias": _codes(8), **_SCALED},
        _conv,
    ),
    Case(
        "cadence::quantized_w8a32_gru.out",
        {
            "inputs": _floats(1, 1, 6),
            "hidden": _floats(1, 1, 12),
            "weights_inputs": _codes(36, 6),
            "w_i_scale": 300.0,
            "weights_hidden": _codes(36, 12),
            "w_h_scale": 500.0,
            "bias_inputs": _codes(36),
            "b_scale": 400.0,
            "bias_hidden": _codes(36),
        },
        _saturated_gru,
    ),
]
