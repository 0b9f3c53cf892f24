"""Slow models of each target's arithmetic, in Python's integers and NumPy's float32 scalars."""

import math
from fractions import Fraction

import numpy as np

F = np.float32


def saturated(value, dtype):
    return min(max(value, int(np.iinfo(dtype).min)), int(np.iinfo(dtype).max))


def half_up(value):
    return math.floor(Fraction(value) + Fraction(1, 2))


def half_away(value):
    return half_up(value) if value >= 0 else -half_up(-value)


def requantized(acc, multiplier, shift, rounding):
    high = Fraction(saturated(acc * 2 ** max(shift, 0), np.int32) * multiplier, 2**31)
    divisor = 2 ** max(-shift, 0)
    if rounding == "single":
        return half_up(high / divisor)
    return half_away(Fraction(-half_up(-high) if rounding == "double_negated" else half_up(high), divisor))


def float_scale(multiplier, shift):
    return F(multiplier * 2.0 ** (shift - 31))


def generic_rounding(value, zero):
    return round(float(value)) + zero


def local_rounding(value, zero):
    return half_away(float(value + F(zero)))


def onednn_rounding(value, zero):
    return round(float(value + F(zero)))


def each(function, values, dtype):
    """`function` of each element as a Python number, clamped if `dtype` is an integer type."""
    values = np.asarray(values)
    results = [function(value) for value in values.ravel().tolist()]
    return np.array([r if dtype == F else saturated(r, dtype) for r in results], dtype).reshape(values.shape)


def product_sums(rows, row_zero, columns, column_zero):
    """[..., M, K] by [..., N, K]."""
    return (rows.astype(object) - row_zero) @ np.swapaxes(columns.astype(object) - column_zero, -1, -2)


def windows(image, taps, stride, padding, dilation, size):
    """For each output position of an NCHW image, the (row, column, input row, input column) of its real taps."""
    for y, x in np.ndindex(*size):
        places = [
            (i, j, y * stride[0] + i * dilation[0] - padding[0], x * stride[1] + j * dilation[1] - padding[1])
            for i, j in np.ndindex(*taps)
        ]
        yield y, x, [place for place in places if 0 <= place[2] < image.shape[2] and 0 <= place[3] < image.shape[3]]


def output_size(image, taps, stride, padding, dilation):
    return [(image.shape[2 + a] + 2 * padding[a] - dilation[a] * (taps[a] - 1) - 1) // stride[a] + 1 for a in (0, 1)]


def convolution_sums(image, zero, weights, weight_zero, bias, stride, padding, dilation, size):
    """NCHW. The shapes give the groups."""
    (count, channels, _, _), (outputs, depth, *taps) = image.shape, weights.shape
    pixels, kernels = (image.astype(int) - zero).tolist(), (weights.astype(int) - weight_zero).tolist()
    sums = np.zeros((count, outputs, *size), object)
    for y, x, places in windows(image, taps, stride, padding, dilation, size):
        for n, o in np.ndindex(count, outputs):
            first = o // (outputs // (channels // depth)) * depth
            terms = (pixels[n][first + c][v][u] * kernels[o][c][i][j] for c in range(depth) for i, j, v, u in places)
            sums[n, o, y, x] = int(bias[o]) + sum(terms)
    return sums


def max_pool(image, taps, stride, padding, dilation, size):
    """NCHW."""
    result = np.zeros((*image.shape[:2], *size), image.dtype)
    for y, x, places in windows(image, taps, stride, padding, dilation, size):
        result[:, :, y, x] = np.max([image[:, :, v, u] for _, _, v, u in places], axis=0)
    return result


def hifi_conv_rounding(acc, bias_scale, out_scale, zero):
    multiplier = min(int(float(F(bias_scale) * (F(1) / F(out_scale))) * 2**31), 2**31 - 1)
    return half_up(Fraction(acc * multiplier, 2**31)) + zero


def hifi_layer_norm(rows, scale, zero, weight, bias, eps, out_scale, out_zero):
    result, scale, length = np.zeros_like(rows), F(scale), F(rows.shape[1])
    for number, row in enumerate((rows.astype(int) - zero).tolist()):
        mean = scale * F(sum(row)) / length
        variance = F(sum(value * value for value in row)) * (scale * scale) / length - mean * mean
        factor = F(1) / np.sqrt(variance + F(eps))
        for i, value in enumerate(row):
            real = (scale * F(value) - mean) * factor * weight[i] + bias[i]
            result[number, i] = saturated(local_rounding(real * (F(1) / F(out_scale)), out_zero), rows.dtype)
    return result
