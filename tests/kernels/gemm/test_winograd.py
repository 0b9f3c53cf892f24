import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.gemm import winograd
from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from support.bits import assert_same_bits
from support.kernels import convolved, edgy, generators, requantized, zero_points

SAME = Window(padding=(1, 1))
byte_types = st.sampled_from(["int8", "uint8"])
sizes = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 13, 18])  # around the tiles of 4, and their groups of up to 6
counts = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 31, 33, 50])  # around the units, vectors and panels
threads = st.sampled_from([1, 2, 3])


@pytest.fixture(scope="class")
def wherever_exact(isa):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "pays", lambda isa, problem, zeros: True)
        yield


def bound(kernel, image, weights, bias, dtype, shape, threads=1):
    """The bound call, whether it takes Winograd's way, and its output."""
    out = Operand.allocated(np.dtype(dtype), shape)
    calls = BoundCalls([Call(kernel, (image, weights, bias), (out,))], threads)
    return calls, any("winograd" in step.path for step in calls.plan.steps), out


def check(image, weights, bias, zeros, window=SAME, groups=1, threads=1, rule=None, channels_first=False):
    """Compares with the slow model, and returns whether Winograd's way was taken."""
    expected = convolved(image.astype(np.int32) - zeros[0], weights.astype(np.int32) - zeros[1], bias, window, groups)
    expected = requantized(expected, rule, "int8") if rule else expected
    stored = Operand.of(weights.transpose(0, 3, 1, 2)).permute([0, 2, 3, 1]) if channels_first else Operand.of(weights)
    operands = (Operand.of(image, constant=False), stored, Operand.of(bias))
    kernel = IntegerProduct(rule, *zeros, window, groups)
    calls, taken, out = bound(kernel, *operands, expected.dtype, expected.shape, threads)
    for _ in range(2):  # the second run finds the first one's scratch memory
        out.storage.data.fill(0xA5)
        calls.run()
        assert_same_bits(out.array(), expected)
    return taken


@pytest.mark.usefixtures("wherever_exact")
class TestSums:
    @settings(max_examples=80)
    @given(generators, sizes, sizes, counts, counts, byte_types, byte_types, st.data())
    def test_any_shape_padding_and_zero_points(self, rng, height, width, channels, outputs, pixel, weight, data):
        padding = tuple(data.draw(st.integers(0 if size > 2 else 1, 3)) for size in (height, width))
        batch, groups = data.draw(st.sampled_from([(1, 1), (2, 1), (1, 2), (2, 3)] if channels > 1 else [(2, 1)]))
        image = edgy(rng, pixel, (batch, height, width, groups * channels))
        weights, bias = edgy(rng, weight, (groups * outputs, 3, 3, channels)), edgy(rng, "int32", groups * outputs)
        zeros = data.draw(zero_points(pixel)), np.iinfo(weight).min + data.draw(st.sampled_from([28, 128, 227]))
        window, channels_first = Window(padding=padding), data.draw(st.booleans())
        assert check(image, weights, bias, zeros, window, groups, data.draw(threads), None, channels_first)

    @settings(max_examples=40)
    @given(generators, st.tuples(*[st.integers(1, 8)] * 2), sizes, sizes, st.sampled_from([1, 3, 6, 17]), st.data())
    def test_other_filters_are_cut_into_pieces(self, rng, taps, height, width, channels, data):
        image = edgy(rng, "int8", (2, height + taps[0] - 1, width + taps[1] - 1, channels))
        outputs, window = data.draw(counts), Window(padding=data.draw(st.tuples(*[st.integers(0, 4)] * 2)))
        weights, bias = edgy(rng, "int8", (outputs, *taps, channels)), edgy(rng, "int32", outputs)
        assert check(image, weights, bias, (-128, 9), window, 1, data.draw(threads), None, data.draw(st.booleans()))

    @pytest.mark.parametrize("threads", [1, 2])
    @pytest.mark.parametrize(("height", "width", "outputs"), [(70, 22, 20), (6, 203, 37), (15, 14, 150), (131, 3, 9)])
    def test_several_bands_and_blocks(self, height, width, outputs, threads):
        rng = np.random.default_rng(0)
        image, weights = edgy(rng, "int8", (2, height, width, 6)), edgy(rng, "int8", (outputs, 3, 3, 6))
        assert check(image, weights, edgy(rng, "int32", outputs), (-128, 3), threads=threads)

    @settings(max_examples=25)
    @given(generators, sizes, counts, st.sampled_from([1, 2]), st.sampled_from(list(Rounding)), st.data())
    def test_requantized_by_tensor_or_by_channel(self, rng, width, columns, groups, rounding, data):
        outputs = groups * columns
        image, weights = edgy(rng, "int8", (1, 5, width, 3 * groups)), edgy(rng, "int8", (outputs, 3, 3, 3))
        shifts = rng.integers(-11, -6, outputs, np.int32) if data.draw(st.booleans()) else -9
        rule = Requantization(rounding, np.float32(2.0) ** shifts / 2, data.draw(zero_points("int8")), 2**30, shifts)
        bias = edgy(rng, "int16", outputs).astype(np.int32)
        assert check(image, weights, bias, (3, 0), SAME, groups, data.draw(threads), rule)

    @pytest.mark.parametrize(("zero", "weight_zero"), [(-128, 99), (127, -100), (199, 99), (-200, -100)])
    def test_the_largest_factors(self, zero, weight_zero):
        """Each tile has the signs of one pair of rows of S, and each filter those of one pair of rows of W."""
        of_inputs = np.array([[1, 0, -1, 0, 1, 0], [0, -1, -1, 1, 1, 0], [0, 1, -1, -1, 1, 0], [0, 1, 0, -1, 0, 1]])
        of_weights = np.array([[1, 1, 1], [1, -1, 1]])
        tiles, filters = (
            np.array([np.where(sign * np.outer(a, b) > 0, 127, -128) for sign in (1, -1) for a in rows for b in rows])
            for rows in (of_inputs, of_weights)
        )
        image, weights = (np.repeat(array[..., None], 6, -1).astype(np.int8) for array in (tiles, filters))
        assert check(image, weights, np.zeros(len(weights), np.int32), (zero, weight_zero), Window())

    @pytest.mark.parametrize(
        ("dtype", "zeros"), [("int8", (0, 100)), ("int8", (0, -101)), ("int8", (-900, 0)), ("int16", (0, 0))]
    )
    def test_factors_past_int16_are_left_to_the_plain_product(self, dtype, zeros):
        weights = np.repeat(np.array([-128, 127], np.int8), 36).reshape(2, 3, 3, 4)
        image = edgy(np.random.default_rng(0), dtype, (1, 9, 9, 4))
        assert not check(image, weights, np.zeros(2, np.int32), zeros)

    @pytest.mark.parametrize("sign", [1, -1])
    @pytest.mark.parametrize(("total", "fits"), [(2**25 // 255, True), (2**25 // 255 + 1, False)])
    def test_sums_on_both_sides_of_two_to_the_25(self, total, fits, sign):
        """The bias pulls the other way, and must not count."""
        weights = np.diff(np.linspace(0, total, 9 * 120 + 1).round()).reshape(1, 3, 3, 120)
        image, bias = np.full((1, 6, 6, 120), 127, np.int8), np.array([-sign * 2**24], np.int32)
        assert check(image, (sign * weights).astype(np.int8), bias, (-128, 0)) == fits

    @pytest.mark.parametrize("window", [Window(stride=(1, 2)), Window(stride=(2, 1)), Window(dilation=(2, 1))])
    def test_strides_and_dilations_are_left_to_the_plain_product(self, window):
        rng = np.random.default_rng(0)
        image, weights = edgy(rng, "int8", (1, 9, 9, 4)), edgy(rng, "int8", (5, 3, 3, 4))
        assert not check(image, weights, np.zeros(5, np.int32), (0, 0), window)


@pytest.mark.parametrize(
    ("size", "channels", "constant", "chosen"),
    [(32, 32, True, True), (32, 32, False, False), (32, 2, True, False), (1, 64, True, False), (7, 512, True, False)],
)
def test_it_is_chosen_for_constant_weights_that_many_pixels_share(isa, size, channels, constant, chosen):
    image = Operand.allocated(np.dtype("int8"), (1, size, size, channels))
    weights = Operand.of(edgy(np.random.default_rng(0), "int8", (channels, 3, 3, channels)) // 2, constant)
    bias = Operand.of(np.zeros(channels, np.int32))
    _, taken, _ = bound(IntegerProduct(None, 0, 0, SAME), image, weights, bias, "int32", image.shape)
    assert taken == (chosen and isa.narrow_dtype is None)


@pytest.mark.parametrize("largest", [3, 127])
def test_a_small_gain_gives_way_to_chains_of_small_weights(isa, largest):
    image, bias = Operand.allocated(np.dtype("int8"), (1, 13, 13, 16)), Operand.of(np.zeros(64, np.int32))
    weights = Operand.of(np.random.default_rng(0).integers(-largest, largest + 1, (64, 3, 3, 16), np.int8))
    _, taken, _ = bound(IntegerProduct(None, 0, 0, SAME), image, weights, bias, "int32", (1, 13, 13, 64))
    assert taken == (isa.narrow_dtype is None and not (isa.has_chains and largest == 3))
