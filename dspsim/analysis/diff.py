"""`dspsim.diff`: runs two targets on the same inputs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import Tolerance
from dspsim.analysis.diagnose.explain import explain_as_target
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.machines import as_program, flat_outputs, new_machine
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.verdict import Explanation, Verdict
from dspsim.api.program import PathOrBytes, Program
from dspsim.errors import DefectError, Error, memory_errors_reported
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.walk import run_prepared, snapshot, walk
from dspsim.targets.target import Label, target_named


def diff(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] = (),
    *,
    against: str,
    target: str = "generic",
    method: str | None = None,
    atol: float = 0,
    rtol: float = 0,
    lsb: float = 0,
) -> Verdict:
    """Its mismatches are the instructions that differ by themselves, when both targets give them the same inputs.

    If all of those lie within the tolerance but add up to outputs that do not, the outputs are the mismatches.
    """
    program, tolerance, other = as_program(program), Tolerance(atol, rtol, lsb), target_named(against)
    target_named(target)
    with memory_errors_reported(), np.errstate(all="ignore"):
        machine = new_machine(program, method, against)
        run, labels = Run(checked_inputs(machine.spec, inputs)), []
        try:
            for prepared in walk(machine, run.inputs):
                run_prepared(machine, prepared)
                labels.append(prepared.context.label)
                for index, value in enumerate(snapshot(prepared.outputs)):
                    run.results[prepared.instruction, index].append(np.asarray(value))
        except Error as error:
            raise _on(against, error) from None
        outputs = enumerate(flat_outputs(snapshot(machine.outputs())))
        run.outputs = {place: np.asarray(value) for place, value in outputs if not isinstance(value, str | None)}
        judge = Judge(program, machine.spec.name, Evidence(against, against, [run]), tolerant=False)
        try:
            verdict = judge.verdict(target, tolerance, partial(explain_as_target, other))
        except Error as error:
            raise _on(target, error) from None
    for step, label in zip(verdict.steps, labels, strict=False):  # a comparison is as sure as its weaker side
        step.label = max(Label(step.label), label, key=list(Label).index).value
    if verdict.ok:
        for item in verdict.outputs:
            if item.drift and item.drift.failing:
                item.status, item.differences = "mismatch", [item.drift]
                item.explanation = Explanation("accumulated", False, "differences within the tolerance add up to this")
    return verdict


def _on(target: str, error: Error) -> Error:
    return error if isinstance(error, DefectError) else error.prefixed(f"on {target}, ")  # a defect names its target
