import numpy as np
import pytest

import dspsim
from dspsim import ErrorCode, Tensor
from support.bits import assert_same_bits
from support.sequences import refusal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
PERMUTE = "aten::permute_copy.out"


def test_arguments_by_position_or_name():
    for result in (dspsim.call(PERMUTE, X, (1, 0)), dspsim.call(PERMUTE, dims=np.array([1, 0]), self=X, threads=2)):
        assert_same_bits(result, X.T)
    assert_same_bits(dspsim.call(PERMUTE, X.T.astype(">f4"), [1, 0]), X)
    assert_same_bits(dspsim.call("aten::add.out", [0.5, 1], [1.0, 2.0], alpha=np.int8(2)), np.float32([2.5, 5]))


def test_the_target_chooses_the_rounding():
    def quantized(dtype, **options):
        ties = np.float32([0.5, 1.5, -2.5])
        return dspsim.call("cadence::quantize_per_tensor.out", ties, 1, 0, -128, 127, dtype, **options)

    assert_same_bits(quantized(np.int8), np.int8([0, 2, -2]))
    assert_same_bits(quantized("int16", target="reference"), np.int16([1, 2, -3]))


def test_numbers_lists_and_several_results():
    assert dspsim.call("executorch_prim::mul.Scalar", 6, 7) == 42
    assert_same_bits(dspsim.call("aten::cat.out", [X, X], 1), np.hstack([X, X]))
    assert [part.shape for part in dspsim.call("aten::split_copy.Tensor_out", X, 2, 1)] == [(2, 2), (2, 1)]
    assert [part.shape for part in dspsim.call("aten::split_with_sizes_copy.out", X, [2])] == [(2, 3)]
    assert [row.tolist() for row in dspsim.call("aten::unbind_copy.int_out", X)] == X.tolist()
    assert [part.tolist() for part in dspsim.call("aten::max.dim_max", X, 1)] == [[2, 5], [2, 2]]


def test_a_given_output_sets_the_type_and_receives_the_result():
    out = np.zeros((2, 3), np.float64)
    assert_same_bits(dspsim.call("aten::add.out", X, X, out=out), np.float64(2 * X))
    assert_same_bits(out, np.float64(2 * X))


def test_a_given_output_is_resized_as_on_a_device():
    def into(shape, **options):
        return dspsim.call(PERMUTE, X, [1, 0], out=Tensor(np.zeros(shape, np.float32), **options))

    assert_same_bits(into((1, 6), dynamism="bounded"), X.T)
    assert "its shape is static" in str(refusal(into, (1, 6)))
    assert "at most 5 elements" in str(refusal(into, (1, 5), dynamism="bounded"))
    assert "rank is fixed" in str(refusal(into, (6,), dynamism="bounded"))
    assert "dim orders must be" in str(refusal(into, (3, 2), dim_order=(1, 0)))
    assert "one of static, bounded, unbound" in str(refusal(into, (3, 2), dynamism="bound"))
    assert "no permutation" in str(refusal(into, (3, 2), dim_order=(0, 2)))


def test_channels_last_arguments_keep_their_logical_shape():
    image = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
    assert_same_bits(dspsim.call("aten::neg.out", Tensor(image, "channels_last")), -image)


@pytest.mark.parametrize(
    ("args", "kwargs", "words"),
    [
        ((X,), {}, "missing argument 'dims'; the schema is aten::permute_copy.out(Tensor self, int[] dims"),
        ((X,), {"dim": [1, 0]}, "unknown argument 'dim'; did you mean 'dims'?"),
        ((X, [1, 0]), {"self": X}, "given twice"),
        ((X, [1, 0], X, X), {}, "found 4 arguments"),
        ((X, [1.5, 0]), {}, "dims must be of type int[]"),
        ((X, [2**63, 0]), {}, "64 bits"),
        (("X", [1, 0]), {}, "self must be a tensor"),
        (([[1], [1, 2]], [1, 0]), {}, "self must be a tensor"),
        ((None, [1, 0]), {}, "self must be of type Tensor"),
        ((X, [1, 0]), {"target": "hifi"}, "unknown target"),
        ((X, [1, 0]), {"threads": 0}, "threads must be"),
    ],
)
def test_mistakes_are_named(args, kwargs, words):
    error = refusal(dspsim.call, PERMUTE, *args, **kwargs)
    assert words in str(error) and error.code == ErrorCode.InvalidArgument


@pytest.mark.parametrize("name", ["permute_copy", "aten::permute_copy", "aten::permute_cpy.out"])
def test_an_unknown_operator_gets_the_nearest_name(name):
    error = refusal(dspsim.call, name, X)
    assert PERMUTE in str(error) and error.code == ErrorCode.OperatorMissing
