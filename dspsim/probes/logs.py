"""Finds the probes in console logs. An output counts only if it is whole, bears a tag, and follows no error."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dspsim.formats.device.console_log import LoggedRun, read_console_log
from dspsim.probes.prediction import Printed
from dspsim.probes.programs import PRINTED, Probe, Question


@dataclass
class ProbeReadings:
    printed: dict[Question, list[Printed]] = field(default_factory=dict)  # more than one if runs disagree
    failures: dict[Probe, str] = field(default_factory=dict)  # what the device reported
    seen: set[Probe] = field(default_factory=set)  # in any state
    foreign_runs: int = 0  # of another program, of another version's probes, or too damaged to tell


def read_probe_logs(texts: Sequence[str], probes: Sequence[Probe]) -> ProbeReadings:
    readings = ProbeReadings()
    for text in texts:
        for run in read_console_log(text).runs:
            _read_run(run, probes, readings)
    return readings


def _read_run(run: LoggedRun, probes: Sequence[Probe], readings: ProbeReadings) -> None:
    tagged = {float(question.tag): (probe, question) for probe in probes for question in probe.questions}
    found = [
        (output, *tagged[output.values[0]])
        for output in run.outputs.values()
        if output.values and output.values[0] in tagged
    ]
    # An error after the outputs is not theirs: the runner prints them last.
    failed = run.error_line is not None and all(run.error_line < output.line for output in run.outputs.values())
    owners = {probe for _, probe, _ in found}
    if not owners and (failed or not run.has_values):
        owners = {probe for probe in probes if run.arena_sizes == {1: probe.arena_bytes}}
    if not owners:
        readings.foreign_runs += 1
    readings.seen |= owners
    if failed:
        readings.failures |= dict.fromkeys(owners, run.failure or "")
    for output, _, question in found:
        follows_error = run.error_line is not None and run.error_line < output.line
        if len(output.values) == PRINTED and not output.damaged and not follows_error:
            known = readings.printed.setdefault(question, [])
            values = tuple(output.values[1:])
            if list(map(_comparable, values)) not in [list(map(_comparable, other)) for other in known]:
                known.append(values)


def _comparable(value: float) -> float | None:
    return None if value != value else value
