"""Finds views of a value that a move has pointed elsewhere, as it does the result of `torch.cond`.

A move copies no bytes, so the memory that was planned for its destination stays unfilled. A view without an instruction
lies in that memory, and does not follow the move.
"""

from collections.abc import Iterator, Sequence

from dspsim.analysis.checks.accesses import Access, Action, Place
from dspsim.analysis.checks.aliases import Aliases, Write
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.program.records import MethodSpec, Move
from dspsim.runtime.dataflow import LastWriters


def misplaced_views(
    spec: MethodSpec, accesses: Sequence[Access], places: dict[int, Place], aliases: Aliases
) -> Iterator[Finding]:
    first_readers = {value: position for position, access in reversed([*enumerate(accesses)]) for value in access.reads}
    moves = {position: move for position, move in enumerate(spec.instructions) if isinstance(move, Move)}
    unfilled = LastWriters[Write]()  # the move that left the bytes so, or None once something has written them
    for position, access in enumerate(accesses):
        for alias in aliases.made_before.get(position, ()):
            if alias in first_readers and alias not in aliases.changed:
                # A view is numbered after its tensor.
                earlier = (write for _, _, write in unfilled.read(*places[alias]) if write and write.value < alias)
                if write := next(earlier, None):
                    yield _finding(spec, first_readers[alias], write.position, places[alias])
        for value in (value for value in access.results if value in places):
            if access.action is not Action.RENAMES:
                unfilled.write(*places[value], None)
            elif position in moves and places.get(moves[position].source) != places[value]:
                unfilled.write(*places[value], Write(position, value))


def _finding(spec: MethodSpec, reader: int, move: int, place: Place) -> Finding:
    is_output = reader == len(spec.instructions)
    message = (
        f"{'the method returns' if is_output else 'it reads'} a view at arena {place.arena}, bytes {place.start:,} to "
        f"{place.end - 1:,}, but instruction {move} points the viewed tensor elsewhere; ExecuTorch does this to a view "
        "of torch.cond's result, unless it is exported with ExecutorchBackendConfig(remove_view_copy=False)"
    )
    site = None if is_output else spec.site(reader)
    return finding(
        site, "misplaced-view", message, arena=place.arena, offset=place.start, bytes=place.end - place.start
    )
