"""Layer norm and softmax."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dspsim.kernels.maths.functions import Maths
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization, Rounding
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


def masked_softmax(values, rising, mask, replaces, library, rule=None, threads=1):
    """What the kernel gives, and what it should."""
    low = np.iinfo(values.dtype).min
    reals = rising[values.astype(int) - low]
    with np.errstate(invalid="ignore", over="ignore"):
        reals = np.where(mask != 0, mask, reals) if replaces else reals + mask
        terms, total = exponentials(reals, library)
    kernel = ByteSoftmax(rule, np.roll(rising, low), library, replaces)
    inputs = [values, Operand.of(mask, constant=False).broadcast_to(values.shape)]
    found = run_kernel(kernel, inputs, "int8" if rule else "float32", values.shape, threads)
    return found, requantized(terms / total, rule, "int8") if rule else terms / total


@given(generators, shapes, byte_types, st.none() | roundings, libraries, st.booleans(), st.booleans())
def test_masked_softmax_by_table(rng, shape, dtype, rounding, library, replaces, by_row):
    """Some rows are wholly hidden, and some have a mask that only lowers them, or raises them."""
    rising = np.sort(rng.normal(0, 3, 256)).astype(np.float32)
    mask = np.zeros((3, shape[0] if by_row else 1, shape[1]), np.float32)
    for row in mask.reshape(-1, shape[1]):
        level = rng.choice([-1e4, -1e4, -3.4e38, -np.inf, -np.inf, -50.0, -0.0, 2.5, np.nan])
        row[rng.random(shape[1]) < rng.choice([0.1, 0.5, 0.9, 1])] = level
    rule = None if rounding is None else Requantization(rounding, 255.0, -128)
    values, threads = edgy(rng, dtype, (3, *shape)), int(rng.integers(1, 3))
    assert_same_bits(*masked_softmax(values, rising, mask, replaces, library, rule, threads))


@pytest.mark.parametrize("replaces", [False, True])
def test_a_wholly_hidden_row_quantizes_as_nan_does(replaces):
    """To the type's minimum. Arm's own conversion would give the zero point."""
    values, mask = np.zeros((1, 70), np.int8), np.full(70, -np.inf, np.float32)
    rising, rule = np.arange(256, dtype=np.float32), Requantization(Rounding.HALF_EVEN_THEN_ZERO, 100.0, 5)
    found, _ = masked_softmax(values, rising, mask, replaces, MathsLibrary.GLIBC, rule)
    assert_same_bits(found, np.full((1, 70), -128, np.int8))


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.parametrize("level", [-100, -200, -303, -304, -655, -656, -657])
def test_a_mask_on_the_highest_score_beside_the_lowest(level, replaces):
    """Added, it leaves an exponential above 0 down to -303. From -656 the table serves."""
    values, mask = np.array([[127, -128, -128]], np.int8), np.array([level, 0, 0], np.float32)
    rising = np.linspace(-100, 100, 256, dtype=np.float32)
    assert_same_bits(*masked_softmax(values, rising, mask, replaces, MathsLibrary.GLIBC))


@pytest.mark.parametrize("place", [0, 3, 4, 15, 16, 31, 32, 34])
def test_float_softmax_finds_the_largest_in_any_place(place):
    reals = np.full((1, 35), -300, np.float32)
    reals[0, place] = -100
    found = run_kernel(Softmax(False, reals.dtype, MathsLibrary.GLIBC), [reals], "float32", reals.shape)
    assert_same_bits(found, (reals == -100).astype(np.float32))
