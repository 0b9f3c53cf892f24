"""Rounds float32 results to a destination's type."""

from typing import NamedTuple

import numpy as np

from dspsim.onednn.values import INT32_MAX
from dspsim.program.dtypes import FLOAT32, INT32, Array, DType

_LARGEST_FLOAT_IN_INT32 = 2147483520
_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


class SaturationRule(NamedTuple):
    """The two things on which oneDNN's references disagree when they convert to an integer."""

    nan_is_zero: bool  # or else the type's minimum
    int32_top: int


REORDER = SaturationRule(False, _LARGEST_FLOAT_IN_INT32)
BENCHDNN = SaturationRule(False, INT32_MAX)
OPENCL = SaturationRule(True, INT32_MAX)


def convert(values: Array, dtype: DType, saturation: SaturationRule) -> Array:
    """To nearest even. `values` is float32, and may be overwritten."""
    if dtype == FLOAT32:
        return values
    if dtype.kind not in "iu":
        np.multiply(values, 0, out=values, where=np.abs(values) < _SMALLEST_NORMAL)
        return values.astype(dtype)
    bounds = np.iinfo(dtype)
    past_top = values > _LARGEST_FLOAT_IN_INT32 if dtype == INT32 else None
    np.copyto(values, 0 if saturation.nan_is_zero else bounds.min, where=np.isnan(values))
    np.clip(values, np.float32(bounds.min), np.float32(min(bounds.max, _LARGEST_FLOAT_IN_INT32)), out=values)
    result: Array = np.rint(values, out=values).astype(dtype)
    if past_top is not None:
        result[past_top] = saturation.int32_top
    return result
