"""Running a kernel by itself, data with hard edges, and the slow definitions of a convolution and of each rounding."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Rounding

generators = st.integers(0, 2**32).map(np.random.default_rng)
FLOAT_ROUNDINGS = [rounding for rounding in Rounding if rounding < Rounding.DOUBLE]
INTEGER_ROUNDINGS = [rounding for rounding in Rounding if rounding >= Rounding.DOUBLE]


def run_kernel(kernel, inputs, dtype, shape, threads=1):
    """Twice, since a step must not depend on what it left in its scratch memory."""
    operands = tuple(x if isinstance(x, Operand) else Operand.of(x, constant=False) for x in inputs)
    out = Operand.allocated(np.dtype(dtype), tuple(shape))
    bound = BoundCalls(with_layout_copies(Call(kernel, operands, (out,))), threads)
    for _ in range(2):
        out.storage.data.fill(0xA5)
        bound.run()
    return out.array()


@np.vectorize(otypes=[np.float32])
def fused(a, b, c):
    """a * b + c of finite float32 values, rounded once, to the nearest and on a tie to the even."""
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    near = np.float32(float(exact))
    candidates = [near, np.nextafter(near, np.float32(np.inf)), np.nextafter(near, np.float32(-np.inf))]
    return min(candidates, key=lambda value: (abs(Fraction(float(value)) - exact), value.view(np.uint32) % 2))


def edgy(rng, dtype, shape):
    """Random integers, a third of them at the type's limits or next to zero."""
    info = np.iinfo(dtype)
    edges = rng.choice([info.min, info.max, info.min + 1, info.max - 1, 0, 1], shape)
    return np.where(rng.random(shape) < 1 / 3, edges, rng.integers(info.min, info.max + 1, shape)).astype(dtype)


def zero_points(dtype):
    info = np.iinfo(dtype)
    return st.sampled_from([info.min, info.max, 0]) | st.integers(info.min, info.max)


def convolved(image, weights, bias, window, groups, channel_major=False):
    """Adds one product after another in the arrays' own type."""
    outputs, *taps, channels = weights.shape
    padded = np.pad(image, [(0, 0), *((pad, pad) for pad in window.padding), (0, 0)])
    size = [(padded.shape[1 + a] - (taps[a] - 1) * window.dilation[a] - 1) // window.stride[a] + 1 for a in (0, 1)]
    sums = np.broadcast_to(bias, (len(image), *size, outputs)).copy()
    first_channels = np.arange(outputs) // (outputs // groups) * channels
    terms = list(np.ndindex(*taps, channels))
    for row, column, channel in sorted(terms, key=lambda term: term[2]) if channel_major else terms:
        under = padded[:, row * window.dilation[0] :: window.stride[0], column * window.dilation[1] :: window.stride[1]]
        sums += under[:, : size[0], : size[1], first_channels + channel] * weights[:, row, column, channel]
    return sums


def _away(value):
    return int(math.copysign(math.floor(abs(Fraction(value)) + Fraction(1, 2)), value))


def round_float(rounding, value, zero, info):
    """`value` is a scaled float32. Undefined conversions give what x86-64 does."""
    zero_first = rounding in (Rounding.ZERO_THEN_HALF_AWAY, Rounding.ZERO_THEN_HALF_EVEN)
    value = float(value + np.float32(zero) if zero_first else value)
    if rounding == Rounding.HALF_EVEN_THEN_ZERO:
        return int(np.float32(zero) + np.float32(round(value))) if abs(value) < 2**63 else info.min
    if math.isnan(value):
        return zero if not zero_first else info.min if info.bits == 32 else 0
    value = min(max(value, -(2.0**40)), 2.0**40)
    whole = round(value) if rounding == Rounding.ZERO_THEN_HALF_EVEN else _away(value)
    if not zero_first:
        return whole + zero
    return info.min if info.bits == 32 and whole >= 2**31 else whole


def round_sum(rounding, total, multiplier, shift):
    right = max(-shift, 0)
    product = min(max(total << max(shift, 0), -(2**31)), 2**31 - 1) * multiplier
    if rounding == Rounding.SINGLE:
        return (product + 2 ** (30 + right)) >> (31 + right)
    high = min((product + 2**30 - (rounding == Rounding.DOUBLE_NEGATED)) >> 31, 2**31 - 1)
    return _away(Fraction(high, 2**right))


def requantized(values, rule, dtype):
    """Element by element. Arrays in `rule` run along the last dimension."""
    info = np.iinfo(dtype)
    if rule.rounding >= Rounding.DOUBLE:
        columns = [part.ravel().tolist() for part in np.broadcast_arrays(values, rule.multiplier, rule.shift)]
        whole = [min(round_sum(rule.rounding, *row), 2**31 - 1) + rule.zero_point for row in zip(*columns, strict=True)]
    else:
        with np.errstate(all="ignore"):
            scaled = values.astype(np.float32) * np.float32(rule.prescale) * np.asarray(rule.scale, np.float32)
            whole = [round_float(rule.rounding, value, rule.zero_point, info) for value in scaled.ravel()]
    return np.array([min(max(value, info.min), info.max) for value in whole], dtype).reshape(values.shape)
