"""Format tags, strides and leading dimensions."""

import numpy as np
import pytest

from dspsim import onednn
from support.bits import assert_same_bits
from support.onednn_model import offset

TAGS = [
    ("x", (5,), [0], []),
    ("axb", (5,), [0], []),
    ("axb", (2, 3, 4, 5), [0, 2, 3, 1], []),
    ("nhwc", (2, 3, 4, 5), [0, 2, 3, 1], []),
    ("hwio", (2, 3, 4, 5), [2, 3, 1, 0], []),
    ("ntc", (2, 3, 4), [1, 0, 2], []),
    ("ldgoi", (2, 1, 3, 4, 2), [0, 1, 3, 4, 2], []),
    ("xcab", (2, 3, 4, 5, 2), [3, 4, 2, 0, 1], []),
    ("nChw8c", (2, 9, 2, 3), [0, 1, 2, 3], [(1, 8)]),
    ("gOIw4i16o4i", (2, 17, 19, 2), [0, 1, 2, 3], [(2, 4), (1, 16), (2, 4)]),
    ("BA16a32b4a", (70, 33), [1, 0], [(0, 16), (1, 32), (0, 4)]),
    ("aBxC16b4c", (1, 17, 5, 2), [0, 1, 3, 2], [(1, 16), (2, 4)]),
    ("aBCx4b4c", (2, 5), [0, 1], [(1, 4)]),
]


@pytest.mark.parametrize(("tag", "shape", "outer", "blocks"), TAGS)
def test_tags(tag, shape, outer, blocks):
    logical = np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)
    physical = np.zeros(offset([0] * len(shape), shape, outer, blocks)[1], np.int32)
    for index in np.ndindex(shape):
        physical[offset(index, shape, outer, blocks)[0]] = logical[index]
    assert_same_bits(onednn.reorder(logical, "s32", tag=tag), physical)

    problem = onednn.parse(f"--reorder --sdt=s32 --ddt=s32 --stag={tag} {'x'.join(map(str, shape))}")
    assert_same_bits(problem.run({"src_physical": physical})["dst"], logical)


@pytest.mark.parametrize("dt", ["f32", "bf16"])
def test_matmul_strides(dt):
    problem = onednn.parse(f"--matmul --dt={dt} --wtag=ba --strides=1x3::4x1 2x2:2x2")
    results = problem.run({"src_physical": [1.0, 3, 99, 2, 4, 99], "wei_physical": [1.0, 0, 1, 1]})
    assert results["dst"].tolist() == [[1, 3], [3, 7]]
    assert results["dst_physical"].tolist() == [1, 3, 0, 0, 3, 7, 0, 0]


def test_brgemm_leading_dimensions():
    problem = onednn.parse("--brgemm --bs=2 --ld=3:2:2 2x1:1x1")
    results = problem.run({"src_physical": [1.0, 2, 99, 3, 4, 99], "wei_physical": [10.0, 99, 1, 99]})
    assert results["dst_physical"].tolist() == [12, 0, 34, 0]
