"""Finds loops that cannot end. Each finding is a proof: no path leads out, or an execution repeats itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from dspsim.analysis.checks.accesses import Access, Action, places_of
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.errors import Error
from dspsim.kernels.operand import Operand
from dspsim.program.records import JumpFalse, MethodSpec, Move
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.machine import Machine
from dspsim.runtime.memory import Memory, SavedMemory, constant_storages
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.walk import begin, run_prepared

_MOST_ROUNDS = 10_000
_SKIP = Move(0, 0)  # does nothing, and keeps the jumps' destinations as they are


def loops_without_exit(spec: MethodSpec, flow: Flow) -> Iterator[Finding]:
    reached, predecessors = set(flow.reached()), defaultdict(list)
    for position in reached:
        for successor in flow.successors(position):
            predecessors[successor].append(position)
    ending, waiting = {flow.end}, [flow.end]
    while waiting:
        earlier = set(predecessors[waiting.pop()]) - ending
        ending |= earlier
        waiting += earlier
    trapped = [at for at in sorted(reached - ending) if any(successor <= at for successor in flow.successors(at))]
    for position in trapped[-1:]:  # the outermost; a loop inside it may well end
        yield _endless(spec, position, "no path leads from there to the method's end")


class LoopRun:
    """Runs only the instructions on which the jumps depend, and watches for a round that changes nothing new."""

    def __init__(self, spec: MethodSpec, accesses: Sequence[Access], flow: Flow) -> None:
        self._values = _deciding_values(spec, accesses, flow)
        self.needs_inputs = not self._values.isdisjoint(spec.inputs)
        self.notes: list[str] = []
        kept = [
            instruction if position in flow.jumps or not self._values.isdisjoint(access.results) else _SKIP
            for position, (instruction, access) in enumerate(zip(spec.instructions, accesses, strict=False))
        ]
        self._spec = spec._replace(instructions=kept)

    def findings(
        self, like: Interpreter, inputs: Sequence[Any] | None, state: SavedMemory | None = None
    ) -> list[Finding]:
        """Without `inputs`, the jumps must not depend on them."""
        spec = self._spec
        memory = Memory(spec, constant_storages(spec))
        if state is not None:
            memory.restore(state)
        machine = Machine(spec, memory, like.operators, like.target)
        if inputs is None:
            machine.rewind([None] * len(spec.inputs))
        else:
            begin(machine, inputs)
        with suppress(Error, KeyError):  # a refused or unknown operator, which is a finding of its own
            return self._watch(machine, "on these inputs, " if self.needs_inputs else "")
        return []

    def _watch(self, machine: Machine, condition: str) -> list[Finding]:
        """Each round is compared with the last one whose number is a power of two, as in Brent's method."""
        rounds, marked = 0, None
        while not machine.finished:
            position = machine.position
            if prepared := machine.step(Operand.array):
                run_prepared(machine, prepared)
            if machine.position <= position:
                rounds += 1
                now = position, [_contents(machine.value(value)) for value in self._values]
                if now == marked:
                    return [_endless(self._spec, position, f"{condition}all that decides it comes round unchanged")]
                if rounds.bit_count() == 1:
                    marked = now
                if rounds == _MOST_ROUNDS:
                    self.notes = [
                        f"Not checked: whether the loop at instruction {position} ends after {rounds:,} rounds."
                    ]
                    break
        return []


def _deciding_values(spec: MethodSpec, accesses: Sequence[Access], flow: Flow) -> set[int]:
    """The conditions, and all that they are made from: by name, or by sharing memory as an alias does."""
    places, sources = places_of(spec), defaultdict[int, set[int]](set)
    written = set(spec.inputs)
    for access in accesses:
        for result in access.results:
            sources[result].update(access.reads)
            if access.action is Action.RENAMES:  # a change under the new name is one of the old
                sources[access.reads[0]].add(result)
            if not access.action.in_place:
                written.add(result)
    found: set[int] = set()
    waiting = [jump.condition for jump in flow.jumps.values()]
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += sources[value]
            if value in places:
                sharing = (other for other, place in places.items() if place.shared_with(places[value]))
                waiting += (other for other in sharing if value not in written or other not in written)
    return found


def _contents(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.offset, value.storage and value.raw.bytes().tobytes()
    return repr(value)


def _endless(spec: MethodSpec, position: int, cause: str) -> Finding:
    jump = spec.instructions[position]
    assert isinstance(jump, JumpFalse)
    message = f"the loop back to instruction {jump.destination} cannot end: {cause}"
    return finding(spec.site(position), "endless-loop", message)
