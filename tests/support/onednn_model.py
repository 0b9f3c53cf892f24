"""oneDNN's references, one element at a time. Shares nothing with dspsim."""

import ctypes
import math
import operator
import struct

import numpy as np

from support.platforms import MATHS_LIBRARY

F = np.float32
FLOAT_MAX = np.finfo(F).max
_LIBM = ctypes.CDLL(MATHS_LIBRARY)
_OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_OPERATORS |= {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_OPERATORS |= {"min": lambda a, b: a if a < b else b, "max": lambda a, b: a if a > b else b}
BINARY = sorted(_OPERATORS)


def libm(name, *values):
    function = getattr(_LIBM, name + "f")
    function.restype = ctypes.c_float
    return F(function(*(ctypes.c_float(value) for value in values)))


def rounded(value, dtype, nan=None, top=2**31 - 1):
    """`nan` is what a NaN becomes in an integer type; by default, the minimum."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, min(np.iinfo(dtype).max, top)
        return (low if nan is None else nan) if value != value else round(max(low, min(high, float(value))))
    if dtype.name != "bfloat16" or value != value:
        return value
    (bits,) = struct.unpack("I", struct.pack("f", value))
    kept = bits & 0x80000000 if bits & 0x7F800000 == 0 else (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return struct.unpack("f", struct.pack("I", kept))[0]


def eltwise(name, x, alpha, beta, opencl, data_max=FLOAT_MAX):
    alpha, beta, one = F(alpha), F(beta), F(1)
    if x != x and not opencl:
        return x

    def logistic(v):
        return one / (one + libm("exp", -v)) if opencl or -v < F(88.722832) else F(0)

    def soft_relu(v, slope):
        bound = libm("log", data_max) if opencl else F(88.722832)
        return (libm("log1p", libm("exp", v * slope)) if v * slope < bound else v * slope) / slope

    def hardsigmoid():
        v = alpha * x + beta
        return F(0) if v <= 0 else one if v >= 1 else v

    def gelu_tanh():
        t = libm("tanh", F(math.sqrt(2 / math.pi)) * x * (one + F(0.044715) * x * x))
        return F(0.5) * x * (one + t) if opencl else F(0.5 * float(x) * (1 + float(t)))

    floored = x if x > alpha else alpha
    return {
        "relu": lambda: x if x > 0 else F(0) if opencl and alpha == 0 else x * alpha,
        "linear": lambda: alpha * x + beta,
        "abs": lambda: x if x > 0 else -x,
        "square": lambda: x * x,
        "round": lambda: libm("rint", x),
        "clip": lambda: beta if floored > beta else floored,
        "clip_v2": lambda: floored if floored < beta else beta,
        "hardsigmoid": hardsigmoid,
        "hardswish": lambda: x * hardsigmoid(),
        "elu": lambda: x if x > 0 else alpha * libm("expm1", x),
        "pow": lambda: alpha * libm("pow", x, beta),
        "logistic": lambda: logistic(x),
        "swish": lambda: x / (one + libm("exp", -alpha * x)) if opencl else x * logistic(alpha * x),
        "soft_relu": lambda: soft_relu(x, alpha),
        "mish": lambda: x * libm("tanh", soft_relu(x, one)),
        "gelu_erf": lambda: F(0.5) * x * (one + libm("erf", x * F(math.sqrt(0.5)))),
        "gelu_tanh": gelu_tanh,
    }.get(name, lambda: libm(name, x))()


def binary(name, x, y, opencl):
    if name == "prelu":
        return eltwise("relu", x, y, 0, opencl)
    return F("nan") if not opencl and (x != x or y != y) else F(_OPERATORS[name](x, y))


def float_sum(row, column, src_zeros, wei_zero, alpha=1):
    total = F(0)
    for k, (a, b) in enumerate(zip(row, column, strict=True)):
        total += F(alpha) * (F(a) - F(src_zeros[k % len(src_zeros)])) * (F(b) - F(wei_zero))
    return total


def integer_sum(row, column, src_zero, wei_zero):
    total = sum((int(a) - src_zero) * (int(b) - wei_zero) for a, b in zip(row, column, strict=True))
    return (total + 2**31) % 2**32 - 2**31


def each(shape, dtype, element):
    """The array of `element(index)`."""
    with np.errstate(all="ignore"):
        return np.array([element(index) for index in np.ndindex(shape)], np.float64).astype(dtype).reshape(shape)


def at(array, index):
    """An element of an array that broadcasts."""
    index = index[len(index) - array.ndim :]
    return array[tuple(i if length > 1 else 0 for i, length in zip(index, array.shape, strict=True))]


def offset(index, shape, outer, blocks):
    """Where an element lies, for dimensions in the order `outer` and then `blocks` of (dimension, size)."""
    index, shape, position, stride = list(index), list(shape), 0, 1
    for dimension, size in reversed(blocks):
        position += index[dimension] % size * stride
        index[dimension], shape[dimension], stride = (
            index[dimension] // size,
            -(-shape[dimension] // size),
            stride * size,
        )
    for dimension in reversed(outer):
        position, stride = position + index[dimension] * stride, stride * shape[dimension]
    return position, stride
