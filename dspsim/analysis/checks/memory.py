"""All that `check` finds in the memory plan."""

from collections.abc import Iterator, Sequence

from dspsim.analysis.checks.accesses import Access, Action, Place, places_of
from dspsim.analysis.checks.aliases import Aliases
from dspsim.analysis.checks.flow import Flow
from dspsim.analysis.checks.misplaced_views import misplaced_views
from dspsim.analysis.checks.overlaps import OverlapSearch
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.api.executable import Executable
from dspsim.program.dtypes import describe
from dspsim.program.records import MethodSpec, TensorSpec


def memory_findings(spec: MethodSpec, accesses: Sequence[Access], flow: Flow, executable: Executable) -> list[Finding]:
    places = places_of(spec)
    aliases = Aliases(spec, accesses, places, flow)
    found = OverlapSearch(spec, accesses, places, flow, aliases).findings()
    blamed = {item.instruction for item in found}
    for state in aliases.state:
        names = {state} | {
            alias for alias in aliases.parts if places.get(alias) and places[alias].shared_with(places[state])
        }
        readers = {position for position, access in enumerate(accesses) if not names.isdisjoint(access.reads)}
        tensor, shared = spec.values[state], executable.shared_state
        assert isinstance(tensor, TensorSpec)
        is_for_other_methods = shared.holds(tensor) if shared else not readers and len(executable.method_names) > 1
        if not is_for_other_methods:
            updates = set(_replacements(state, accesses, places))
            if updates and not updates & blamed and readers.isdisjoint(flow.reached(updates)):
                found.append(_never_read(spec, state, min(updates)))
    return [*found, *misplaced_views(spec, accesses, places, flow, aliases)]


def _replacements(state: int, accesses: Sequence[Access], places: dict[int, Place]) -> Iterator[int]:
    for position, access in enumerate(accesses):
        if access.action in (Action.WRITES, Action.ASSIGNS) and places[state] in map(places.get, access.results):
            yield position


def _never_read(spec: MethodSpec, state: int, position: int) -> Finding:
    tensor = spec.values[state]
    assert isinstance(tensor, TensorSpec)
    message = (
        f"it overwrites the {describe(tensor.dtype, tensor.shape)} state before anything has read it, "
        "so nothing is carried from one call to the next"
    )
    return finding(spec.site(position), "state-never-read", message)
