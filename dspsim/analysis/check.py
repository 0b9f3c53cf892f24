"""`dspsim.check`: finds trouble in a program before it is flashed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dspsim.analysis.checks.budget import over_budget
from dspsim.analysis.checks.instructions import findings_for
from dspsim.analysis.checks.overlaps import overlaps
from dspsim.analysis.checks.saturation import SaturationCounter
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.diagnose.trial import Trial
from dspsim.analysis.report.findings import Finding, Findings
from dspsim.analysis.subject import Subject
from dspsim.api.program import Program
from dspsim.errors import Error, ErrorCode, Site, memory_errors_reported
from dspsim.formats.files import PathOrBytes
from dspsim.ops.table import OperatorTable
from dspsim.program.records import OperatorCall
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.loading import check_loadable
from dspsim.runtime.sweep import Sweep
from dspsim.text.words import numbered


def check(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] | None = None,
    *,
    method: str | None = None,
    target: str = "generic",
    budget: int | Mapping[int, int] | None = None,
) -> Findings:
    """Errors are certainly wrong on `target`, and warnings may be. With `inputs`, it also runs the method.

    `budget` is the bytes that all arenas together may take, or the bytes of each arena by its number, from 1.
    """
    subject = Subject.of(program, method)
    chosen = subject.executable.target(target)
    spec, table = subject.spec, subject.executable.operators
    named = {call.operator for call in spec.instructions if isinstance(call, OperatorCall)}
    check_loadable(spec, named, table.why_missing)  # an unknown operator is a finding here, and no reason to stop
    with memory_errors_reported(), np.errstate(all="ignore"):
        interpreter = subject.executable.interpreter(spec, chosen, past_defects=True)
        sweep = interpreter.sweep()
        found = [*over_budget(spec, budget), *overlaps(spec, table), *_swept(interpreter, sweep, table)]
        report = Findings(spec.name, chosen.name, found, list(spec.arena_sizes[1:]))
        given = None if inputs is None else checked_inputs(spec, inputs)
        if given is not None and all(name in table for name in named):
            _run(subject.load(chosen, past_defects=True), table, given, report, set(sweep.skipped))
        elif sweep.skipped:
            report.notes.append(f"Not checked, since it takes inputs: {numbered('instruction', sweep.skipped)}.")
    unique = {(item.instruction, item.rule, item.message): item for item in report.findings}
    report.findings = sorted(unique.values(), key=lambda item: -1 if item.instruction is None else item.instruction)
    return report


def _swept(interpreter: Interpreter, sweep: Sweep, table: OperatorTable) -> Iterator[Finding]:
    build = interpreter.target.name
    for site, prepared, defect, refusal in sweep:
        if site.operator not in table:
            yield finding(site, "unknown-operator", table.why_missing(site.operator))
        elif not interpreter.operators[site.operator].registered:
            message = f"a stock {build} build does not register it, so yours must, or the method won't load"
            yield finding(site, "unregistered-operator", message)
        yield from (_failure(site, error) for error in (defect, refusal) if error)
        if prepared is not None:
            yield from findings_for(prepared, table, sweep.is_known)


def _failure(site: Site | None, error: Error) -> Finding:
    if error.code in (ErrorCode.OutOfResources, ErrorCode.MemoryAllocationFailed):  # dspsim's limit, not the target's
        raise error
    return finding(site, error.rule, error.cause)


def _run(
    interpreter: Interpreter, table: OperatorTable, inputs: list[Any], report: Findings, unswept: set[int]
) -> None:
    """Adds what shows only on these inputs."""
    saturation = SaturationCounter()
    try:
        for prepared in interpreter.walk(inputs):
            if prepared.defect:
                report.findings.append(_failure(prepared.site, prepared.defect))
            if prepared.instruction in unswept:
                unswept.remove(prepared.instruction)
                report.findings += findings_for(prepared, table, lambda operand: operand.constant)
            saturation.add(prepared.site, Trial(prepared, table))
            interpreter.run(prepared)
    except Error as error:
        report.findings.append(_failure(error.site, error))
        place = f" at instruction {error.site.instruction}" if error.site else ""
        report.notes.append(f"The run on the inputs ended{place}.")
    report.saturation = saturation.totals()
    report.findings += saturation.findings()
