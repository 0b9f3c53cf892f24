"""The Fourier transform along any axes, from its definition."""

import math

import numpy as np

from support.cases import Case


def transformed(values, axis, bins, scale):
    lines = np.moveaxis(values, axis, -1).astype(np.complex128)
    length = lines.shape[-1]
    real, imaginary = np.zeros((2, *lines.shape[:-1], bins))
    for k in range(bins):
        for j in range(length):
            angle = -math.tau * (k * j % length) / length
            cos, sin = math.cos(angle), math.sin(angle)
            if 4 * k * j % length == 0:
                cos, sin = round(cos), round(sin)
            real[..., k] += lines[..., j].real * cos - lines[..., j].imag * sin
            imaginary[..., k] += lines[..., j].real * sin + lines[..., j].imag * cos
    return np.moveaxis((real * scale + 1j * imaginary * scale).astype(np.complex64), -1, axis)


def fft_r2c(self, dim, normalization, onesided):
    count = np.float32(math.prod(self.shape[axis] for axis in dim))
    scale = float(np.float32(1) / {0: np.float32(1), 1: np.sqrt(count), 2: count}[normalization])
    result = transformed(self, dim[-1], self.shape[dim[-1]] // 2 + 1, scale)
    for axis in dim[:-1]:
        result = transformed(result, axis, result.shape[axis], 1.0)
    return np.ascontiguousarray(result)


SIGNAL = np.random.default_rng(0).standard_normal((3, 4, 5, 6)).astype(np.float32)
CASES = [
    Case("aten::_fft_r2c.out", {"self": SIGNAL, "dim": dim, "normalization": mode, "onesided": True}, fft_r2c)
    for dim, mode in [([3], 0), ([1], 1), ([0], 2), ([3, 0, 2], 1)]
]
