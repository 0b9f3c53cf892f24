"""The chained format against sums in NumPy, on inputs that drive its 16-bit sums to both ends of their range."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dspsim.kernels.gemm import products
from dspsim.kernels.gemm._chains import Chainer
from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.kernels.isa import SUPPORTED
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from support.bits import assert_same_bits
from support.kernels import convolved, edgy, generators, requantized, run_kernel, zero_points

bytes_ = st.sampled_from(["int8", "uint8"])
spreads = st.sampled_from([0, 1, 6, 30, 200])
small = st.integers(1, 3)


@pytest.fixture(scope="module")
def avx2():
    if "avx2" not in SUPPORTED:
        pytest.skip("only AVX2 has the chained format")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSPSIM_ISA", "avx2")
        yield


@pytest.fixture(scope="class")
def always_chained(avx2):
    """Even where another way is faster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "relative_cost", lambda *_: 0)
        patch.setattr(products, "suits_winograd", lambda *_: False)
        yield


def bell_shaped(rng, dtype, shape, zero, spread):
    """As trained weights are, with one in a hundred far out."""
    info = np.iinfo(dtype)
    weights = np.clip(np.rint(rng.normal(zero, spread, shape)), info.min, info.max).astype(dtype)
    return np.where(rng.random(shape) < 0.01, edgy(rng, dtype, shape), weights)


def worst_rows(weights, zero, dtype):
    """For each column, the rows that give each of its partial sums the highest and the lowest value."""
    info, positive = np.iinfo(dtype), weights.astype(int) > zero
    return np.where(np.concatenate([positive, ~positive]), info.max, info.min).astype(dtype)


def path(kernel, image, weights, bias, shape):
    out = Operand.allocated(np.dtype("int32"), shape)
    return kernel.bind((Operand.of(image, constant=False), weights, Operand.of(bias)), (out,), 1)[-1].path


def check(image, weights, bias, zeros, window=Window(), groups=1, threads=1):  # noqa: B008
    expected = convolved(image.astype(np.int32) - zeros[0], weights.astype(np.int32) - zeros[1], bias, window, groups)
    stored = Operand.of(weights.transpose(0, 3, 1, 2)).permute([0, 2, 3, 1])
    kernel = IntegerProduct(None, *zeros, window, groups)
    assert path(kernel, image, stored, bias, expected.shape) == "avx2 gemm chained"
    assert_same_bits(run_kernel(kernel, [image, stored, Operand.of(bias)], "int32", expected.shape, threads), expected)


def check_worst_rows(weights, zeros, dtype="uint8", threads=1):
    image, bias = worst_rows(weights, zeros[1], dtype), np.arange(len(weights), dtype=np.int32)
    check(image[None, :, None], weights[:, None, None], bias, zeros, threads=threads)


@pytest.mark.parametrize("zero", [-128, 0, 127])
def test_the_pieces_of_every_pair_of_weights_add_up_to_it_and_cannot_saturate(zero):
    pairs = np.stack(np.meshgrid(*[np.arange(-128, 128)] * 2), -1).astype(np.int8).reshape(-1, 64)
    entries, schedule, _, _ = Chainer(len(pairs)).chain(pairs, zero, 0)
    entries, found, at = entries.reshape(-1, 64), np.zeros(pairs.shape, int), 0
    while at < len(schedule):
        members = slice(at + 1, at + 1 - int(schedule[at]))
        start, pieces = entries[at].view(np.int16), entries[members].view(np.int8).astype(int)
        for ends in (255 * np.minimum(pieces, 0), 255 * np.maximum(pieces, 0)):
            results = ends.reshape(-1, 32, 2).sum(2)
            assert all((abs(sums + 0.5) < 2**15).all() for sums in (results, start + results.sum(0)))
        np.add.at(found, schedule[members] // 4, pieces)
        at = members.stop
    assert (found == pairs.astype(int) - zero).all()
    assert max(np.unique(schedule[schedule >= 0], return_counts=True)[1]) <= 4  # what there is memory for


@pytest.mark.parametrize(("last", "chains"), [(1, 1), (2, 2)])
def test_a_chain_takes_magnitudes_of_257_and_no_more(last, chains):
    panel = np.zeros((3, 64), np.int8)
    panel[:, 63] = [-128, -128, last]
    assert Chainer(3).chain(panel, 0, 0)[3] == chains


@pytest.mark.usefixtures("always_chained")
class TestSums:
    @pytest.mark.parametrize("total", [256, 257, 258, 259, 514, 515])
    @pytest.mark.parametrize("signs", [[1], [-1], [1, -1], [-1, -1, 1]])
    def test_a_lane_at_its_limit(self, total, signs):
        """Column i has its weights in byte i % 4 of each unit, so each lane of a panel has the limit to itself."""
        magnitudes = [*[50] * (total // 50), total % 50]
        weights = np.zeros((19, len(magnitudes), 4), np.int8)
        weights[np.arange(19), :, np.arange(19) % 4] = magnitudes * np.resize(signs, len(magnitudes))
        check_worst_rows(weights.reshape(19, -1), (0, 0))

    @pytest.mark.parametrize("zero", [-128, -1, 0, 1, 127])
    def test_pairs_that_saturate_by_themselves(self, zero):
        values = [-128, -127, -65, -64, -1, 0, 1, 2, 64, 65, 126, 127]
        pairs = np.stack(np.meshgrid(values, values), -1).astype(np.int8).reshape(-1, 2)
        check_worst_rows(np.tile(pairs, 5), (-128, zero), "int8")

    def test_weights_that_are_all_the_zero_point_leave_the_bias(self):
        check_worst_rows(np.full((20, 9), 7, np.uint8), (3, 7))

    @settings(max_examples=100)
    @given(generators, st.integers(1, 70), st.integers(1, 300), bytes_, bytes_, spreads, small, st.data())
    def test_the_worst_rows(self, rng, columns, depth, row_type, column_type, spread, threads, data):
        zeros = data.draw(zero_points(row_type) | zero_points("int32")), data.draw(zero_points(column_type))
        check_worst_rows(bell_shaped(rng, column_type, (columns, depth), zeros[1], spread), zeros, row_type, threads)

    @settings(max_examples=100)
    @given(generators, st.tuples(small, small), small, bytes_, bytes_, spreads, small, st.data())
    def test_convolutions(self, rng, taps, groups, row_type, column_type, spread, threads, data):
        window = data.draw(st.builds(Window, *(st.tuples(*[st.integers(low, low + 2)] * 2) for low in (1, 0, 1))))
        channels, columns = data.draw(st.sampled_from([1, 2, 3, 4, 9, 35])), data.draw(st.integers(2, 40))
        zeros = data.draw(zero_points(row_type)), data.draw(zero_points(column_type))
        image = edgy(rng, row_type, (2, *rng.integers(7, 15, 2), groups * channels))
        weights = bell_shaped(rng, column_type, (groups * columns, *taps, channels), zeros[1], spread)
        check(image, weights, edgy(rng, np.int32, len(weights)), zeros, window, groups, threads)

    @given(generators, st.integers(1, 60), st.integers(1, 150), small)
    def test_a_batch_of_matrices_requantized_by_channel(self, rng, rows, columns, threads):
        image, weights = edgy(rng, "int8", (2, rows, 1, 21)), bell_shaped(rng, "int8", (2, columns, 1, 1, 21), 0, 30)
        bias, shifts = edgy(rng, "int16", columns).astype(np.int32), rng.integers(-9, -5, columns, np.int32)
        rule = Requantization(Rounding.HALF_EVEN_THEN_ZERO, np.float32(2.0) ** shifts / 2, 5, 2**30, shifts)
        sums = (image.astype(np.int32) - 3) @ weights[:, :, 0].astype(np.int32).transpose(0, 2, 3, 1) + bias
        inputs = [image, Operand.of(weights), Operand.of(bias)]
        found = run_kernel(IntegerProduct(rule, 3, 0), inputs, "int8", sums.shape, threads)
        assert_same_bits(found, requantized(sums, rule, "int8"))


@pytest.mark.usefixtures("avx2")
@pytest.mark.parametrize(
    ("spread", "rows", "zero", "constant", "expected"),
    [
        (6, 50, -20, True, "chained"),
        (25, 50, 0, True, "chained"),
        (60, 50, 0, True, "wide"),
        (6, 50, 0, False, "wide"),
        (6, 50, 128, True, "wide"),
        (6, 1, 0, True, "mixed"),
    ],
)
def test_the_format_is_chosen_by_its_cost(spread, rows, zero, constant, expected):
    weights = np.clip(np.random.default_rng(0).normal(zero, spread, (80, 1, 1, 256)), -128, 127).astype(np.int8)
    image, bias = np.zeros((1, rows, 1, 256), np.int8), np.zeros(80, np.int32)
    found = path(IntegerProduct(None, 0, zero), image, Operand.of(weights, constant), bias, (1, rows, 1, 80))
    assert found == f"avx2 gemm {expected}"
