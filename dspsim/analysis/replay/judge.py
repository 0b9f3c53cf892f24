"""Makes a verdict from evidence: replays it, measures how far the differences carry, and tries the other targets."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dspsim.analysis.comparison.differences import EXACT, Tolerance, compare
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.replay.lockstep import Explainer, Replay
from dspsim.analysis.replay.origins import Origins
from dspsim.analysis.report.records import Comparison
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.subject import Subject
from dspsim.errors import Error
from dspsim.runtime.values import array_of, dim_order_of, flattened
from dspsim.targets.target import TARGETS, Target


class Judge:
    """With `past_defects`, a known defect of the target is recorded in the verdict. Otherwise it is an error."""

    def __init__(self, subject: Subject, evidence: Evidence, past_defects: bool = True) -> None:
        self._subject, self._evidence, self._past_defects = subject, evidence, past_defects

    def replays(self, target: Target, tolerance: Tolerance, explain: Explainer | None = None) -> Iterator[Replay]:
        """One for each run. The caller takes each to its end before it asks for the next."""
        interpreter, origins = None, Origins()
        for run in self._evidence.runs:
            if interpreter is None or not self._evidence.consecutive:
                interpreter, origins = self._subject.load(target, self._past_defects), Origins()
            yield Replay(
                interpreter, self._subject.executable.operators, origins, self._evidence, run, tolerance, explain
            )

    def verdict(self, target: Target, tolerance: Tolerance, explain: Explainer | None) -> Verdict:
        """On the first run that fails, or else on the one that agrees least."""
        evidence, verdicts = self._evidence, []
        for replay in self.replays(target, tolerance, explain):
            for _ in replay:
                pass
            verdicts.append(self._verdict_on(replay, target, tolerance))
            self._check_path(replay, len(verdicts) - 1, verdicts[-1])
            if not verdicts[-1].ok:
                break
        number = max(range(len(verdicts)), key=lambda index: _rank(verdicts[index]))
        verdict, total = verdicts[number], len(evidence.runs)
        if total > 1:
            others = "none fails" if verdict.ok else "it is the first that fails, and no later one was checked"
            verdict.notes.append(f"This is run {number + 1} of {total}; {others}.")
        if any(item.differences for item in (*verdict.steps, *verdict.outputs)) and evidence.runs[number].results:
            self._measure_drift(verdict, target, number)
        return verdict

    def matching_targets(self, target: Target) -> list[str]:
        """The others that reproduce every bit of the evidence."""
        return [other.name for other in TARGETS.values() if other != target and self._matches(other)]

    def _verdict_on(self, replay: Replay, target: Target, tolerance: Tolerance) -> Verdict:
        evidence = self._evidence
        return Verdict(
            method=self._subject.spec.name,
            target=target.name,
            against=evidence.description,
            observer=evidence.observer,
            precision=evidence.precision,
            tolerance=tolerance,
            steps=replay.steps,
            outputs=replay.outputs,
            notes=list(evidence.notes),
            of_outputs=evidence.of_outputs,
        )

    def _matches(self, target: Target) -> bool:
        try:
            for replay in self.replays(target, EXACT):
                for prepared in replay:
                    if prepared.defect or (replay.steps and replay.steps[-1].status == "mismatch"):
                        return False
                statuses = {item.status for item in (*replay.steps, *replay.outputs)}
                if "mismatch" in statuses or "match" not in statuses:
                    return False
        except Error:
            return False
        return True

    def _check_path(self, replay: Replay, number: int, verdict: Verdict) -> None:
        """Raises if the evidence has results that the run never reached, and nothing accounts for that."""
        run = self._evidence.runs[number]
        surplus = [key[0] for key, found in run.results.items() if len(found) > replay.executions[key[0]]]
        if surplus:
            cause = f"has more results of instruction {min(surplus)} than the simulation, which takes another path"
            if verdict.ok:
                raise self._evidence.foreign(f"it {cause}. Are the inputs the same?")
            verdict.notes.append(f"The other side {cause}.")

    def _measure_drift(self, verdict: Verdict, target: Target, number: int) -> None:
        """Lets the simulation run by itself, so that each instruction inherits all differences before it."""
        evidence = self._evidence
        run, interpreter = evidence.runs[number], self._subject.load(target, self._past_defects)
        if run.inputs_assumed:
            return
        steps: dict[int | None, list[Comparison]] = {}
        for step in verdict.steps:
            steps.setdefault(step.instruction, []).append(step)
        executions = Counter[int]()

        def measure(item: Comparison, value: object, observed: object) -> None:
            if item.drift is None and isinstance(observed, np.ndarray) and evidence.fits(array_of(value), observed):
                item.drift = compare(array_of(value), observed, dim_order_of(value), item.scale, verdict.tolerance)

        try:
            for earlier in evidence.runs[:number] if evidence.consecutive else ():
                for prepared in interpreter.walk(earlier.inputs):
                    interpreter.run(prepared)
            for prepared in interpreter.walk(run.inputs):
                interpreter.run(prepared)
                at, execution = prepared.instruction, executions[prepared.instruction]
                executions[at] += 1
                for step in steps.get(at, [])[execution : execution + 1]:
                    for index, result in enumerate(prepared.outputs):
                        measure(step, result, run.result(at, index, execution))
        except Error as error:
            verdict.notes.append(f"Left to itself, the simulation fails: {error}")
            return
        for index, (item, value) in enumerate(zip(verdict.outputs, flattened(interpreter.outputs()), strict=False)):
            measure(item, value, run.output(index))


def _rank(verdict: Verdict) -> tuple[bool, bool, int, int]:
    items = (*verdict.steps, *verdict.outputs)
    counts = Counter(item.status for item in items)
    return not verdict.ok, counts["unchecked"] < len(items), counts["tolerated"], counts["unchecked"]
