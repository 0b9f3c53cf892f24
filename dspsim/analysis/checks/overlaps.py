"""Finds values that the memory plan lets another instruction overwrite while they are still needed.

It is a forward data-flow analysis. For each name it keeps which values the name may refer to, and which writes have
hit them on the way. Reading a name that has been hit is a finding. Paths are merged by union, so every combination of
branches and every number of rounds is covered.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from dspsim.analysis.checks.accesses import Access, Action, Place
from dspsim.analysis.checks.aliases import START, Aliases, Write
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.program.dtypes import describe
from dspsim.program.records import MethodSpec, TensorSpec


class _Fact(NamedTuple):
    """On some path, a name refers to the value of `origin`, and `writer` has hit it at `place`."""

    origin: Write
    writer: Write | None = None
    place: Place | None = None


_Facts = dict[int, frozenset[_Fact]]  # by name, which is the index of a value


class _Names:
    """The facts at one point, which can also be found by place."""

    def __init__(self, places: dict[int, Place], facts: _Facts) -> None:
        self.facts: _Facts = {}
        self._places, self._longest = places, 0
        self._index: list[tuple[Place, int]] = []
        for name, known in facts.items():
            self.set(name, known)

    def get(self, name: int) -> frozenset[_Fact]:
        return self.facts.get(name, frozenset())

    def set(self, name: int, facts: frozenset[_Fact]) -> None:
        for place in {self._places[fact.origin.value] for fact in self.facts.pop(name, ())}:
            del self._index[bisect_left(self._index, (place, name))]
        for place in {self._places[fact.origin.value] for fact in facts}:
            insort(self._index, (place, name))
            self._longest = max(self._longest, place.end - place.start)
        if facts:
            self.facts[name] = facts

    def at(self, place: Place) -> list[int]:
        bounds = (place.start - self._longest + 1, place.end)
        first, last = (bisect_left(self._index, (Place(place.arena, bound, 0), 0)) for bound in bounds)
        return [name for other, name in self._index[first:last] if other.end > place.start]


class OverlapSearch:
    def __init__(
        self, spec: MethodSpec, accesses: Sequence[Access], places: dict[int, Place], flow: Flow, aliases: Aliases
    ) -> None:
        self._spec, self._accesses, self._places, self._flow, self._aliases = spec, accesses, places, flow, aliases
        self._state = set(aliases.state)
        self._found: dict[tuple[Write, int], Finding] = {}  # by writer and victim
        last = {name: at for at, access in enumerate(accesses) for name in (*access.reads, *access.results)}
        self._last_use = {name: flow.around(at).stop - 1 for name, at in last.items()}
        self._last_use |= dict.fromkeys(aliases.state, flow.end)

    def findings(self) -> list[Finding]:
        for flow in self._flow.cases():
            self._search(flow)
        return list(self._found.values())

    def _search(self, flow: Flow) -> None:
        names = _Names(self._places, {})
        for value in (*self._aliases.state, *self._spec.inputs):
            self._write(names, Write(START, value))
        entering, waiting = {0: names.facts}, [0]  # by the first position of a block
        while waiting:
            position = heappop(waiting)
            needed = {name: facts for name, facts in entering[position].items() if self._is_needed(name, position)}
            names = _Names(self._places, needed)
            self._step(names, position)
            while position < flow.end and position + 1 not in flow.leaders:
                position += 1
                self._step(names, position)
            for successor in flow.successors(position):
                before = entering.get(successor)
                # A loop that is entered anew, as by an outer one, fills its result anew.
                anew = self._aliases.made_before.get(successor, ()) if successor > position else ()
                passed = {name: facts for name, facts in names.facts.items() if name not in anew}
                merged = (before or {}) | {
                    name: facts.union((before or {}).get(name, ())) for name, facts in passed.items()
                }
                entering[successor] = merged
                if merged != before and successor not in waiting:
                    heappush(waiting, successor)

    def _is_needed(self, name: int, position: int) -> bool:
        return self._last_use.get(name, START) >= position

    def _step(self, names: _Names, position: int) -> None:
        access = self._accesses[position]
        for alias in self._aliases.made_before.get(position, ()):
            is_refilled = alias in self._aliases.changed and names.get(alias)  # a loop's later round goes on with it
            if self._is_needed(alias, position) and not is_refilled:
                names.set(alias, frozenset(self._first_facts(alias, position)))
        if access.action is Action.RENAMES:
            for name in access.results:
                names.set(name, names.get(access.reads[0]))
        else:
            for name in access.reads:
                self._report(names.get(name), position)
            for name in access.results:
                if access.action is Action.WRITES:
                    self._write(names, Write(position, name))
                elif access.action.in_place:
                    self._change(names, name, position)
                elif name in self._places:
                    names.set(name, frozenset([_Fact(Write(position, name))]))
        if position == self._flow.end:
            for value in self._aliases.state:
                self._report(frozenset(fact for fact in names.get(value) if not self._is_update(fact)), None)
        for name in (*access.reads, *access.results):
            if not self._is_needed(name, position + 1):
                names.set(name, frozenset())

    def _first_facts(self, alias: int, position: int) -> Iterator[_Fact]:
        yield _Fact(Write(position, alias))
        for loss in self._aliases.losses.get(alias, ()):
            yield _Fact(*loss)

    def _write(self, names: _Names, write: Write) -> None:
        if write.value in self._places:
            self._hit(names, write)
            names.set(write.value, frozenset([_Fact(write)]))

    def _change(self, names: _Names, name: int, position: int) -> None:
        """The changed value stays the same one. What a change through an alias does to its parts is meant."""
        for target in {fact.origin.value for fact in names.get(name)}:
            if not self._aliases.parts.get(target):
                self._hit(names, Write(position, target))
        if self._accesses[position].action is Action.ASSIGNS:
            names.set(name, frozenset(fact for fact in names.get(name) if fact.writer is None))

    def _hit(self, names: _Names, write: Write) -> None:
        place = self._places[write.value]
        for name in names.at(place):
            facts = set(names.get(name))
            for origin in {fact.origin for fact in facts if fact.writer is None}:
                shared = self._places[origin.value].shared_with(place)
                if shared and origin.value != write.value and not self._is_seen_through(origin.value, write):
                    # Only the last writer of each byte is blamed.
                    facts -= {
                        fact for fact in facts if fact.origin == origin and fact.place and shared.covers(fact.place)
                    }
                    facts.add(_Fact(origin, write, shared))
            names.set(name, frozenset(facts))

    def _is_seen_through(self, alias: int, write: Write) -> bool:
        """Whether an alias is meant to show a change in place. The compiler's are copies, of state as it was."""
        if alias not in self._aliases.parts or not self._is_in_place(write):
            return False
        filled = self._aliases.filled
        if (write.value in self._state or write.value in filled) and self._aliases.numbered_in_order:
            return False
        if alias in filled and write.value in filled:  # neither is a view of the other
            return False
        parts = self._aliases.parts[alias]
        return not parts or any(part.value == write.value for part in parts)

    def _is_in_place(self, write: Write) -> bool:
        return write.position != START and self._accesses[write.position].action.in_place

    def _is_update(self, fact: _Fact) -> bool:
        """The plan may put the new value of state where the old one is, and so save the copy."""
        if fact.writer is None or fact.writer.position == START or fact.origin.value in self._aliases.changed:
            return False
        return self._places[fact.writer.value] == self._places[fact.origin.value]

    def _report(self, facts: frozenset[_Fact], reader: int | None) -> None:
        """`reader` is None for the next call."""
        for origin, writer, place in sorted(fact for fact in facts if fact.writer):
            assert writer is not None and place is not None
            victim = self._victim(origin, place)
            if (writer, victim.value) not in self._found:
                self._found[writer, victim.value] = self._finding(writer, victim, place, reader)

    def _victim(self, origin: Write, place: Place) -> Write:
        """Of an alias, the part that was hit."""
        parts = self._aliases.parts.get(origin.value, ())
        return next((part for part in parts if self._places[part.value].shared_with(place)), origin)

    def _finding(self, writer: Write, victim: Write, place: Place, reader: int | None) -> Finding:
        if reader is None:
            need = "the next call still needs"
        elif reader == self._flow.end:
            need, reader = "the method returns", None
        else:
            need = f"instruction {reader} still reads"
        size, where = place.end - place.start, f"arena {place.arena}, bytes {place.start:,} to {place.end - 1:,}"
        details = {"writer": self._instruction(writer), "victim": self._instruction(victim), "reader": reader}
        details |= {"arena": place.arena, "offset": place.start, "bytes": size}
        position = reader if writer.position == START else writer.position
        site = None if position is None else self._spec.site(position)
        if writer.value == victim.value:
            message = f"it updates {self._name(victim)} too early: {need} the old value, through a view ({where})"
            return finding(
                site,
                "state-overwritten",
                f"{message}; ExecuTorch 1.6 does this when it removes a cat or slice of state",
                **details,
            )
        actor = self._name(writer) if writer.position == START else "it"
        message = f"{actor} overwrites {size:,} bytes of {self._name(victim)}, which {need} ({where})"
        return finding(site, "memory-overlap", message, **details)

    def _instruction(self, write: Write) -> int | None:
        is_result = write.position != START and write.value in self._accesses[write.position].results
        return write.position if is_result or self._is_in_place(write) else None

    def _name(self, write: Write) -> str:
        tensor = self._spec.values[write.value]
        assert isinstance(tensor, TensorSpec)
        kind = describe(tensor.dtype, tensor.shape)
        if write.value in self._state:
            return f"the {kind} state"
        if write.position == START:
            return f"input {self._spec.inputs.index(write.value)}"
        if (position := self._instruction(write)) is not None:
            return f"the {kind} result of instruction {position}"
        return f"the {kind} result of a loop" if write.value in self._aliases.filled else f"a {kind} view"
