"""Per-channel and packed layers in sizes that take several of the GEMM's blocks and runs."""

import numpy as np
import pytest

import dspsim
from support.bits import assert_same_bits

PACKED = "cadence::quantized_fully_connected_packed.out"


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("channels", "columns", "groups"), [(3, 200, 1), (4, 5, 1), (6, 300, 2), (7, 7, 7), (70, 70, 70)]
)
def test_each_channel_of_a_convolution_gets_its_own_scale(channels, columns, groups, threads, isa):
    rng, depth = np.random.default_rng(columns), channels // groups
    image, weight = rng.integers(-128, 128, (1, 23, 19, channels)), rng.integers(-128, 128, (columns, 1, 1, depth))
    bias, scales = rng.integers(-999, 999, columns), rng.uniform(1e-4, 1e-3, columns).astype(np.float32)
    by_group = np.einsum(
        "nhwgc,goc->nhwgo", image.reshape(1, 23, 19, groups, depth) - 3, weight.reshape(groups, -1, depth)
    )
    sums = (by_group.reshape(1, 23, 19, columns) + bias).astype(np.float32)
    expected = (np.rint(sums * scales * np.float32(1 / np.float32(0.3))) - 5).clip(-128, 127).astype(np.int8)
    tensors = image.astype(np.int8), weight.astype(np.int8), bias.astype(np.int32)
    arguments = *tensors, [1, 1], [0, 0], [1, 1], groups, 3, None, scales, 0.3, -5, [0], [0]
    assert_same_bits(dspsim.call("cadence::quantized_conv2d_nhwc.out", *arguments, threads=threads), expected)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"weight_bits": 5}, "weight_bits must be 4, 6 or 8"),
        ({"weight_bits": 6}, "must be exactly 8 values of 6 bits"),
        ({"in_dim": 4}, "must be in_dim, 4"),
        ({"out_shift": np.zeros(3, np.int32)}, "must both have 1 or 3"),
    ],
)
def test_a_packed_layer_that_does_not_add_up_is_refused(changed, cause):
    arguments = {"src": np.ones((1, 8), np.int8), "weight": np.zeros((3, 4), np.int8), "bias": np.zeros(3, np.int32)}
    arguments |= {"in_dim": 8, "weight_bits": 4, "src_zero_point": 0, "weight_zero_point": None, "out_zero_point": 0}
    arguments |= {"out_multiplier": np.int32([2**30]), "out_shift": np.int32([0])}
    assert dspsim.call(PACKED, **arguments).tolist() == [[-32] * 3]
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.call(PACKED, **arguments | changed)
