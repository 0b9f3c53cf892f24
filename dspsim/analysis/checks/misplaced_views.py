"""Finds views without an instruction that lie in other memory than their tensor does.

A move, such as gives `torch.cond` its result, copies no bytes. The memory that was planned for its destination stays
unfilled, and a view lies there. So does a view, in a loop's body, of a carry or of a tensor from outside the loop.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from dspsim.analysis.checks.accesses import Access, Action, Place
from dspsim.analysis.checks.aliases import START, Aliases, Write
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.program.records import MethodSpec, Move
from dspsim.runtime.dataflow import LastWriters

_ADVICE = (
    "ExecuTorch does this to a view, slice or select of torch.cond's result, and in the body of a map or scan to a "
    "view of the carry or of a tensor from outside. For cond, take it inside both branches. Without the Cadence back "
    "end, ExecutorchBackendConfig(remove_view_copy=False) avoids these views"
)


def misplaced_views(
    spec: MethodSpec, accesses: Sequence[Access], places: dict[int, Place], flow: Flow, aliases: Aliases
) -> Iterator[Finding]:
    readers: dict[int, int] = {}  # the first of each value
    for position, access in enumerate(accesses):
        for value in Counter(access.reads) - Counter(access.unread):
            readers.setdefault(value, position)
    causes = dict(_behind_moves(spec, accesses, places, aliases))
    first_writes = _first_writes(spec, accesses, places, aliases)
    for alias in chain.from_iterable(aliases.made_before.values()):
        # Outside a loop, it may be the scratch of an operator that dspsim does not know.
        if alias in readers and flow.innermost_loop(readers[alias]):
            writes = (write for *_, write in first_writes.read(*places[alias]) if write)
            if all(write.position >= readers[alias] for write in writes):
                causes.setdefault(alias, "nothing has written there yet")
    for alias, cause in causes.items():
        if alias in readers and alias not in aliases.changed:
            yield _finding(spec, readers[alias], places[alias], cause)


def _behind_moves(
    spec: MethodSpec, accesses: Sequence[Access], places: dict[int, Place], aliases: Aliases
) -> Iterator[tuple[int, str]]:
    moves = {position: move for position, move in enumerate(spec.instructions) if isinstance(move, Move)}
    unfilled = LastWriters[Write]()  # the move that left the bytes so, or None once something has written them
    for position, access in enumerate(accesses):
        for alias in aliases.made_before.get(position, ()):
            for _, _, move in unfilled.read(*places[alias]):
                if move and move.value < alias:  # a view is numbered after its tensor
                    yield alias, f"instruction {move.position} points the viewed tensor elsewhere"
        for value in (value for value in access.results if value in places):
            if access.action is not Action.RENAMES:
                unfilled.write(*places[value], None)
            elif position in moves and places.get(moves[position].source) != places[value]:
                unfilled.write(*places[value], Write(position, value))


def _first_writes(
    spec: MethodSpec, accesses: Sequence[Access], places: dict[int, Place], aliases: Aliases
) -> LastWriters[Write]:
    results = [
        Write(position, value)
        for position, access in enumerate(accesses)
        if access.action is not Action.RENAMES
        for value in access.results
    ]
    first_other = min([*spec.inputs, *(write.value for write in results)], default=len(spec.values))
    buffers = range(first_other)  # another method may fill them
    given = [Write(START, value) for value in (*buffers, *aliases.state, *spec.inputs)]
    first = LastWriters[Write]()
    for write in reversed(given + results):
        if write.value in places:
            first.write(*places[write.value], write)
    return first


def _finding(spec: MethodSpec, reader: int, place: Place, cause: str) -> Finding:
    site = spec.site(reader) if reader < len(spec.instructions) else None
    where = f"arena {place.arena}, bytes {place.start:,} to {place.end - 1:,}"
    message = f"{'it reads' if site else 'the method returns'} a view at {where}, but {cause}. {_ADVICE}"
    details = {"arena": place.arena, "offset": place.start, "bytes": place.end - place.start}
    return finding(site, "misplaced-view", message, **details)
