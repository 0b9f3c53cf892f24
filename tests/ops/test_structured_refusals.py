"""Arguments with which upstream would leave a tensor's bounds, abort or write nothing, and sizes that must not hang."""

import numpy as np
import pytest

import dspsim
from dspsim.ops.missing import REASONS
from dspsim.ops.table import BUILT_IN
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS

MATRIX, IMAGE, BIAS = np.ones((2, 3), np.float32), np.ones((1, 2, 4, 4), np.float32), np.ones(2, np.float32)
WEIGHT, HUGE = np.ones((2, 2, 3, 3), np.float32), 2**31 - 1
ONES, ZEROS = [1, 1], [0, 0]


@pytest.mark.parametrize(
    ("operator", "arguments", "cause"),
    [
        ("aten::embedding.out", (MATRIX, [0, 2]), r"indices must hold values in \[0, 2\), found 2"),
        ("aten::index.Tensor_out", (MATRIX, [None, [-4]]), r"indices\[1\] must hold values in \[-3, 3\), found -4"),
        ("aten::scatter.value_out", (MATRIX, 0, [[-(2**63)]], 1), "found -9223372036854775808"),
        ("aten::embedding.out", (MATRIX[:0], [0]), "empty dimension"),
        ("aten::as_strided_copy.out", (MATRIX, [2], [2**62]), "the view needs"),
        ("aten::view_copy.out", (MATRIX, [0, -1]), "cannot be viewed"),
        ("aten::repeat.out", (MATRIX, [HUGE, HUGE]), "too many elements"),
        ("aten::constant_pad_nd.out", (MATRIX, [2**62, 2**62]), "too many elements"),
        ("aten::replication_pad1d.out", (MATRIX[:, :0], ONES), "no edge"),
        ("aten::argmax.out", (MATRIX[:0],), "empty"),
        ("aten::amax.out", (dspsim.Tensor(IMAGE, "channels_last"), [1, 2]), "wrong elements"),
        ("aten::avg_pool2d.out", (IMAGE, [2], [0]), "stride must"),
        ("aten::convolution.out", (IMAGE, WEIGHT, BIAS[:1], ONES, ZEROS, ONES, False, ZEROS, 1), "bias must"),
        ("aten::convolution.out", (IMAGE, WEIGHT, BIAS, ONES, ZEROS, ONES, False, ZEROS, 0), "groups must"),
        ("aten::upsample_nearest2d.vec_out", (IMAGE, None, [np.nan, 1.0]), "positive numbers"),
        ("cadence::conv2d.out", (IMAGE[..., :2], WEIGHT, BIAS, [2, 2], ZEROS, ONES, 1), "larger than input"),
        ("cadence::conv2d.out", (IMAGE, WEIGHT, BIAS, [1], ZEROS, ONES, 1), "stride must have 2 entries"),
        ("cadence::avg_pool2d.out", (IMAGE.astype(np.int8), [2, 2], ONES, ZEROS), "float32 or uint8"),
        ("cadence::im2row.out", (WEIGHT, ONES, ONES, ZEROS, ONES, np.zeros(0, np.int32)), "in_zero_point must hold"),
        ("cadence::rope.out", (IMAGE, BIAS, BIAS, None), "must have 2 rows"),
        ("cadence::rope.out", (IMAGE, BIAS, BIAS, [0, 1]), r"pos must hold values in \[0, 1\)"),
        ("cadence::roi_align_box_processor.out", (np.ones((1, 5), np.float32), 2, 2, 1, True), "image 0"),
        ("cadence::idma_wait.out", (MATRIX, 0, MATRIX.copy()), "same address"),
    ],
)
def test_the_error_names_the_cause(operator, arguments, cause):
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.call(operator, *arguments)


def test_a_window_costs_only_the_inputs_that_it_meets():
    x = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    values, positions = dspsim.call("aten::max_pool2d_with_indices.out", x, [HUGE], [HUGE], [HUGE // 2])
    assert (values.item(), positions.item()) == (15, 15)
    rows = dspsim.call("cadence::im2row.per_tensor_out", x, ONES, ONES, [2**30 - 8] * 2, [2**30 - 7] * 2, -1)
    assert rows.ravel().tolist() == [-1, -1, -1, -1, 5, -1, -1, -1, -1]


@pytest.mark.parametrize("target", TARGETS)
def test_an_operator_with_a_reason_to_be_missing_is_missing(target):
    assert not REASONS.keys() & operators_for(TARGETS[target]).keys()
    assert "no host kernel whose results" in BUILT_IN.why_missing("jarvis_nn_ops::attention_mask.out")
