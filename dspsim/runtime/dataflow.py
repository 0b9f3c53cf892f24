"""Who last wrote each byte. A view is a value that no instruction produces, so dataflow follows bytes, not values."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

Writer = TypeVar("Writer")


class LastWriters(Generic[Writer]):
    """A `space` is anything that names a block of memory, such as a Storage or an arena's number."""

    def __init__(self) -> None:
        # The writer at index i holds the bytes from starts[i] to the next start.
        self._spaces: dict[Hashable, tuple[list[int], list[Writer | None]]] = {}

    def write(self, space: Hashable, start: int, end: int, writer: Writer | None) -> None:
        if start >= end:
            return
        starts, writers = self._spaces.setdefault(space, ([0], [None]))
        first, last = bisect_left(starts, start), bisect_right(starts, end)
        starts[first:last], writers[first:last] = [start, end], [writer, writers[last - 1]]

    def read(self, space: Hashable, start: int, end: int) -> list[tuple[int, int, Writer | None]]:
        """The range in consecutive pieces, each with its writer, or None for bytes that nothing has written."""
        starts, writers = self._spaces.get(space, ([0], [None]))
        pieces = []
        index = bisect_right(starts, start) - 1
        while start < end:
            stop = min(starts[index + 1], end) if index + 1 < len(starts) else end
            pieces.append((start, stop, writers[index]))
            start, index = stop, index + 1
        return pieces

    def written(self) -> Iterator[tuple[Hashable, int, int, Writer]]:
        for space, (starts, writers) in self._spaces.items():
            for start, end, writer in zip(starts, starts[1:], writers, strict=False):
                if writer is not None:
                    yield space, start, end, writer
