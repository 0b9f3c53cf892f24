"""Takes large tensors a piece at a time, so that what is computed from them stays in the cache."""

from collections.abc import Iterator

from dspsim.program.dtypes import Array

PIECE_ELEMENTS = 1 << 16


def in_pieces(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """The same elements of each array, flat and in row-major order. The arrays have one shape, and any strides."""
    first = arrays[0]
    if first.size <= PIECE_ELEMENTS:
        yield tuple([array.reshape(-1) for array in arrays])
        return
    rows = PIECE_ELEMENTS // (first.size // len(first))
    for start in range(0, len(first), rows or 1):
        yield from in_pieces(*(array[start : start + rows] if rows else array[start] for array in arrays))
