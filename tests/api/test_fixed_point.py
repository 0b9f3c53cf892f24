import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dspsim
from support import DATA
from support.bits import assert_same_bits
from support.target_models import requantized

ROUNDINGS = ("double", "double_negated", "single")
SUMS = st.integers(-(2**31), 2**31 - 1) | st.integers(-5000, 5000) | st.sampled_from([-(2**31), 2**31 - 1])
MULTIPLIERS = st.integers(0, 2**31 - 1) | st.integers(0, 15).map(lambda n: n << 27) | st.just(2**31 - 1)
SHIFTS = st.integers(-31, 31) | st.integers(-4, 1)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_tensorflow_lite_micro_vectors(rounding, isa):
    rows = np.load(DATA / "requantize.npz")
    assert_same_bits(dspsim.requantize(rows["acc"], rows["multiplier"], rows["shift"], rounding), rows[rounding])


@pytest.mark.parametrize("rounding", ROUNDINGS)
@given(rows=st.lists(st.tuples(SUMS, MULTIPLIERS, SHIFTS), min_size=1, max_size=20), repeats=st.integers(1, 9))
def test_a_rounding_equals_exact_integers(rounding, isa, rows, repeats):
    sums, multipliers, shifts = zip(*rows * repeats, strict=True)
    expected = [requantized(*row, rounding) for row in rows] * repeats
    assert dspsim.requantize(sums, multipliers, shifts, rounding).tolist() == expected
    expected = [requantized(acc, *rows[0][1:], rounding) for acc, _, _ in rows] * repeats
    assert dspsim.requantize(sums, *rows[0][1:], rounding).tolist() == expected


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_every_shift_around_its_ties_and_its_overflow(rounding, isa):
    sums = [sign * ((1 << bit) + step) for bit in range(31) for step in (-1, 0, 1) for sign in (1, -1)]
    for multiplier in (2**30, 2**31 - 1):
        found = dspsim.requantize(np.array(sums)[:, None], multiplier, np.arange(-31, 32), rounding)
        assert found.tolist() == [[requantized(acc, multiplier, s, rounding) for s in range(-31, 32)] for acc in sums]


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_left_shift_saturates(rounding):
    assert dspsim.requantize([2**30, -(2**30)], 2**29, 5, rounding).tolist() == [2**29, -(2**29)]


def test_numbers_give_a_number_and_any_layout_or_integer_type_is_taken():
    result = dspsim.requantize(5, 2**30, -1)
    assert (type(result), result) == (np.int32, 2)
    sums = np.arange(24, dtype=">u2").reshape(2, 3, 4).T[::-1]
    assert_same_bits(dspsim.requantize(sums, np.uint64([[2**30]]), np.int8(2)), 2 * sums.astype(np.int32))
    assert_same_bits(dspsim.requantize([], 1, [[0], [1]]), np.zeros((2, 0), np.int32))
    assert dspsim.requantize(np.array([4], object), [[[2**30]]], 0).tolist() == [[[2]]]


def test_a_large_broadcast_needs_little_beside_its_result():
    sums, shifts = np.arange(3001)[:, None], np.arange(2003) % 5 + 1
    tracemalloc.start()
    result = dspsim.requantize(sums, 2**30, shifts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * result.nbytes
    assert np.array_equal(result, sums << (shifts - 1))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((1, 1, 32), "shift must hold integers from -31 to 31, found 32"),
        ((1, 1, [0, -32]), "from -31 to 31, found -32"),
        ((1, -1, 0), "multiplier must hold integers from 0 to 2147483647, found -1"),
        ((1, 2**31, 0), "from 0 to 2147483647, found 2147483648"),
        ((2**31, 1, 0), "acc must hold integers from -2147483648 to 2147483647"),
        (([1, 10**5000], 1, 0), "acc must hold integers from"),
        ((1, 0.5, 0), "found float64; dspsim.split_scale"),
        ((None, 1, 0), "acc must hold integers"),
        ((1, 1, True), "shift must hold integers"),
        (([[1], [1, 2]], 1, 0), "acc is not an array"),
        (([1, 2], [1, 2, 3], 0), r"do not broadcast: \[2\], \[3\], \[\]"),
        ((np.zeros((10**6, 1), int), np.zeros(10**6, int), 0), "past the limit"),
        ((1, 1, 0, "half"), "one of double, double_negated, single, found 'half'"),
        ((1, 1, 0, ["double"]), "rounding must be one of"),
    ],
)
def test_bad_arguments_are_named_with_their_range(arguments, words):
    with pytest.raises(dspsim.Error, match=words):
        dspsim.requantize(*arguments)


@given(st.floats(2.0**-149, 2.0**127))
def test_a_scale_is_split_exactly_after_narrowing(scale):
    multiplier, shift = map(int, dspsim.split_scale(scale))
    assert 2**30 <= multiplier < 2**31
    assert multiplier * Fraction(2) ** (shift - 31) == Fraction(float(np.float32(scale)))


def test_scales_split_as_the_compiler_split_them():
    """The first two are bias_scale / out_scale of two exported convolutions, whose programs hold the results."""
    scales = [[0.00011234749174108844 / 0.04554063826799393, 0.00131749049076349 / 0.08301737159490585], [0, 1 - 1e-12]]
    multipliers, shifts = dspsim.split_scale(scales)
    assert_same_bits(multipliers, np.int32([[1356232320, 1090582016], [0, 2**30]]))
    assert_same_bits(shifts, np.int32([[-8, -5], [0, 1]]))


@pytest.mark.parametrize("scale", [-1, [0.5, -1e-60], math.nan, math.inf, 1e39, "0.5", None, 1j])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(dspsim.Error, match="scale must"):
        dspsim.split_scale(scale)
