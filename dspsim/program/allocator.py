"""Gives blocks of memory their offsets, so that two blocks share bytes only if they are never live together."""

import heapq
from bisect import bisect, insort


class LifetimeAllocator:
    """First fit, for blocks in the order of their first uses.

    Golden headers hold the offsets that op sequences get here, so the same requests must keep getting the same ones.
    """

    def __init__(self, alignment: int, start: int = 0, max_holes: int | None = None) -> None:
        """No block lies below `start`. `max_holes` bounds the time of a search: a hole past it is never used again."""
        self.top = start  # the end of the highest block so far
        self._alignment = alignment
        self._max_holes = max_holes
        self._holes: list[tuple[int, int]] = []  # start and end, sorted
        self._live: list[tuple[int, int, int]] = []  # a heap of last use, start and end

    def allocate(self, nbytes: int, first: int, last: int) -> int:
        """The offset of a block that is live from time `first` to time `last`, both included."""
        if not nbytes:
            return 0
        while self._live and self._live[0][0] < first:
            _, start, end = heapq.heappop(self._live)
            self._release(start, end)
        size = self._aligned(nbytes)
        start = self._take(size)
        self.top = max(self.top, start + size)
        heapq.heappush(self._live, (last, start, start + size))
        return start

    def _aligned(self, number: int) -> int:
        return number + -number % self._alignment

    def _take(self, size: int) -> int:
        for position, (start, end) in enumerate(self._holes):
            if start + size < end:
                self._holes[position] = start + size, end
                return start
            if start + size == end or end == self.top:  # a hole at the top can grow
                del self._holes[position]
                return start
        return self._aligned(self.top)

    def _release(self, start: int, end: int) -> None:
        """Joins the new hole with its neighbours."""
        position = bisect(self._holes, (start, end))
        if position < len(self._holes) and self._holes[position][0] == end:
            end = self._holes.pop(position)[1]
        if position and self._holes[position - 1][1] == start:
            start = self._holes.pop(position - 1)[0]
        insort(self._holes, (start, end))
        if self._max_holes is not None and len(self._holes) > self._max_holes:
            del self._holes[0]
