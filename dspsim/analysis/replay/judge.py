"""Makes a verdict from evidence: replays it, and measures how far the differences carry."""

from collections import Counter
from collections.abc import Iterator

from dspsim.analysis.comparison.differences import Tolerance
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.pages.frame import Provenance
from dspsim.analysis.replay.drift import measure_drift
from dspsim.analysis.replay.lockstep import Explainer, Replay
from dspsim.analysis.replay.origins import Origins
from dspsim.analysis.report.records import OPAQUE
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.subject import Subject
from dspsim.errors import Error
from dspsim.program.dtypes import Array
from dspsim.targets.target import Target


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
            yield Replay(interpreter, self._subject, origins, self._evidence, run, tolerance, explain)

    def verdict(self, target: Target, tolerance: Tolerance, explain: Explainer | None) -> Verdict:
        """On the first run that fails, or else on the one that agrees least."""
        evidence, verdicts, implied = self._evidence, [], []
        for replay in self.replays(target, tolerance, explain):
            for _ in replay:
                pass
            verdicts.append(self._verdict_on(replay, target, tolerance))
            implied.append(replay.implied_outputs)
            self._check_path(replay, len(verdicts) - 1, verdicts[-1])
            if not verdicts[-1].ok:
                break
        if any(item.differences for verdict in verdicts for item in (*verdict.steps, *verdict.outputs)):
            self._measure_drift(list(zip(verdicts, implied, strict=True)), target)
        number = max(range(len(verdicts)), key=lambda index: _rank(verdicts[index]))
        verdict, total = verdicts[number], len(evidence.runs)
        if total > 1:
            others = "none fails" if verdict.ok else "it is the first that fails, and no later one was checked"
            verdict.notes.append(f"This is run {number + 1} of {total}; {others}.")
        for place, (run, other) in enumerate(zip(evidence.runs, verdicts, strict=False), 1):
            verdict.partial |= other.partial or run.gap is not None
            if run.gap and not other.failure:
                which = f"Run {place}" if total > 1 else "The run"
                verdict.notes.append(f"{which} may not have come to its end: {run.gap}.")
        return verdict

    def _verdict_on(self, replay: Replay, target: Target, tolerance: Tolerance) -> Verdict:
        evidence, checked = self._evidence, [step.status != "unchecked" for step in replay.steps]
        has_opaque = any(step.label == OPAQUE for step in replay.steps)
        return Verdict(
            method=self._subject.spec.name,
            target=target.name,
            release=target.release.name,
            against=evidence.description,
            observer=evidence.observer,
            precision=evidence.precision,
            tolerance=tolerance,
            steps=replay.steps,
            outputs=replay.outputs,
            notes=list(evidence.notes),
            of_outputs=evidence.of_outputs,
            failure=replay.failure,
            partial=(any(checked) and not all(checked)) or has_opaque or not replay.covers_outputs,
            allowed=sorted(self._subject.allowed),
            provenance=Provenance.of(self._subject.executable, self._subject.spec, target),
        )

    def _check_path(self, replay: Replay, number: int, verdict: Verdict) -> None:
        """Raises if the evidence has results that the run never reached, and nothing accounts for that."""
        run = self._evidence.runs[number]
        surplus = [key[0] for key, found in run.results.items() if len(found) > replay.executions[key[0]]]
        if surplus:
            cause = f"has more results of instruction {min(surplus)} than the simulation, which takes another path"
            if run.checksummed and verdict.failure is None:  # a golden header prints the same lines on any path
                verdict.failure = (
                    f"the log has a checksum of instruction {min(surplus)} too many: a line is repeated or damaged"
                )
            elif verdict.ok:
                raise self._evidence.foreign(f"it {cause}. Are the inputs the same?")
            elif not run.checksummed:
                verdict.notes.append(f"The other side {cause}.")

    def _measure_drift(self, judged: list[tuple[Verdict, dict[int, Array]]], target: Target) -> None:
        """Takes the verdict on each run, with its implied outputs."""
        evidence, interpreter = self._evidence, None
        for run, (verdict, implied) in zip(evidence.runs, judged, strict=False):
            if not run.results or (run.inputs_assumed and verdict.counts["unchecked"]):
                return
            if interpreter is None or not evidence.consecutive:
                interpreter = self._subject.load(target, self._past_defects)
            try:
                measure_drift(interpreter, evidence, run, verdict, implied)
            except Error as error:
                verdict.notes.append(f"Left to itself, the simulation fails: {error}")
                return


def _rank(verdict: Verdict) -> tuple[bool, bool, bool, int, int]:
    items = (*verdict.steps, *verdict.outputs)
    counts = Counter(item.status for item in items)
    has_checked = counts["unchecked"] < len(items)
    return not verdict.ok, bool(verdict.strayed_outputs), has_checked, counts["tolerated"], counts["unchecked"]
