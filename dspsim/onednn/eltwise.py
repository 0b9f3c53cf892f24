"""The eltwise and binary post-ops, in float32 and in upstream's order of operations.

The OpenCL kernel (gpu/ocl/ocl_eltwise.h) and benchdnn (common/math_utils.hpp) spell a few of them differently.
"""

import numpy as np

from dspsim.kernels.elementwise.libm import libm_function
from dspsim.onednn.post_ops import PRELU
from dspsim.program.dtypes import FLOAT32, FLOAT64, Array, DType

_EXP_OVERFLOWS = np.float32(88.72283172607421875)
_SQRT_2_OVER_PI, _SQRT_HALF = np.float32(0.79788458347320556640625), np.float32(0.707106769084930419921875)
_GELU_CUBIC = np.float32(0.044715)
_ZERO, _HALF, _ONE, _NAN = np.float32(0), np.float32(0.5), np.float32(1), np.float32("nan")
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def binary(name: str, x: Array, y: Array, opencl: bool) -> Array:
    if name in _ARITHMETIC:
        return np.asarray(_ARITHMETIC[name](x, y))
    if name == PRELU:
        return _relu(x, y, opencl)
    if name in _COMPARISONS:
        result: Array = _COMPARISONS[name](x, y).astype(FLOAT32)
    else:
        result = np.where(x < y if name == "min" else x > y, x, y)
    if not opencl:
        np.copyto(result, _NAN, where=np.isnan(x) | np.isnan(y))
    return result


def eltwise(name: str, x: Array, alpha: float, beta: float, opencl: bool, dst_type: DType) -> Array:
    result = _formula(name.removesuffix("_dst"), x, np.float32(alpha), np.float32(beta), opencl, dst_type)
    if not opencl:
        np.copyto(result, _NAN, where=np.isnan(x))
    return result


def _formula(name: str, x: Array, alpha: np.float32, beta: np.float32, opencl: bool, dst_type: DType) -> Array:
    result: Array
    match name:
        case "relu":
            result = _relu(x, alpha, opencl)
        case "linear":
            result = alpha * x + beta
        case "abs":
            result = np.where(x > 0, x, -x)
        case "square":
            result = x * x
        case "sqrt":
            result = np.sqrt(x)
        case "round":
            result = np.rint(x)
        case "clip" | "clip_v2":
            result = np.where(x > alpha, x, alpha)
            np.copyto(result, beta, where=result > beta if name == "clip" else result >= beta)
        case "hardsigmoid" | "hardswish":
            result = alpha * x + beta
            np.copyto(result, _ZERO, where=result <= 0)
            np.copyto(result, _ONE, where=result >= 1)
            if name == "hardswish":
                result *= x
        case "elu":
            result = np.where(x > 0, x, alpha * libm_function("expm1", x))
        case "pow":
            result = alpha * libm_function("pow", x, float(beta))
        case "logistic":
            result = _logistic(x, opencl)
        case "swish":
            result = x / (_ONE + libm_function("exp", -alpha * x)) if opencl else x * _logistic(alpha * x, opencl)
        case "soft_relu":
            result = _soft_relu(x, alpha, opencl, dst_type)
        case "mish":
            result = libm_function("tanh", _soft_relu(x, _ONE, opencl, dst_type)) * x
        case "gelu_erf":
            result = (libm_function("erf", x * _SQRT_HALF) + _ONE) * (_HALF * x)
        case "gelu_tanh":
            result = libm_function("tanh", (_GELU_CUBIC * x * x + _ONE) * (_SQRT_2_OVER_PI * x))
            if opencl:
                result = (result + _ONE) * (_HALF * x)
            else:
                result = ((result.astype(FLOAT64) + 1) * (x.astype(FLOAT64) / 2)).astype(FLOAT32)
        case _:
            result = libm_function(name, x)
    return result


def _relu(x: Array, slope: Array | np.float32, opencl: bool) -> Array:
    below = x * slope
    if opencl:
        np.copyto(below, _ZERO, where=slope == 0)
    return np.where(x > 0, x, below)


def _logistic(x: Array, opencl: bool) -> Array:
    result: Array = _ONE / (_ONE + libm_function("exp", -x))
    if not opencl:
        np.copyto(result, _ZERO, where=~(-x < _EXP_OVERFLOWS))
    return result


def _soft_relu(x: Array, alpha: np.float32, opencl: bool, dst_type: DType) -> Array:
    bound = libm_function("log", np.array([_opencl_data_max(dst_type)], FLOAT32)) if opencl else _EXP_OVERFLOWS
    scaled = x * alpha
    result = libm_function("log1p", libm_function("exp", scaled))
    np.copyto(result, scaled, where=~(scaled < bound))
    result /= alpha
    return result


def _opencl_data_max(dtype: DType) -> float:
    """The type's largest value as the OpenCL kernel has it. Its soft_relu is linear above the logarithm of this.

    For bfloat16, the kernel uses that value's bit pattern as if it were the number.
    """
    if dtype.name == "bfloat16":
        return 0x7F7F
    return np.iinfo(dtype).max if dtype.kind in "iu" else float(np.finfo(dtype).max)
