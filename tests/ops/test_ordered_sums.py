"""The kernels that work on many sums at once, against one sum at a time, at sizes around their blocks."""

import itertools

import numpy as np
import pytest

import dspsim
from support.bits import assert_same_bits

F = np.float32


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(F)


def in_order(terms):
    """Along the last dimension."""
    return np.cumsum(terms, -1, dtype=terms.dtype)[..., -1]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dims", [[0], [1], [3], [2, 3], [0, 2], [1, 3], [0, 1, 2, 3]], ids=str)
def test_reductions(dims, threads):
    x = noise(3, 19, 23, 29)
    x[1, 2, 3, 4] = np.nan
    terms = np.moveaxis(x, dims, range(-len(dims), 0))
    terms = terms.reshape(*terms.shape[: -len(dims)], -1)
    assert_same_bits(dspsim.call("aten::mean.out", x, dims, threads=threads), in_order(terms) / F(terms.shape[-1]))
    assert_same_bits(dspsim.call("aten::amax.out", x, dims, threads=threads), terms.max(-1))
    assert_same_bits(dspsim.call("aten::amin.out", x, dims, threads=threads), terms.min(-1))
    assert_same_bits(dspsim.call("aten::any.dims_out", x > 2, dims, threads=threads), (terms > 2).any(-1))


def test_a_float16_mean_sums_in_float32_only_since_1_0():
    x = np.ones((2, 4096), np.float16)
    assert dspsim.call("aten::mean.out", x, [1]).tolist() == [1, 1]
    assert dspsim.call("aten::mean.out", x, [1], target="reference").tolist() == [0.5, 0.5]  # 2048 + 1 is 2048


@pytest.mark.parametrize("rows", [1, 4, 5, 8, 9, 300])
def test_layer_norm(rows):
    x, (weight, bias) = noise(rows, 131), noise(2, 131)
    mean = in_order(x)[:, None] / F(131)
    deviation = np.sqrt(in_order(x * x)[:, None] / F(131) - mean * mean + F(1e-5))
    found = dspsim.call("aten::native_layer_norm.out", x, [131], weight, bias, 1e-5, threads=3)
    for result, expected in zip(found, [(x - mean) / deviation * weight + bias, mean, 1 / deviation], strict=True):
        assert_same_bits(result, expected)


@pytest.mark.parametrize("channels", [1, 3, 4, 5, 15, 16, 17, 40])
def test_pooling(channels):
    x = noise(2, channels, 21, 22)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (2, 3))[:, :, ::2].reshape(2, channels, 10, 21, 6)
    arguments = x, [3, 2], [2, 1], [0, 0]
    assert_same_bits(dspsim.call("aten::avg_pool2d.out", *arguments, threads=3), in_order(windows) / F(6))
    assert_same_bits(dspsim.call("cadence::avg_pool2d.out", *arguments, threads=3), in_order(windows) * (1 / F(6)))
    assert_same_bits(dspsim.call("aten::max_pool2d_with_indices.out", *arguments, threads=3)[0], windows.max(-1))


@pytest.mark.parametrize(("groups", "depth", "filters"), [(1, 3, 7), (1, 2, 17), (2, 2, 8), (3, 1, 1), (7, 1, 1)])
@pytest.mark.parametrize(("stride", "padding", "dilation"), [(1, 1, 1), (2, 0, 1), (3, 5, 2)])
def test_convolution(groups, depth, filters, stride, padding, dilation):
    x, weight, bias = noise(2, groups * depth, 19, 26), noise(groups * filters, depth, 3, 2), noise(groups * filters)
    arguments = x, weight, bias, [stride] * 2, [padding] * 2, [dilation] * 2, groups
    found = dspsim.call("cadence::conv2d.out", *arguments, threads=3)
    framed = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    expected = np.broadcast_to(bias[:, None, None], found.shape).copy()
    for out, channel, row, column in np.ndindex(weight.shape):
        plane = framed[:, out // filters * depth + channel, row * dilation :: stride, column * dilation :: stride]
        expected[:, out] += plane[:, : found.shape[2], : found.shape[3]] * weight[out, channel, row, column]
    assert found.shape[2] == (19 + 2 * padding - 2 * dilation - 1) // stride + 1
    assert_same_bits(found, expected)


@pytest.mark.parametrize("filters", [1, 3, 9])
def test_transposed_convolution(filters):
    for kernel, stride, padding, dilation in itertools.product([1, 4, 6], [1, 2, 3, 4], [0, 1, 5], [1, 2]):
        x, weight, bias, extra = noise(1, 2, 13), noise(2, filters, kernel), noise(filters), stride - 1
        length = 12 * stride + dilation * (kernel - 1) + 1 + extra
        expected = np.repeat(bias[None, :, None], length, 2)
        for at, channel, tap in np.ndindex(13, 2, kernel):
            expected[0, :, at * stride + tap * dilation] += x[0, channel, at] * weight[channel, :, tap]
        found = dspsim.call("aten::convolution.out", x, weight, bias, stride, padding, dilation, True, extra, 1)
        assert_same_bits(found, expected[:, :, padding : length - padding])
