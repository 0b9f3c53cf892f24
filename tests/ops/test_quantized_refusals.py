"""Calls on which upstream's quantized kernels would leave their memory, abort, or write nothing."""

import numpy as np
import pytest

import dspsim


def ones(*shape, dtype="int8"):
    return np.ones(shape, dtype)


SCALING = {"out_multiplier": 2**30, "out_shift": 0, "out_zero_point": 0}
LINEAR = {"src": ones(2, 3), "weight": ones(4, 3), "bias": ones(4, dtype="int32"), **SCALING}
LINEAR |= {"src_zero_point": 0, "weight_zero_point": 0}
MATMUL = {"X": ones(2, 3, 4), "X_zero_point": 0, "Y": ones(2, 4, 5), "Y_zero_point": 0, "bias": None, **SCALING}
CONV = {"input": ones(1, 4, 4, 4), "weight": ones(2, 4, 4, 4), "bias": ones(2, dtype="int32"), "groups": 1, **SCALING}
CONV |= {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "bias_scale": 1.0, "out_scale": 1.0}
CONV |= {"input_zero_point": 0, "weight_zero_point": 0}
BOUNDED = dspsim.Tensor(ones(5, 4), dynamism="bounded")


@pytest.mark.parametrize(
    ("operator", "arguments", "cause"),
    [
        ("linear.per_tensor_out", LINEAR | {"weight": ones(4, 2)}, "last dimensions"),
        ("linear.per_tensor_out", LINEAR | {"bias": ones(3, dtype="int32")}, "bias must have 4"),
        ("linear.per_tensor_out", LINEAR | {"weight": ones(4, 3, dtype="uint8")}, "weight must be int8"),
        ("linear.per_tensor_out", LINEAR | {"src": ones(2, 3, dtype="float32")}, "src must be int8"),
        ("linear.per_tensor_out", LINEAR | {"out": BOUNDED}, "do not resize"),
        ("fully_connected.per_tensor_out", LINEAR | {"src": ones(1, 3, dtype="int16")}, "past its end"),
        ("matmul.out", MATMUL | {"Y": ones(1, 4, 5)}, "do not broadcast"),
        ("matmul.out", MATMUL | {"transposed": True}, "summed dimension"),
        ("conv2d_nchw.per_tensor_out", CONV | {"groups": 2}, "do not fit 2 group"),
        ("conv2d_nchw.per_tensor_out", CONV | {"stride": [0, 1]}, "stride must be from 1"),
        ("conv2d_nchw.per_tensor_out", CONV | {"stride": [1]}, "stride must have 2"),
        ("conv2d_nchw.per_tensor_out", CONV | {"dilation": [2, 1]}, "larger than input"),
        ("conv2d_nchw.per_tensor_out", CONV | {"weight_zero_point": 128}, "from -128 to 127"),
        ("conv2d_nchw.per_tensor_out", CONV | {"out": ones(1, 1, 1, 2)}, r"must be int8\[1, 2, 1, 1\]"),
        ("conv2d_nhwc.per_tensor_out", CONV | {"weight_zero_point": -(2**31)}, "zero points must be within"),
    ],
)
def test_the_cause_is_named(operator, arguments, cause):
    with pytest.raises(dspsim.Error, match=cause) as caught:
        dspsim.call(f"cadence::quantized_{operator}", **arguments)
    assert caught.value.code == dspsim.ErrorCode.InvalidArgument
