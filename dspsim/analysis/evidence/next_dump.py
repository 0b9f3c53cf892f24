"""Says what to save with a debugger next, so that each round halves the suspects.

The suspects are cut in the middle, and every result that crosses the cut is asked for. If all of those are right, the
first half cannot be the cause of the mismatch. If one is wrong, it is a mismatch with only that half behind it.
"""

from collections.abc import Callable, Iterable, Sequence

from dspsim.analysis.evidence.places import PlacedCall, PlacedResult
from dspsim.analysis.evidence.runs import Run
from dspsim.analysis.report.records import DumpRange, NextDump, VerdictRecord

Calls = Callable[[], Sequence[PlacedCall]]  # they cost a run, and most verdicts need none


def next_dump(verdict: VerdictRecord, run: Run, calls: Calls) -> NextDump | None:
    if run.change:
        return _halved_change(run.change.instruction, run.change.result, run.change.suspects, calls)
    if verdict.failure or verdict.matching_targets:
        return None
    mismatches = verdict.closest_build.mismatches if verdict.closest_build else verdict.mismatches
    if not mismatches:
        return _unchecked_outputs(verdict, calls()) if run.dumped_after else None
    first = mismatches[0]
    if first.instruction is None:
        return None
    if first.suspects:
        return _halved([*first.suspects, first.instruction], calls())
    result = first.difference.result if first.difference else 0
    stop = run.dumped_after.get((first.instruction, result), first.instruction)
    if stop <= first.instruction or (first.explanation and first.explanation.explained):
        return None
    # The kernel may be innocent, and its result overwritten between then and the stop.
    later = [call.instruction for call in calls() if first.instruction <= call.instruction <= stop]
    return _dump(first.instruction, later, _result(calls(), first.instruction, result))


def _halved(suspects: list[int], calls: Sequence[PlacedCall]) -> NextDump | None:
    """A dump names only an instruction's first pass. So with a loop, it is the nearest cut that needs no later one."""
    wanted = set(suspects)
    found = [call for call in calls if call.instruction in wanted]
    for half in sorted(range(1, len(found)), key=lambda count: abs(count - (len(found) + 1) // 2)):
        earlier, later = ({call.instruction for call in part} for part in (found[:half], found[half:]))
        if earlier & later or not (last := found[half - 1].results):
            continue
        crossing = [
            place for call in found[:half] for place in call.results if place.readers & later or place.is_output
        ]
        is_first_pass = not any(place.execution for place in (*last, *crossing))
        if is_first_pass and all(place.is_intact_after(last[0].moment) for place in crossing):
            return _dump(last[0].instruction, suspects, crossing)
    return None


def _halved_change(instruction: int, result: int, suspects: Sequence[int], calls: Calls) -> NextDump | None:
    if len(suspects) < 2 or len(set(suspects)) < len(suspects):
        return None
    found = _dump(suspects[(len(suspects) - 1) // 2], suspects, _result(calls(), instruction, result))
    return found._replace(whole_arena=True) if found else None


def _unchecked_outputs(verdict: VerdictRecord, calls: Sequence[PlacedCall]) -> NextDump | None:
    checked = {step.instruction for step in verdict.steps if step.status != "unchecked"}
    checked |= {item.instruction for item in verdict.outputs if item.status != "unchecked"}
    outputs = [place for call in calls for place in call.results if place.is_output and not place.execution]
    return _dump(calls[-1].instruction, (), (place for place in outputs if place.instruction not in checked))


def _result(calls: Sequence[PlacedCall], instruction: int, result: int) -> list[PlacedResult]:
    first = next(call for call in calls if call.instruction == instruction)
    return [place for place in first.results if place.result == result]


def _dump(after: int, suspects: Sequence[int], places: Iterable[PlacedResult]) -> NextDump | None:
    ranges = [
        DumpRange(place.instruction, place.result, place.arena or None, place.offset, place.tensor.nbytes)
        for place in places
        if place.tensor.nbytes
    ]
    return NextDump(after, tuple(suspects), tuple(ranges)) if ranges else None
