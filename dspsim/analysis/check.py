"""`dspsim.check`: finds trouble in a program before it is flashed."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from dspsim.analysis.checks.instructions import findings_for
from dspsim.analysis.checks.overlaps import overlaps
from dspsim.analysis.diagnose.roundings import LastStep
from dspsim.analysis.diagnose.trial import Trial
from dspsim.analysis.machines import TolerantMachine, as_program, cause_of
from dspsim.analysis.report.findings import Finding, Findings, Saturation
from dspsim.analysis.report.wording import numbered, percent
from dspsim.analysis.sweep import Sweep
from dspsim.api.program import PathOrBytes, Program
from dspsim.errors import DefectError, Error, ErrorCode, invalid, memory_errors_reported
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import MethodSpec, OperatorCall
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.loading import check_loadable
from dspsim.runtime.machine import Machine
from dspsim.runtime.memory import Memory, constant_storages
from dspsim.runtime.walk import run_prepared, walk
from dspsim.targets.operators import operators_for
from dspsim.targets.target import Target, target_named

_WARNED_SATURATION = 0.05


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
    spec, chosen = as_program(program)._method_spec(method), target_named(target)
    named = {call.operator for call in spec.instructions if isinstance(call, OperatorCall)}
    check_loadable(spec, named, BUILT_IN.why_missing)
    with memory_errors_reported(), np.errstate(all="ignore"):
        sweep = Sweep(_machine(spec, chosen))
        found = [*_over_budget(spec, budget), *overlaps(spec, operators_for(chosen)), *_swept(sweep)]
        report = Findings(spec.name, chosen.name, found, list(spec.arena_sizes[1:]))
        given = None if inputs is None else checked_inputs(spec, inputs)
        if given is not None and named <= operators_for(chosen).keys():
            _run(_machine(spec, chosen), given, report, set(sweep.skipped))
        elif sweep.skipped:
            report.notes.append(f"Not checked, since it takes inputs: {numbered('instruction', sweep.skipped)}.")
    unique = {(item.instruction, item.rule, item.message): item for item in report.findings}
    report.findings = sorted(unique.values(), key=lambda item: -1 if item.instruction is None else item.instruction)
    return report


def _machine(spec: MethodSpec, target: Target) -> TolerantMachine:
    return TolerantMachine(spec, Memory(spec, constant_storages(spec)), operators_for(target), target)


def _over_budget(spec: MethodSpec, budget: int | Mapping[int, int] | None) -> Iterator[Finding]:
    sizes: dict[int | None, int] = {None: sum(spec.arena_sizes[1:]), **dict(enumerate(spec.arena_sizes[1:], 1))}
    allowed: Mapping[Any, Any] = budget if isinstance(budget, Mapping) else {} if budget is None else {None: budget}
    for arena, most in allowed.items():
        if not isinstance(most, Integral) or int(most) < 0:
            raise invalid(f"a budget must be a number of bytes, found {most!r}")
        if arena not in sizes:
            raise invalid(f"there is a budget for arena {arena!r}, but the method has arenas 1 to {len(sizes) - 1}")
        if sizes[arena] > int(most):
            subject = "the arenas take" if arena is None else f"arena {arena} takes"
            message = f"{subject} {sizes[arena]:,} bytes, {sizes[arena] - int(most):,} more than the budget of {most:,}"
            details = {"arena": arena, "bytes": sizes[arena], "budget": int(most)}
            yield Finding(None, "", "error", "arena-budget", message, details)


def _swept(sweep: Sweep) -> Iterator[Finding]:
    machine = sweep.machine
    for position, name, prepared, errors in sweep:
        if name not in machine.operators:
            yield Finding(position, name, "error", "unknown-operator", BUILT_IN.why_missing(name))
        elif not machine.operators[name].registered:
            message = (
                f"a stock {machine.target.name} build does not register it, so yours must, or the method won't load"
            )
            yield Finding(position, name, "warning", "unregistered-operator", message)
        yield from (_failure(machine, position, error) for error in errors)
        if prepared is not None:
            yield from findings_for(machine, prepared, sweep.is_known)


def _failure(machine: Machine, position: int, error: Error) -> Finding:
    if error.code in (ErrorCode.OutOfResources, ErrorCode.MemoryAllocationFailed):  # dspsim's limit, not the target's
        raise error
    cause = cause_of(error, machine, position)
    rule = (
        "refused-dim-order" if "dim order" in cause else "memory-overlap" if "bytes of memory" in cause else "refused"
    )
    operator = getattr(machine.spec.instructions[position], "operator", "")
    return Finding(position, operator, "error", error.rule if isinstance(error, DefectError) else rule, cause)


def _run(machine: TolerantMachine, inputs: list[Any], report: Findings, unswept: set[int]) -> None:
    """Adds what shows only on these inputs."""
    totals: dict[int, Saturation] = {}
    running = None
    try:
        for prepared in walk(machine, inputs):
            running, name = prepared.instruction, prepared.operator.name
            if machine.defect:
                report.findings.append(_failure(machine, running, machine.defect))
            if running in unswept:
                unswept.remove(running)
                report.findings += findings_for(machine, prepared, lambda operand: operand.constant)
            if (step := LastStep.of(Trial(machine, prepared))) and (values := step.unclamped()) is not None:
                # With the zero point at the bottom of the range, clamping there is how a ReLU is fused.
                lowest = -np.inf if step.requantization.zero_point == step.range.min else step.range.min
                clamped = int(np.count_nonzero((values > step.range.max) | (values < lowest)))
                before = totals.get(running, Saturation(running, name, 0, 0))
                totals[running] = Saturation(running, name, before.clamped + clamped, before.elements + values.size)
            run_prepared(machine, prepared)
            running = None
    except Error as error:
        position = machine.position if running is None else running
        report.findings.append(_failure(machine, position, error))
        report.notes.append(f"The run on the inputs ended at instruction {position}.")
    report.saturation = [item for item in totals.values() if item.elements]
    for item in report.saturation:
        if item.share >= _WARNED_SATURATION:
            message = f"{item.clamped:,} of {item.elements:,} values ({percent(item.share)}) are clamped"
            details = {"clamped": item.clamped, "elements": item.elements}
            report.findings.append(Finding(item.instruction, item.operator, "warning", "saturation", message, details))
