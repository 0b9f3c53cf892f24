"""`dspsim.diff`: runs two targets on the same inputs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import Tolerance
from dspsim.analysis.diagnose.explain import explain_as_target
from dspsim.analysis.evidence.runs import Evidence, Run
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.records import Explanation, KnownDefect
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.subject import Subject
from dspsim.api.program import Program
from dspsim.errors import DefectError, Error, memory_errors_reported
from dspsim.formats.files import PathOrBytes
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.values import flattened, snapshot
from dspsim.targets.allowed import Allow
from dspsim.targets.target import Label, Target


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
    allow: Allow = (),
) -> Verdict:
    """Its mismatches are the instructions that differ by themselves, when both targets give them the same inputs.

    If all of those lie within the tolerance but add up to outputs that do not, the outputs are the mismatches.
    """
    tolerance, subject = Tolerance(atol, rtol, lsb), Subject.of(program, method, allow).comparable()
    ours, theirs = subject.executable.target(target), subject.executable.target(against)
    return verdict_between(subject, inputs, ours, theirs, tolerance)


def verdict_between(
    subject: Subject,
    inputs: Sequence[Any],
    target: Target,
    against: Target,
    tolerance: Tolerance,
    explained: bool = True,
) -> Verdict:
    """The verdict of `diff`, for one call and for each sample of a data set alike."""
    with memory_errors_reported(), np.errstate(all="ignore"):
        run, labels, defects = _recorded_run(subject, inputs, against)
        judge = Judge(subject, Evidence(against.name, against.name, [run]), past_defects=False)
        try:
            verdict = judge.verdict(target, tolerance, partial(explain_as_target, against) if explained else None)
        except Error as error:
            raise _on(target, error) from None
    for step, label in zip(verdict.steps, labels, strict=False):  # a comparison is as sure as its weaker side
        step.label = max(Label(step.label), label, key=list(Label).index).value
    for step in verdict.steps:
        if step.defect is None and step.instruction in defects:
            step.defect, step.allowed = defects[step.instruction], True
    for item in verdict.strayed_outputs if verdict.ok else ():
        assert item.drift is not None
        item.status, item.differences = "mismatch", [item.drift]
        item.explanation = Explanation("accumulated", False, "differences within the tolerance add up to this")
    return verdict


def _recorded_run(
    subject: Subject, inputs: Sequence[Any], target: Target
) -> tuple[Run, list[Label], dict[int, KnownDefect]]:
    """Every result of a run on `target`, the label of each instruction that ran, and the allowed defects."""
    interpreter = subject.load(target)
    run, labels, defects = Run(checked_inputs(subject.spec, inputs)), [], {}
    try:
        for prepared in interpreter.walk(run.inputs):
            interpreter.run(prepared)
            labels.append(prepared.context.label)
            if prepared.defect:
                defects[prepared.instruction] = KnownDefect(prepared.defect.rule, prepared.defect.cause)
            for index, value in enumerate(snapshot(prepared.outputs)):
                run.results[prepared.instruction, index].append(np.asarray(value))
    except Error as error:
        raise _on(target, error) from None
    outputs = enumerate(flattened(snapshot(interpreter.outputs())))
    run.outputs = {place: np.asarray(value) for place, value in outputs if not isinstance(value, str | None)}
    return run, labels, defects


def _on(target: Target, error: Error) -> Error:
    return error if isinstance(error, DefectError) else error.prefixed(f"on {target.name}, ")  # a defect names its own
