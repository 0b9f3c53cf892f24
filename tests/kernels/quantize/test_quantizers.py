from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dspsim
from dspsim.kernels.isa import SUPPORTED
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Combine, Dequantize, LookUp, Quantize, Relu
from dspsim.kernels.quantize.requantization import ByteTable, Requantization, Rounding
from support import MODELS
from support.bits import assert_same_bits
from support.kernels import FLOAT_ROUNDINGS, INTEGER_ROUNDINGS, edgy, generators, requantized, run_kernel, zero_points

pytestmark = pytest.mark.usefixtures("isa")

BYTES = ["int8", "uint8"]
TYPES = [*BYTES, "int16", "uint16", "int32"]
counts = st.sampled_from([1, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257, 300])
scales = st.sampled_from([0.5, 0.25, 1.0, 2**-9, -0.5, 3.0]) | st.floats(2**-12, 4, width=32)
SPECIAL = [
    np.nan,
    np.inf,
    -np.inf,
    0.0,
    -0.0,
    0.49999997,
    -0.49999997,
    2.0**31,
    -(2.0**31),
    2.0**63,
    9.2e18,
    1e-45,
    3e38,
]


def any_zero_point(data, dtype):
    return data.draw(zero_points(dtype) | st.sampled_from([-300, 16383, -16384, 70000, 2**31 - 1]))


@pytest.mark.parametrize("rounding", FLOAT_ROUNDINGS)
@given(generators, counts, st.sampled_from(TYPES), scales, st.data())
def test_floats_are_quantized_by_the_rule(rounding, rng, count, dtype, scale, data):
    ties = (rng.integers(-300, 300, count) + 0.5).astype(np.float32) / np.float32(scale)
    kinds = [ties, np.nextafter(ties, np.float32(0)), rng.choice(SPECIAL, count), rng.normal(0, 3e4, count)]
    values = np.choose(rng.integers(0, 4, count), kinds).astype(np.float32)
    rule = Requantization(rounding, scale, any_zero_point(data, dtype))
    assert_same_bits(run_kernel(Quantize(rule), [values], dtype, [count]), requantized(values, rule, dtype))


@pytest.mark.parametrize("rounding", FLOAT_ROUNDINGS)
@given(
    generators, counts, st.sampled_from(TYPES), scales, scales, st.sampled_from(["", "scale", "prescale"]), st.data()
)
def test_sums_are_scaled_as_floats(rounding, rng, count, dtype, scale, prescale, per_channel, data):
    sums = edgy(rng, np.int32, count) >> rng.choice([0, 14, 22, 24], count).astype(np.int32)
    by_channel = (scale * rng.choice([0.5, 1, 0.3], count)).astype(np.float32)
    if per_channel:
        scale, prescale = (by_channel, 1.0) if per_channel == "scale" else (prescale, by_channel)
    rule = Requantization(rounding, scale, any_zero_point(data, dtype), prescale=prescale)
    assert_same_bits(run_kernel(Quantize(rule), [sums], dtype, [count]), requantized(sums, rule, dtype))


@pytest.mark.parametrize("rounding", INTEGER_ROUNDINGS)
@given(generators, counts, st.sampled_from(TYPES), st.booleans(), st.data())
def test_sums_are_scaled_as_integers(rounding, rng, count, dtype, per_channel, data):
    sums = edgy(rng, np.int32, count) >> rng.choice([0, 14, 22, 24], count).astype(np.int32)
    multipliers = rng.choice([2**30, 2**31 - 1, 0, -(2**30), 1, *rng.integers(2**30, 2**31, 4)], count).astype(np.int32)
    shifts = rng.choice([-31, 31, 0, -1, 1, -2, -8, -15, 7], count).astype(np.int32)
    if rng.random() < 0.5:  # right shifts alone take shorter vector code
        shifts = np.minimum(-abs(shifts), -1)
    scaling = (multipliers, shifts) if per_channel else (int(multipliers[0]), int(shifts[0]))
    rule = Requantization(rounding, 0.0, data.draw(st.just(0) | zero_points(dtype)), *scaling)
    assert_same_bits(run_kernel(Quantize(rule), [sums], dtype, [count]), requantized(sums, rule, dtype))


@pytest.mark.parametrize("rounding", INTEGER_ROUNDINGS)
def test_the_lowest_sum_times_the_lowest_multiplier_saturates(rounding):
    rule = Requantization(rounding, 0.0, 0, -(2**31), 0)
    assert (run_kernel(Quantize(rule), [np.full(70, -(2**31), np.int32)], "int32", [70]) == 2**31 - 1).all()


@given(generators, counts, st.sampled_from(TYPES), scales, st.data())
def test_dequantize(rng, count, dtype, scale, data):
    values, zero = edgy(rng, dtype, count), any_zero_point(data, dtype)
    expected = np.float32(scale) * (values.astype(np.int64) - zero).astype(np.int32).astype(np.float32)
    assert_same_bits(run_kernel(Dequantize(scale, zero), [values], "float32", [count]), expected)


@given(
    generators,
    st.sampled_from(BYTES),
    st.sampled_from([*BYTES, "int16", "float32", "int64"]),
    st.integers(0, 256),
    counts,
)
def test_tables_of_any_flat_start(rng, source, dtype, flat, extra):
    rising = rng.integers(0, 256, 256).astype(dtype)
    rising[:flat] = rising[0]
    low = np.iinfo(source).min
    values = rng.permutation(np.resize(np.arange(low, low + 256), 256 + extra)).astype(source)
    found = run_kernel(LookUp(np.roll(rising, low)), [values], dtype, values.shape)
    assert_same_bits(found, rising[values.astype(int) - low])


@pytest.mark.parametrize("source", BYTES)
@pytest.mark.parametrize("slope", [0.3, 0.5, 0.7071, 1, 1.5, 1.9843, 2, 3.1416, 17.3, 126.9, 127.6, 255])
def test_tables_that_are_ramps_or_one_entry_from_it(source, slope):
    rng, low = np.random.default_rng(0), np.iinfo(source).min
    values = rng.permutation(np.resize(np.arange(low, low + 256), 300)).astype(source)
    for start, (base, height), off in product([0, 117, 254], [(-128, 255), (0, 255), (-5, 100)], [0, 1]):
        rising = (base + np.rint(np.clip((np.arange(256) - start) * slope, 0, height)).astype(int)).astype(np.int8)
        rising[rng.integers(start, 256)] ^= off
        found = run_kernel(LookUp(np.roll(rising, low)), [values], "int8", values.shape)
        assert_same_bits(found, rising[values.astype(int) - low])


@given(generators, counts, st.sampled_from(BYTES), st.sampled_from(BYTES))
def test_a_table_in_the_epilogue_follows_the_rounding(rng, count, before, after):
    entries, sums = edgy(rng, after, 256), edgy(rng, np.int16, count).astype(np.int32)
    rule = Requantization(Rounding.HALF_EVEN_THEN_ZERO, 2**-7, 3)
    found = run_kernel(Quantize(rule._replace(table=ByteTable(np.dtype(before), entries))), [sums], after, [count])
    assert_same_bits(found, entries[requantized(sums, rule, before).view(np.uint8)])


@given(st.sampled_from(BYTES), st.sampled_from(list(Rounding)), st.booleans(), st.data())
def test_relu_of_every_value(dtype, rounding, wraps, data):
    values, zero = np.arange(256).astype(dtype), data.draw(zero_points(dtype))
    differences = np.maximum(values.astype(np.int32) - zero, 0).astype(dtype if wraps else np.int32)
    rule = Requantization(rounding, 0.75, data.draw(zero_points(dtype)), 3 << 29, 0)
    assert_same_bits(run_kernel(Relu(rule, zero, wraps), [values], dtype, [256]), requantized(differences, rule, dtype))


@given(generators, counts, st.sampled_from(BYTES), st.tuples(scales, scales, scales), st.booleans(), st.data())
def test_add_and_mul_with_broadcasting(rng, count, dtype, factors, multiply, data):
    x, y = edgy(rng, dtype, (5, count)), edgy(rng, dtype, data.draw(st.sampled_from([(5, count), (count,), (5, 1)])))
    zeros = tuple(data.draw(zero_points(dtype)) for _ in range(3))
    a, b = (np.float32(factors[i]) * (v.astype(np.float32) - zeros[i]) for i, v in enumerate((x, y)))
    rule = Requantization(data.draw(st.sampled_from(FLOAT_ROUNDINGS)), factors[2], zeros[2])
    found = run_kernel(
        Combine(rule, factors[:2], zeros[:2], multiply), [x, Operand.of(y).broadcast_to(x.shape)], dtype, x.shape
    )
    assert_same_bits(found, requantized(a * b if multiply else a + b, rule, dtype))


@pytest.mark.parametrize("name", ["avx2", "neon", "sse9"])
def test_a_path_that_cannot_be_used_is_an_error(name, monkeypatch):
    monkeypatch.setenv("DSPSIM_ISA", name)
    monkeypatch.delitem(SUPPORTED, name, raising=False)
    with pytest.raises(dspsim.Error, match=f"DSPSIM_ISA.*{name}"):
        dspsim.load(MODELS / "kws_dscnn.pte").load_method()
