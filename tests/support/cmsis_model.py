"""The layers of the Cortex-M backend, slowly, on images [batch, height, width, channels]."""

import numpy as np


def twice_rounded(sums, multipliers, shifts):
    shifts = np.asarray(shifts, np.int64)
    high = ((sums << np.maximum(shifts, 0)) * np.asarray(multipliers, np.int64) + 2**30) >> 31
    right = np.maximum(-shifts, 0)
    return np.sign(high) * ((abs(high) + (1 << right) // 2) >> right)


def once_rounded(sums, multipliers, shifts):
    shifts = np.asarray(shifts, np.int64)
    return (sums * np.asarray(multipliers, np.int64) + (1 << (30 - shifts))) >> (31 - shifts)


def _finished(sums, given, rounding):
    scaled = rounding(sums + given["bias"], given["requantize_multipliers"], given["requantize_shifts"])
    return np.clip(scaled + given["output_offset"], given["activation_min"], given["activation_max"]).astype(np.int8)


def _windows(image, taps, stride, padding, dilation=(1, 1), fill=0):
    """[batch, height, width, channels, rows, columns]"""
    padded = np.pad(image, [(0, 0), (padding[0], padding[-2]), (padding[1], padding[-1]), (0, 0)], constant_values=fill)
    extents = [(count - 1) * step + 1 for count, step in zip(taps, dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, extents, (1, 2))
    return windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def convolution(input, weight, stride, padding, dilation, input_offset, rounding=twice_rounded, fill=0, **given):
    """`fill` is what the padding adds, in the place of a pixel plus the offset."""
    windows = _windows(input.astype(np.int64) + input_offset, weight.shape[1:3], stride, padding, dilation, fill)
    groups = input.shape[3] // weight.shape[3]
    parts = zip(np.split(windows, groups, 3), np.split(weight.astype(np.int64), groups), strict=True)
    return _finished(np.concatenate([np.einsum("nhwcyx,oyxc->nhwo", *part) for part in parts], 3), given, rounding)


def depthwise(weight, **given):
    return convolution(weight=weight.transpose(3, 1, 2, 0), **given)


def transposed(input, weight, stride, padding, output_padding, input_offset, rounding=twice_rounded, **given):
    (batch, height, width, _), (filters, rows, columns, _) = input.shape, weight.shape
    ends = (height - 1) * stride[0] + rows + output_padding[0], (width - 1) * stride[1] + columns + output_padding[1]
    sums = np.zeros((batch, *ends, filters), np.int64)
    for y, x in np.ndindex(height, width):
        patch = np.einsum("nc,oyxc->nyxo", input[:, y, x].astype(np.int64) + input_offset, weight.astype(np.int64))
        sums[:, y * stride[0] : y * stride[0] + rows, x * stride[1] : x * stride[1] + columns] += patch
    return _finished(sums[:, padding[0] : ends[0] - padding[0], padding[1] : ends[1] - padding[1]], given, rounding)


def linear(input, weights, bias, kernel_sum, input_offset, filter_offset, rounding=twice_rounded, **given):
    rows = input.astype(np.int64) + (input_offset if kernel_sum is None else 0)
    sums = rows @ (weights.astype(np.int64) + filter_offset).T
    return _finished(sums, given | {"bias": bias if kernel_sum is None else kernel_sum.ravel()}, rounding)


def average_pool(input, kernel_size, stride, padding, ceil_mode):
    means = np.nanmean(_windows(input.astype(float), kernel_size, stride, padding, fill=np.nan), (4, 5))
    return np.trunc(means + np.copysign(0.5, means)).astype(np.int8)


def maximum_pool(input, kernel_size, stride, padding, activation_min, activation_max, **_):
    return _windows(input, kernel_size, stride, padding, fill=-128).max((4, 5)).clip(activation_min, activation_max)
