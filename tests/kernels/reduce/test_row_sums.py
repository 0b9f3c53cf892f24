"""Sums along rows, which are made several rows at a time and must still run in order."""

import numpy as np
import pytest

import dspsim
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from dspsim.kernels.reduce.norms import Moments
from support.bits import assert_same_bits

SHAPES = [(rows, length) for rows in (1, 4, 5, 8, 9, 21) for length in (1, 3, 4, 5, 8, 67)]


def uneven(shape):
    """Of such different sizes that another order of adding gives other bits."""
    rng = np.random.default_rng(shape)
    return (rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(np.float32)


def in_order(terms):
    return np.add.accumulate(terms, -1)[:, -1]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_moments(shape):
    x, outputs = uneven(shape), tuple(Operand.temporary(np.dtype("float32"), shape[:1]) for _ in range(2))
    sums, squares = evaluate(Call(Moments(), (Operand.of(x),), outputs))
    assert_same_bits(sums.array(), in_order(x))
    assert_same_bits(squares.array(), in_order(x * x))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_sum_carries_on_from_run_to_run(shape):
    x = uneven((3, *shape))
    found = dspsim.call("aten::sum.IntList_out", x, [0, 2], False)
    assert_same_bits(found, in_order(x.transpose(1, 0, 2).reshape(shape[0], -1)))
