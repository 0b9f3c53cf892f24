from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from dspsim.program.allocator import LifetimeAllocator

BLOCKS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 6), st.integers(1, 100)), max_size=40).map(sorted)


@given(BLOCKS, st.integers(0, 40), st.sampled_from([None, 1, 3]))
def test_blocks_that_are_live_together_share_no_byte(blocks, start, max_holes):
    allocator, placed = LifetimeAllocator(16, start, max_holes), []
    for first, duration, size in blocks:
        offset = allocator.allocate(size, first, first + duration)
        assert offset % 16 == 0 and start <= offset <= allocator.top - size
        placed.append((set(range(first, first + duration + 1)), set(range(offset, offset + size))))
    for (times, memory), (other_times, other_memory) in combinations(placed, 2):
        assert not (times & other_times and memory & other_memory)


def test_a_block_takes_the_lowest_hole_that_fits():
    allocator = LifetimeAllocator(16)
    lives = [(48, 0, 0), (16, 0, 9), (16, 0, 0), (16, 0, 9), (16, 0, 1)]
    assert [allocator.allocate(*life) for life in lives] == [0, 48, 64, 80, 96]
    assert allocator.allocate(16, 1, 1) == 0  # although the hole at 64 fits exactly
    assert allocator.allocate(48, 2, 9) == 0  # two holes have joined
    assert (allocator.allocate(32, 2, 9), allocator.top) == (96, 128)  # the hole at the top grows
