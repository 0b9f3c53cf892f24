"""Says whether a logged run came to its end, and if not, where it stopped."""

from collections.abc import Sequence

from dspsim.analysis.evidence.printed import missing_values
from dspsim.analysis.evidence.runs import Run
from dspsim.errors import Site
from dspsim.formats.device.console_log import LoggedRun
from dspsim.program.records import MethodSpec
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor


def logged_failure(spec: MethodSpec, logged: LoggedRun) -> str | None:
    """What the log and the method's outputs alone show. `run_failure` adds what takes a run to see."""
    if logged.failure:
        return logged.failure
    stops = f"the log stops at line {logged.last_line}"
    if (logged.outputs or not logged.is_golden) and (missing := missing_values(spec, logged, stops)):
        return missing
    if logged.version not in (None, 1) and not logged.ended:
        return f"{stops}, without the golden header's end marker"
    return None


def is_checksummed(interpreter: Interpreter, prepared: Prepared, result: object) -> bool:
    """Whether a golden header prints a line for this result. It can read only the planned buffers."""
    return isinstance(result, Tensor) and not prepared.operator.primitive and interpreter.arena_of(result) != 0


def run_failure(run: Run, due: Sequence[tuple[Site, bool]]) -> str | None:
    """`due` has each line that a golden header prints in this run, and whether the log has it.

    Since the header prints all of them, a log that was cut short shows even in version 1, which has no end marker.
    """
    first = next((place for place, (_, is_there) in enumerate(due) if not is_there), None)
    if first is None:
        return run.failure
    if any(is_there for _, is_there in due[first:]):
        gap = f"the checksum of {due[first][0]} is missing"
        return f"{run.failure}; {gap}" if run.failure else f"the log has lost lines: {gap}"
    return f"{run.failure or 'the log stops early'}; nothing came back from {due[first][0]} on"
