"""`diff` and `verify` as per-sample functions, for data sets.

Every sample is compared in full, by the fastest of three ways that can tell: its bits are all equal; the `Outline` of
an earlier verdict covers it; or it is replayed by the code that judges a single sample, from the state that it had.
A report shows one sample, so causes are sought only for those that may turn out to be that one.
"""

from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import Absent, Tolerance
from dspsim.analysis.diff import verdict_between
from dspsim.analysis.evidence.opaque import with_opaque
from dspsim.analysis.evidence.sources import Sources
from dspsim.analysis.replay.outcomes import Outcome, Outline, in_lockstep, same
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.subject import Subject
from dspsim.analysis.verify import unexplained_verdict, verdict_against
from dspsim.api.data_sets.frames import Carry, Feeder
from dspsim.api.program import Program
from dspsim.errors import Error, memory_errors_reported
from dspsim.formats.tensors.sound import HeardFrame
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.values import flattened, shapes_of, snapshot

SampleJudge = Callable[[tuple[int, Any]], Outcome]  # takes a sample with its number
_KEPT_OUTLINES = 256


class SampleOptions(NamedTuple):
    """What is the same for all samples. It is pickled for workers."""

    program: Program
    method: str | None
    target: str
    tolerance: Tolerance
    frames: bool  # each sample starts in the state that the last one left
    allow: frozenset[str] = frozenset()
    carry: Carry = ()
    run: bytes = b""  # differs from run to run, so that a worker does not go on with the judge of an earlier one


class _Verdicts:
    """Makes the verdicts that one worker cannot do without, and keeps their outlines. Samples may come in any order."""

    def __init__(self) -> None:
        self.outlines: dict[Hashable, Outline | None] = {}
        self._first = self._first_failing = inf

    def settle(self, number: int, quick: Outcome | None, key: Hashable, judge: Callable[[bool], Verdict]) -> Outcome:
        """`judge` is told whether to seek causes. `key` names the call's outline, and is None unless it is steady."""
        outcome, verdict = quick, None
        if outcome is None and number > self._first:
            verdict = judge(False)
            outcome = Outcome.of(verdict)
        if outcome is None or number < (self._first if outcome.ok else self._first_failing):
            verdict = judge(True)
            outcome = Outcome.of(verdict)._replace(verdict=verdict)
            self._first = min(self._first, number)
            self._first_failing = self._first_failing if outcome.ok else min(self._first_failing, number)
        if verdict is not None and key is not None and len(self.outlines) < _KEPT_OUTLINES:
            self.outlines[key] = Outline.of(verdict)
        return outcome


def diff_samples(options: SampleOptions, against: str) -> SampleJudge:
    """A sample is the inputs. With `frames`, both targets start each one from the state of `against`."""
    subject = Subject.of(options.program, options.method, options.allow).comparable()
    target, other = subject.executable.target(options.target), subject.executable.target(against)
    ours, theirs = subject.load(target), subject.load(other)
    free = subject.load(target) if options.tolerance else None  # shows whether tolerated differences add up
    feeder, verdicts = Feeder(theirs, options.frames, options.carry), _Verdicts()

    def steady_key(inputs: Sequence[Any]) -> Hashable:
        return shapes_of(inputs) if ours.repeats_results(inputs) and theirs.repeats_results(inputs) else None

    def quick_outcome(start: Subject, inputs: Sequence[Any]) -> Outcome | None:
        """Runs `theirs` to its end in any case, since the next frame needs its state."""
        outline, differences = verdicts.outlines.get(steady_key(inputs)), in_lockstep(ours, theirs, inputs)
        _rewind(ours, start)
        if outline is None:
            return None if sum(1 for _ in differences) else Outcome()
        outcome = outline.of_results(differences)
        if outcome is None or not outcome.ok or free is None:
            return outcome
        _rewind(free, start)
        return outline.of_outputs(flattened(free.execute(inputs)), flattened(snapshot(theirs.outputs())))

    def judge(sample: tuple[int, Sequence[Any]]) -> Outcome:
        inputs = checked_inputs(subject.spec, feeder.inputs(sample[1]))
        start = _next_start(subject, theirs, options.frames)
        try:
            quick = quick_outcome(start, inputs)
        except Error:
            quick = None  # the verdict's own run says on which target

        def verdict(explained: bool) -> Verdict:
            return verdict_between(start, inputs, target, other, options.tolerance, explained)

        outcome = verdicts.settle(sample[0], quick, steady_key(inputs), verdict)
        feeder.keep()
        return outcome

    return judge


def verify_samples(options: SampleOptions, threads: int | None, opaque: Sequence[str] = ()) -> SampleJudge:
    """A sample is the inputs and the expected outputs. An output that the files leave out is not an array there.

    Frames start from the simulation's own state, so a difference in the device's state shows in later frames too.
    """
    subject = with_opaque(Subject.of(options.program, options.method, options.allow).comparable(), opaque)
    target = subject.executable.target(options.target)
    interpreter = subject.load(target, past_defects=True, threads=threads)
    feeder, verdicts = Feeder(interpreter, options.frames, options.carry), _Verdicts()

    def judge(sample: tuple[int, tuple[Sequence[Any], Sequence[Any]]]) -> Outcome:
        number, (inputs, given) = sample
        inputs, start = feeder.inputs(inputs), _next_start(subject, interpreter, options.frames)
        outputs = interpreter.execute(inputs)
        feeder.keep(outputs)
        heard = given[0] if len(given) and isinstance(given[0], HeardFrame) else None
        if heard:
            given = [heard.beside(outputs[0]), *given[1:]]
        expected: list[Any] = [value if isinstance(value, np.ndarray | np.generic) else None for value in given]
        pairs = [pair for pair in zip(expected, outputs, strict=True) if pair[0] is not None]
        is_sure = not opaque and all(defect.rule in subject.allowed for defect in interpreter.defects)
        quick, key = None, None
        if is_sure and pairs and all(same(*pair) for pair in pairs):
            quick = Outcome()
        elif not opaque and interpreter.is_steady(checked := checked_inputs(subject.spec, inputs)):
            key = shapes_of(checked), tuple(value is None for value in expected)
            if outline := verdicts.outlines.get(key):
                quick = outline.of_outputs(outputs, [None if item is None else np.asarray(item) for item in expected])

        def verdict(explained: bool) -> Verdict:
            with memory_errors_reported(), np.errstate(all="ignore"):
                sources = Sources(subject.spec, interpreter.operators, (), checked_inputs(subject.spec, inputs))
                evidence = sources.expected([Absent("not recorded") if item is None else item for item in expected])
                if heard:
                    evidence.precision = f"in every {heard.format.words} sample of the WAV file"
                verdict_of = verdict_against if explained else unexplained_verdict
                return verdict_of(start, evidence, target, options.tolerance)

        return verdicts.settle(number, quick, key, verdict)

    return judge


def _next_start(subject: Subject, interpreter: Interpreter, frames: bool) -> Subject:
    """The subject that starts in the state of `interpreter`, which is ready for the next sample."""
    return subject._replace(state=interpreter.save_state()) if frames else subject


def _rewind(interpreter: Interpreter, start: Subject) -> None:
    if start.state is None:
        interpreter.reset()
    else:
        interpreter.restore_state(start.state)
