"""The C library's float32 functions on NumPy arrays. NumPy's own versions differ from them in the last bit."""

import numpy as np

from dspsim.kernels.elementwise._libm import apply_libm
from dspsim.program.dtypes import FLOAT32, Array


def libm_function(name: str, x: Array, exponent: float = 0.0) -> Array:
    """`name` is `erf`, `exp`, `expm1`, `log`, `log1p`, `tanh` or `pow`. Only `pow` reads `exponent`."""
    result = np.empty(x.shape, FLOAT32)
    apply_libm(name, np.ascontiguousarray(x).reshape(-1), exponent, result.reshape(-1))
    return result
