import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.kernels.spatial.byte_pool import ByteMaxPool
from support.bits import assert_same_bits
from support.kernels import edgy, generators, run_kernel

sizes = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33])


@settings(max_examples=200)
@given(generators, st.lists(sizes, min_size=2, max_size=4), st.sampled_from(["u1", "u2", "u4", "u8"]), st.booleans())
def test_every_permutation(rng, shape, dtype, long):
    shape = [*shape[:2], 700] if long else shape
    array, order = rng.integers(0, 250, shape).astype(dtype), rng.permutation(len(shape)).tolist()
    view = Operand.of(array).permute(order)
    assert_same_bits(run_kernel(Copy(), [view], dtype, view.shape, threads=2), array.transpose(order))


@given(generators, st.sampled_from(["int8", "uint8"]), st.sampled_from([1, 7, 8, 9, 32, 41, 64]))
def test_max_pool_with_windows_partly_or_wholly_outside(rng, dtype, channels):
    taps, stride, dilation, padding, size = (tuple(rng.integers(low, 5, 2).tolist()) for low in (1, 1, 1, 0, 1))
    image = edgy(rng, dtype, (2, *(size + rng.integers(0, 6, 2)), channels))
    expected = np.full((2, *size, channels), np.iinfo(dtype).min, dtype)
    for *at, row, column in np.ndindex(*size, *taps):
        y, x = (at[a] * stride[a] - padding[a] + (row, column)[a] * dilation[a] for a in (0, 1))
        if 0 <= y < image.shape[1] and 0 <= x < image.shape[2]:
            expected[:, at[0], at[1]] = np.maximum(expected[:, at[0], at[1]], image[:, y, x])
    kernel = ByteMaxPool(taps, Window(stride, padding, dilation))
    assert_same_bits(run_kernel(kernel, [image], dtype, expected.shape), expected)
