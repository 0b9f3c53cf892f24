"""The paths that an execution can take through a method's jumps."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import product

from dspsim.analysis.checks.accesses import Access
from dspsim.program.records import JumpFalse, MethodSpec, TensorSpec

_MOST_SHARED_CONDITIONS = 4  # each doubles the work


class Flow:
    """Positions are those of the instructions, and `end` follows the last. `truths` are of fixed conditions."""

    def __init__(self, spec: MethodSpec, accesses: Sequence[Access], truths: Mapping[int, bool] | None = None) -> None:
        self._spec, self._accesses, self.end = spec, accesses, len(spec.instructions)
        self.jumps = {position: jump for position, jump in enumerate(spec.instructions) if isinstance(jump, JumpFalse)}
        self.loops = [range(jump.destination, at + 1) for at, jump in self.jumps.items() if jump.destination <= at]
        self.leaders = {0} | {start for at, jump in self.jumps.items() for start in (at + 1, jump.destination)}
        self._truths = dict(self._constants() if truths is None else truths)

    def successors(self, position: int) -> list[int]:
        if (jump := self.jumps.get(position)) is None:
            return [position + 1] if position < self.end else []
        sides = {True: position + 1, False: jump.destination}
        return [sides[self._truths[jump.condition]]] if jump.condition in self._truths else list(sides.values())

    def reached(self, barriers: Container[int] = ()) -> Iterator[int]:
        """From the first instruction, up to and with the barriers."""
        seen, waiting = {0}, [0]
        while waiting:
            yield (position := waiting.pop())
            if position not in barriers:
                following = [successor for successor in self.successors(position) if successor not in seen]
                seen.update(following)
                waiting += following

    def around(self, position: int) -> range:
        """The position with all loops from which an execution can come back to it."""
        span = range(position, position + 1)
        while wider := [
            loop for loop in self.loops if (loop.start < span.start < loop.stop) or (loop.start < span.stop < loop.stop)
        ]:
            span = range(min(loop.start for loop in (span, *wider)), max(loop.stop for loop in (span, *wider)))
        return span

    def innermost_loop(self, position: int) -> range | None:
        return min((loop for loop in self.loops if position in loop), key=len, default=None)

    def cases(self) -> Iterator["Flow"]:
        """Jumps on one condition go the same way, so there is a flow for each truth of the shared conditions."""
        tests = Counter(jump.condition for jump in self.jumps.values() if jump.condition not in self._truths)
        tested: set[int] = set()
        varying = set()
        for position, access in enumerate(self._accesses):
            if position in self.jumps:
                tested.add(self.jumps[position].condition)
            for value in access.results:
                if value in tests and (value in tested or len(self.around(position)) > 1):
                    varying.add(value)
        shared = [value for value, count in tests.items() if count > 1 and value not in varying]
        shared = shared[:_MOST_SHARED_CONDITIONS]
        for truths in product((True, False), repeat=len(shared)):
            yield Flow(self._spec, self._accesses, self._truths | dict(zip(shared, truths, strict=True)))

    def _constants(self) -> Iterator[tuple[int, bool]]:
        written = {value for access in self._accesses for value in access.results}
        for condition in {jump.condition for jump in self.jumps.values()} - written:
            value = self._spec.values[condition]
            if isinstance(value, bool):
                yield condition, value
            elif isinstance(value, TensorSpec) and value.data is not None and not value.placement:
                yield condition, bool(value.data.all())
