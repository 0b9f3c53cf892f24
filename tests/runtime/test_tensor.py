"""Each rule of resize_tensor, and each check of dim orders."""

import numpy as np
import pytest

import dspsim
from dspsim import ErrorCode
from dspsim.program.records import Dynamism, TensorSpec
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor, resize_tensor
from dspsim.targets.target import TARGETS, Label

PLAIN, LAST, LAST_5D, OTHER = (0, 1, 2, 3), (0, 2, 3, 1), (0, 2, 3, 4, 1), (1, 0, 2, 3)


def tensor(shape=(2, 3, 4), dynamism=Dynamism.STATIC, dim_order=None):
    return Tensor(TensorSpec(np.dtype("f4"), shape, dim_order or tuple(range(len(shape))), dynamism), None)


def ordered(dim_order):
    return tensor((2,) * len(dim_order), dim_order=dim_order)


@pytest.fixture
def ctx():
    return KernelRuntimeContext(TARGETS["generic"], Label.RECORDED)


@pytest.mark.parametrize(
    ("dynamism", "shape", "refusal"),
    [
        (Dynamism.STATIC, (2, 3, 4), None),
        (Dynamism.STATIC, (2, 3, 3), "static"),
        (Dynamism.STATIC, (4, 3, 2), "static"),
        (Dynamism.STATIC, (24,), "rank"),
        (Dynamism.DYNAMIC_BOUND, (1, 2, 3), None),
        (Dynamism.DYNAMIC_BOUND, (24, 1, 1), None),  # the bound is on the count, not on each size
        (Dynamism.DYNAMIC_BOUND, (0, 99, 1), None),
        (Dynamism.DYNAMIC_BOUND, (5, 5, 1), "at most 24"),
        (Dynamism.DYNAMIC_BOUND, (2, 3), "rank"),
        (Dynamism.DYNAMIC_BOUND, (-1, 1, 1), "-1"),
        (Dynamism.DYNAMIC_UNBOUND, (1, 1, 1), None),
        (Dynamism.DYNAMIC_UNBOUND, (5, 5, 1), "at most 24"),
    ],
)
def test_resize(dynamism, shape, refusal):
    resized = tensor(dynamism=dynamism)
    if refusal:
        with pytest.raises(dspsim.Error, match=refusal) as caught:
            resize_tensor(resized, shape)
        assert (caught.value.code, resized.shape) == (ErrorCode.NotSupported, (2, 3, 4))
    else:
        resize_tensor(resized, shape)
        assert resized.shape == shape


def test_a_shrunken_tensor_can_grow_back_to_its_bound():
    resized = tensor(dynamism=Dynamism.DYNAMIC_BOUND)
    resize_tensor(resized, (1, 1, 1))
    resize_tensor(resized, (4, 3, 2))
    assert resized.shape == (4, 3, 2)


def test_strides_follow_the_dim_order_after_a_resize():
    x = np.arange(12, dtype="f4").reshape(1, 3, 2, 2)
    out = dspsim.Tensor(np.zeros((2, 4, 3, 3), "f4"), "channels_last", "bounded")
    assert (dspsim.call("aten::neg.out", dspsim.Tensor(x, "channels_last"), out=out) == -x).all()


def test_a_failed_resize_in_a_kernel_is_an_invalid_argument(ctx):
    with pytest.raises(dspsim.Error) as caught:
        ctx.resize(tensor(), (1, 1, 1), np.dtype("f4"))
    assert caught.value.code == ErrorCode.InvalidArgument


@pytest.mark.parametrize(
    ("check", "dim_orders", "passes"),
    [
        ("check_same_dim_order", [PLAIN, PLAIN, (0, 1)], True),
        ("check_same_dim_order", [LAST, LAST_5D], True),
        ("check_same_dim_order", [PLAIN, LAST], False),
        ("check_same_dim_order", [LAST, LAST, PLAIN], False),
        ("check_same_dim_order", [OTHER, OTHER], False),
        ("check_same_dim_order", [(0, 2, 1), (0, 2, 1)], False),  # channels-last needs rank 4 or 5
        ("check_default_dim_order", [PLAIN], True),
        ("check_default_dim_order", [LAST], False),
        ("check_default_or_channels_last", [PLAIN], True),
        ("check_default_or_channels_last", [LAST_5D], True),
        ("check_default_or_channels_last", [OTHER], False),
    ],
)
def test_dim_order_checks(ctx, check, dim_orders, passes):
    if passes:
        getattr(ctx, check)(*map(ordered, dim_orders))
    else:
        with pytest.raises(dspsim.Error, match="dim order") as caught:
            getattr(ctx, check)(*map(ordered, dim_orders))
        assert (caught.value.code, caught.value.rule) == (ErrorCode.InvalidArgument, "refused-dim-order")


def test_bmm_checks_arguments_then_dim_orders_then_the_size_then_the_type():
    a, odd = np.ones((1, 2, 2), bool), dspsim.Tensor(np.ones((1, 2, 2), bool), (0, 2, 1))
    for mat2, size, cause in [
        (dspsim.Tensor(np.ones((1, 3, 2), bool), (0, 2, 1)), 9, "cannot be multiplied"),
        (odd, 9, "dim orders"),
        (a, 9, "cannot resize"),
        (a, 2, "found bool"),
    ]:
        with pytest.raises(dspsim.Error, match=cause):
            dspsim.call("aten::bmm.out", a, mat2, out=np.ones((1, 2, size), bool))
