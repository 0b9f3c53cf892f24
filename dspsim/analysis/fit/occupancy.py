"""Which bytes of the arenas hold a value during each instruction.

A view is a value that no instruction produces, so a read keeps alive whatever last wrote its bytes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate

from dspsim.analysis.checks.accesses import Access, Action, Place, places_of
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.fit.records import BEFORE, ArenaUse, Tenancy
from dspsim.program.records import MethodSpec
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.sharing import mutable_buffers


def renamed_values(accesses: list[Access]) -> set[int]:
    """The results of moves and views, which lie wherever their sources do."""
    return {result for access in accesses if access.action is Action.RENAMES for result in access.results}


def arena_uses(spec: MethodSpec, accesses: list[Access]) -> list[ArenaUse]:
    final = max(len(spec.instructions) - 1, 0)
    places, ledger = places_of(spec), _Ledger(Flow(spec, accesses))

    def placed(values: Iterable[int]) -> list[Place]:
        return [places[value] for value in values if value in places]

    for place in placed(mutable_buffers(spec).keys() - renamed_values(accesses)):
        ledger.keep_state(place, final)
    for place in placed(spec.inputs):
        ledger.write(place, BEFORE)
    for position, (reads, results, action, _) in enumerate(accesses):
        for place in placed(reads):
            ledger.read(place, min(position, final))
        if action is Action.RENAMES:
            places.update({result: place for result in results for place in placed(reads[:1])})
        elif action in (Action.WRITES, Action.RESERVES):
            for place in placed(results):
                ledger.write(place, position)
    return [ledger.use_of(arena, nbytes, final) for arena, nbytes in enumerate(spec.arena_sizes) if arena]


class _Ledger:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._tenancies: defaultdict[int, list[Tenancy]] = defaultdict(list)  # by arena
        self._holders = LastWriters[int]()  # indices into those lists
        self._replaced = Counter[tuple[int, int]]()  # by arena and instruction: bytes that it both reads and writes

    def keep_state(self, place: Place, final: int) -> None:
        for start, end, holder in self._holders.read(*place):
            if holder is None:
                self._add(place.arena, Tenancy(start, end, BEFORE, final, is_state=True))

    def write(self, place: Place, position: int) -> None:
        tenancies = self._tenancies[place.arena]
        pieces = [(start, end, None if at is None else tenancies[at]) for start, end, at in self._holders.read(*place)]
        if all(holder and holder.is_state for _, _, holder in pieces):
            return
        overlap = sum(end - start for start, end, holder in pieces if holder and holder.last >= position)
        self._replaced[place.arena, position] += overlap
        self._add(place.arena, Tenancy(place.start, place.end, position, max(position, 0), is_state=False))

    def read(self, place: Place, position: int) -> None:
        tenancies = self._tenancies[place.arena]
        for _, _, index in self._holders.read(*place):
            if index is not None:
                holder = tenancies[index]
                # What was written before a loop must outlast all its rounds.
                ends = [loop[-1] for loop in self._flow.loops if position in loop and holder.first < loop.start]
                tenancies[index] = holder._replace(last=max(holder.last, position, *ends))

    def use_of(self, arena: int, nbytes: int, final: int) -> ArenaUse:
        tenancies, changes = self._tenancies[arena], [0] * (final + 2)
        for tenancy in tenancies:
            changes[tenancy.span.start] += tenancy.end - tenancy.start
            changes[tenancy.span.stop] -= tenancy.end - tenancy.start
        totals = enumerate(accumulate(changes[:-1]))
        live = [min(total - self._replaced[arena, position], nbytes) for position, total in totals]
        state = sum(tenancy.end - tenancy.start for tenancy in tenancies if tenancy.is_state)
        return ArenaUse(arena, nbytes, state, tenancies, live)

    def _add(self, arena: int, tenancy: Tenancy) -> None:
        self._holders.write(arena, tenancy.start, tenancy.end, len(self._tenancies[arena]))
        self._tenancies[arena].append(tenancy)
