import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.gemm.integer_matmul import integer_matmul
from dspsim.kernels.gemm.products import FloatProduct, IntegerProduct
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from support.bits import assert_same_bits
from support.kernels import convolved, edgy, generators, requantized, run_kernel, zero_points

pytestmark = pytest.mark.usefixtures("isa")

# Below, at and above the tiles: 6 rows; 4 to 64 columns; units of 2 and 4; vectors of up to 64 bytes.
rows = st.sampled_from([1, 2, 3, 5, 6, 7, 11, 12, 13, 47, 49, 97])
columns = st.sampled_from([1, 3, 4, 5, 8, 9, 15, 16, 17, 24, 33, 48, 63, 64, 65, 130, 200])
depths = st.sampled_from([0, 1, 2, 3, 4, 5, 7, 8, 15, 17, 31, 32, 33, 63, 64, 65, 131])
BYTE_PAIRS = [("int8", "int8"), ("uint8", "uint8"), ("uint8", "int8"), ("int8", "uint8")]
pairs = st.sampled_from([*BYTE_PAIRS, ("int16", "int8"), ("int16", "int16")])
small = st.integers(1, 3)
windows = st.builds(Window, st.tuples(small, small), st.tuples(*[st.integers(0, 3)] * 2), st.tuples(small, small))
threads = st.sampled_from([1, 2, 3])


def image_shape(data, window, taps, channels, largest=9):
    least = [max(1, (taps[a] - 1) * window.dilation[a] + 1 - 2 * window.padding[a]) for a in (0, 1)]
    sizes = [size + data.draw(st.sampled_from([0, 1, largest // 2, largest])) for size in least]
    return (data.draw(st.integers(1, 2)), *sizes, channels)


def check_sums(rng, data, dtypes, shapes, window, groups):
    image, weights = (edgy(rng, dtype, shape) for dtype, shape in zip(dtypes, shapes, strict=True))
    zeros, bias = [data.draw(zero_points(dtype)) for dtype in dtypes], edgy(rng, np.int32, len(weights))
    expected = convolved(image.astype(np.int32) - zeros[0], weights.astype(np.int32) - zeros[1], bias, window, groups)
    stored = Operand.of(weights.transpose(0, 3, 1, 2), data.draw(st.booleans())).permute([0, 2, 3, 1])
    kernel = IntegerProduct(None, *zeros, window, groups)
    found = run_kernel(kernel, [image, stored, Operand.of(bias)], "int32", expected.shape, data.draw(threads))
    assert_same_bits(found, expected)


@settings(max_examples=150)
@given(generators, rows, columns, depths, pairs, st.data())
def test_matrix_sums_wrap_in_int32(rng, m, n, k, dtypes, data):
    check_sums(rng, data, dtypes, [(2, m, 1, k), (n, 1, 1, k)], Window(), 1)


@settings(max_examples=100)
@given(generators, windows, st.tuples(small, small), small, st.sampled_from(BYTE_PAIRS), st.data())
def test_convolution_sums(rng, window, taps, groups, dtypes, data):
    channels, outputs = data.draw(st.sampled_from([1, 2, 3, 4, 9, 16, 35])), data.draw(columns.filter(lambda n: n < 70))
    shapes = [image_shape(data, window, taps, groups * channels), (groups * outputs, *taps, channels)]
    check_sums(rng, data, dtypes, shapes, window, groups)


@settings(max_examples=100)
@given(generators, windows, st.tuples(st.integers(1, 5), small), columns, st.sampled_from(BYTE_PAIRS), st.data())
def test_depthwise_sums(rng, window, taps, channels, dtypes, data):
    shapes = [image_shape(data, window, taps, channels, 20), (channels, *taps, 1)]
    check_sums(rng, data, dtypes, shapes, window, channels)


@given(generators, st.integers(1, 700), st.integers(1, 5), small, small, st.sampled_from([2, 3, 8, 24, 40]), st.data())
def test_long_sequences_in_several_bands(rng, length, taps, stride, dilation, channels, data):
    groups = data.draw(st.sampled_from([1, channels]))
    shapes = [(1, length + taps * dilation, 1, channels), (channels, taps, 1, channels // groups)]
    check_sums(rng, data, BYTE_PAIRS[0], shapes, Window((stride, 1), (taps // 2, 0), (dilation, 1)), groups)


@given(generators, rows, columns, depths, st.sampled_from(BYTE_PAIRS), st.integers(-(2**31), 2**31 - 1), st.booleans())
def test_batches_with_zero_points_outside_the_type(rng, m, n, k, dtypes, zero, transposed):
    a, b = edgy(rng, dtypes[0], (2, 3, m, k)), edgy(rng, dtypes[1], (2, 3, k, n))
    b = b.swapaxes(2, 3).copy().swapaxes(2, 3) if transposed else b
    other = zero % 1000 - 500
    assert_same_bits(integer_matmul(a, b, zero, other), (a.astype(np.int32) - zero) @ (b.astype(np.int32) - other))


@pytest.mark.parametrize(("x", "w"), [(-128, -128), (127, -128), (255, 127), (255, -128)])
def test_pairs_of_extremes_do_not_saturate(x, w):
    a, b = np.full((7, 300), x, np.uint8 if x > 127 else np.int8), np.full((300, 33), w, np.int8)
    assert (integer_matmul(a, b) == 300 * x * w).all()


@given(
    generators, rows, columns, st.sampled_from(list(Rounding)), st.sampled_from(["int8", "uint8", "int16"]), st.data()
)
def test_sums_are_requantized_by_tensor_or_by_channel(rng, m, n, rounding, dtype, data):
    m = min(m, 2000 // n)
    image, weights, bias = edgy(rng, "int8", (1, m, 1, 5)), edgy(rng, "int8", (n, 1, 1, 5)), edgy(rng, "int16", n)
    shifts = rng.integers(-9, -1, n, np.int32) if data.draw(st.booleans()) else -7
    rule = Requantization(rounding, np.float32(2.0) ** shifts / 2, data.draw(zero_points(dtype)), 2**30, shifts)
    sums = convolved(image.astype(np.int32) - 3, weights.astype(np.int32), bias.astype(np.int32), Window(), 1)
    inputs = [image, Operand.of(weights), Operand.of(bias.astype(np.int32))]
    found = run_kernel(IntegerProduct(rule, 3, 0), inputs, dtype, sums.shape, data.draw(threads))
    assert_same_bits(found, requantized(sums, rule, dtype))


@given(generators, windows, st.tuples(small, small), small, columns, st.booleans(), st.data())
def test_float_sums_keep_their_order_and_are_not_fused(rng, window, taps, groups, outputs, channel_major, data):
    channels = data.draw(st.sampled_from([1, 3, 8, 17]))
    shapes = [image_shape(data, window, taps, groups * channels), (groups * outputs, *taps, channels), groups * outputs]
    inputs = [(rng.normal(size=shape) * 10.0 ** rng.integers(-3, 3, shape)).astype(np.float32) for shape in shapes]
    expected = convolved(*inputs, window, groups, channel_major)
    found = run_kernel(
        FloatProduct(window, groups, channel_major), inputs, "float32", expected.shape, data.draw(threads)
    )
    assert_same_bits(found, expected)


@given(
    generators,
    st.sampled_from(["int8", "uint8", "int16"]),
    st.sampled_from([40, 64, 100, 500]),
    st.booleans(),
    st.data(),
)
def test_a_float_sum_of_integers_rounds_past_two_to_the_24(rng, dtype, channels, channels_first, data):
    """Around the size at which the integer path must give way, with inputs both tame and extreme."""
    info, spread = np.iinfo(dtype), data.draw(st.sampled_from([4, 40, 256]))
    image = (info.max - rng.integers(0, spread, (1, 3, 4, channels))).astype(dtype)
    zero = data.draw(st.sampled_from([info.min, info.max]))
    weights = rng.integers(data.draw(st.sampled_from([-128, 100])), 128, (5, 3, 3, channels)).astype(np.int8)
    window, bias = Window(padding=(1, 1)), rng.integers(-(2**20), 2**20, 5, np.int32)
    reals = (image.astype(np.float32) - zero, weights.astype(np.float32), bias.astype(np.float32))
    sums = convolved(*reals, window, 1, channels_first)
    rule = Requantization(Rounding.HALF_EVEN_THEN_ZERO, 1.0 if info.bits == 8 else 2.0**-4, 0)
    kernel = IntegerProduct(rule, zero, 0, window, 1, "channels first" if channels_first else "channels last")
    found = run_kernel(kernel, [image, Operand.of(weights), Operand.of(bias)], "int32", sums.shape)
    assert_same_bits(found, requantized(sums, rule, "int32"))


def test_the_bound_on_sums_takes_positive_and_negative_terms_apart():
    weights = Operand.of(np.array([[100, -50, 20], [-128, -128, 1]], np.int8).reshape(2, 1, 1, 3))
    inputs = [Operand.temporary(np.dtype("int8"), (1, 1, 1, 3)), weights, Operand.of(np.array([7, 1000], np.int32))]
    assert IntegerProduct(None, -128, 0).sum_bound(inputs) == 256 * 255 - 1000


@pytest.mark.parametrize("zero", [-128, 0])
def test_each_input_takes_the_integer_path_only_if_its_own_sums_are_exact(zero):
    """From inputs of 0 up to ones whose float sums are rounded."""
    weights = np.repeat(np.array([127, -127], np.int8), 900).reshape(1, 1, 2, 900)
    weights[0, 0, 0, 0], bias = 126, np.array([2**23 + 1], np.int32)
    kernel = IntegerProduct(Requantization(Rounding.HALF_EVEN_THEN_ZERO, 1.0, 0), zero, 0, float_sum="channels last")
    rounded = 0
    for level in range(0, 128 - zero, 3):
        image = np.full((1, 1, 2, 900), zero + level, np.int8)
        terms = np.append(bias, level * weights.astype(np.int32))
        expected = int(np.add.accumulate(terms.astype(np.float32))[-1])
        rounded += expected != terms.sum()
        assert run_kernel(kernel, [image, Operand.of(weights), Operand.of(bias)], "int32", (1,) * 4).item() == expected
    assert rounded > 5


@pytest.mark.parametrize("loud", range(3))
def test_one_group_whose_sums_are_rounded_is_enough_for_the_float_path(loud):
    weights, bias = np.full((3, 1, 2, 900), 127, np.int8), np.ones(3, np.int32)
    image = np.ones((1, 1, 2, 3, 900), np.int8)
    image[..., loud, :] = 127
    terms = np.c_[bias, image[0, 0].swapaxes(0, 1).reshape(3, -1).astype(np.int32) * 127]
    expected = np.add.accumulate(terms.astype(np.float32), 1)[:, -1].astype(np.int32)
    rule = Requantization(Rounding.HALF_EVEN_THEN_ZERO, 1.0, 0)
    kernel = IntegerProduct(rule, 0, 0, groups=3, float_sum="channels last")
    inputs = [image.reshape(1, 1, 2, -1), Operand.of(weights), Operand.of(bias)]
    assert_same_bits(run_kernel(kernel, inputs, "int32", (1, 1, 1, 3)).ravel(), expected)
    assert expected[loud] != terms[loud].sum()
