import math

import numpy as np
import pytest

from dspsim.kernels.elementwise.casts import Cast
from dspsim.kernels.engine.plan import run_once
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import SCALAR_TYPE_CODES, dtype_named, is_floating
from support.bits import assert_same_bits

DTYPES = [dtype_named(name) for name in SCALAR_TYPE_CODES]
SHORT_FLOATS = [dtype_named("float16"), dtype_named("bfloat16")]


def cast(source, dtype):
    out = Operand.allocated(dtype, source.shape)
    run_once(Cast(), [source], [out])
    return out.array()


def truncated_as_on_x86(value, dtype):
    if dtype == np.uint64 and value >= 2**63:
        return int(value) if value < 2**64 else 0
    limit = 2**63 if dtype.itemsize == 8 or dtype == np.uint32 else 2**31
    return int(value) if math.isfinite(value) and abs(value) < limit else -limit


def model(values, dtype):
    if dtype == values.dtype:
        return values
    with np.errstate(all="ignore"):
        if dtype in SHORT_FLOATS:
            return values.astype(np.float32).astype(dtype)
        if is_floating(values.dtype) and dtype.kind in "iu":
            integers = [truncated_as_on_x86(value, dtype) % 2**64 for value in values.astype(float).tolist()]
            return np.array(integers, np.uint64).astype(dtype)
        return values.astype(dtype)


def edges(dtype):
    near_powers = [sign * 2**power + step for power in range(65) for step in (-1, 0, 1) for sign in (1, -1)]
    if not is_floating(dtype):
        return np.array([value % 2**64 for value in near_powers], np.uint64).astype(dtype)
    specials = [np.nan, np.inf, -np.inf, -0.0, 1e-40, 1e300, 65519.999999, 1 + 2**-11 + 2**-40]
    with np.errstate(all="ignore"):
        return np.array([float(v) for v in near_powers] + [v * 0.75 for v in near_powers] + specials).astype(dtype)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_pair_of_types_in_every_layout(source):
    values = np.tile(edges(source), 2)
    operand = Operand.of(values)
    for dtype in DTYPES:
        expected = model(values, dtype)
        assert_same_bits(cast(operand, dtype), expected)
        assert_same_bits(cast(operand.reshape((values.size // 2, 2)).permute((1, 0)), dtype), expected.reshape(-1, 2).T)
        assert_same_bits(cast(operand.narrow(0, 7, 1).broadcast_to((600,)), dtype), expected[7].repeat(600))


@pytest.mark.parametrize("dtype", SHORT_FLOATS, ids=str)
def test_every_short_float_and_every_tie_between_two(dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        assert_same_bits(cast(Operand.of(every), wide.dtype), wide)
        ties = wide[:-1] / 2 + wide[1:] / 2
        values = np.concatenate([wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_same_bits(cast(Operand.of(values), dtype), values.astype(dtype))
