import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dspsim.kernels.movement.gathers import Gather
from dspsim.kernels.operand import Operand
from support.bits import assert_same_bits
from support.kernels import generators, run_kernel


@settings(max_examples=150)
@given(generators, st.lists(st.sampled_from([1, 2, 3, 8, 33]), min_size=1, max_size=4), st.sampled_from("BHIQ"))
def test_positions_that_repeat_along_any_dimensions_of_any_layout(rng, shape, dtype):
    order, dim = (
        rng.permutation(len(shape)).tolist() if rng.random() < 0.5 else range(len(shape)),
        rng.integers(len(shape)),
    )
    source = Operand.of(rng.integers(0, 250, shape).astype(dtype)).permute(order)
    wanted = (*source.shape[:dim], int(rng.integers(1, 9)), *source.shape[dim + 1 :])
    positions = rng.integers(source.shape[dim], size=[size if rng.random() < 0.4 else 1 for size in wanted])
    found = run_kernel(Gather(int(dim)), [source, Operand.of(positions).broadcast_to(wanted)], dtype, wanted, threads=2)
    assert_same_bits(found, np.take_along_axis(source.array(), np.broadcast_to(positions, wanted), dim))
