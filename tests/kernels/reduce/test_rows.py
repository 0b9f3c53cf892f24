"""Layer norm and softmax."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dspsim.kernels.maths.functions import Maths
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.quantize.requantization import Requantization
from dspsim.kernels.reduce.layer_norm import QuantizedLayerNorm
from dspsim.kernels.reduce.softmax import ByteSoftmax, QuantizedSoftmax, Softmax
from support.bits import assert_same_bits
from support.kernels import FLOAT_ROUNDINGS, edgy, fused, generators, requantized, run_kernel, zero_points

pytestmark = pytest.mark.usefixtures("isa")

shapes = st.tuples(st.sampled_from([1, 3, 4, 5, 8, 9]), st.sampled_from([1, 2, 7, 8, 15, 16, 17, 32, 33, 64, 65, 100]))
byte_types, roundings = st.sampled_from(["int8", "uint8"]), st.sampled_from(FLOAT_ROUNDINGS)
libraries = st.sampled_from(MathsLibrary)


def exponentials(reals, library):
    """Each row's terms, and their sum in order."""
    terms = run_kernel(Maths("exp", library), [reals - reals.max(-1, keepdims=True)], "float32", reals.shape)
    return terms, np.add.accumulate(terms, -1)[..., -1:]


@given(generators, shapes, byte_types, roundings, st.floats(0.001, 1), st.booleans(), st.data())
def test_layer_norm(rng, shape, dtype, rounding, scale, fuses, data):
    values, zero, length = edgy(rng, dtype, shape), data.draw(zero_points(dtype)), shape[1]
    weight, bias = rng.normal(size=(2, length)).astype(np.float32)
    centred = values.astype(np.int64) - zero
    mean = (scale * centred.sum(1, keepdims=True) / length).astype(np.float32)
    variance = ((centred**2).sum(1, keepdims=True) * scale * scale / length - mean * mean).astype(np.float32)
    with np.errstate(invalid="ignore"):  # rounding can make a variance of nearly 0 negative
        factor = (1 / np.sqrt(variance.astype(np.float64) + 1e-5)).astype(np.float32)
    reals = (np.float32(scale) * centred.astype(np.float32) - mean) * factor
    assume(not fuses or np.isfinite(reals).all())
    reals = fused(reals, weight, bias) if fuses else reals * weight + bias
    rule = Requantization(rounding, 40.0, data.draw(zero_points(dtype)))
    found = run_kernel(QuantizedLayerNorm(rule, scale, zero, 1e-5, fused=fuses), [values, weight, bias], dtype, shape)
    assert_same_bits(found, requantized(reals, rule, dtype))


@given(generators, shapes, st.sampled_from([-np.inf, -1e9, -103.0, -150.0]), libraries)
def test_float_softmax_with_a_mask(rng, shape, mask, library):
    reals = rng.normal(0, 4, shape).astype(np.float32)
    reals[:, 1::3] = mask
    terms, total = exponentials(reals, library)
    assert_same_bits(run_kernel(Softmax(False, reals.dtype, library), [reals], "float32", shape), terms / total)


@given(generators, shapes, byte_types, st.none() | roundings, libraries)
def test_softmax_by_table(rng, shape, dtype, rounding, library):
    values, low = edgy(rng, dtype, shape) // int(rng.choice([1, 8])), np.iinfo(dtype).min
    rising = np.sort(rng.normal(0, 20, 256)).astype(np.float32)
    terms, total = exponentials(rising[values.astype(int) - low], library)
    rule = None if rounding is None else Requantization(rounding, 255.0, -128)
    found = run_kernel(ByteSoftmax(rule, np.roll(rising, low), library), [values], "int8" if rule else "float32", shape)
    assert_same_bits(found, requantized(terms / total, rule, "int8") if rule else terms / total)


@given(
    generators,
    shapes,
    st.sampled_from(["int8", "uint8", "int16"]),
    roundings,
    st.sampled_from([-1, 0, 3, 2**62]),
    libraries,
)
def test_quantized_softmax_with_a_causal_mask(rng, shape, dtype, rounding, position, library):
    values, scale = edgy(rng, dtype, shape), np.float32(8 / np.iinfo(dtype).max)
    reals = np.zeros(shape, np.float32)
    for row in range(shape[0] if position >= 0 else 0):
        terms, total = exponentials(scale * (values[row, : position + row + 1].astype(np.float32) - 5), library)
        reals[row, : len(terms)] = terms * (1 / total)
    rule = Requantization(rounding, float(np.iinfo(dtype).max), 0)
    found = run_kernel(QuantizedSoftmax(rule, scale, 5, library), [values, np.array([position])], dtype, shape)
    assert_same_bits(found, requantized(reals, rule, dtype))
