"""`diff` and `verify` as per-sample functions, for data sets.

Each verdict comes from the code that judges a single sample, started in the state that the sample had. That is slow,
so a fast run goes first. A sample gives None, which passes, only if that run shows every bit equal and meets no defect
that is not allowed. The first sample always gets a verdict, so that there is one to show.
"""

from collections.abc import Callable, Sequence
from itertools import count, zip_longest
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import Absent, Tolerance
from dspsim.analysis.diff import verdict_between
from dspsim.analysis.evidence.opaque import with_opaque
from dspsim.analysis.evidence.sources import Sources
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.verdict import Verdict
from dspsim.analysis.subject import Subject
from dspsim.analysis.verify import verdict_against
from dspsim.api.data_sets.frames import Carry, Feeder
from dspsim.api.program import Program
from dspsim.errors import Error, memory_errors_reported
from dspsim.formats.tensors.sound import HeardFrame
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter

SampleJudge = Callable[[Any], Verdict | None]


class SampleOptions(NamedTuple):
    """What is the same for all samples. It is pickled for workers."""

    program: Program
    method: str | None
    target: str
    tolerance: Tolerance
    frames: bool  # each sample starts in the state that the last one left
    allow: frozenset[str] = frozenset()
    carry: Carry = ()


def diff_samples(options: SampleOptions, against: str) -> SampleJudge:
    """A sample is the inputs. With `frames`, both targets start each one from the state of `against`."""
    subject = Subject.of(options.program, options.method, options.allow).comparable()
    target, other = subject.executable.target(options.target), subject.executable.target(against)
    ours, theirs, calls = subject.load(target), subject.load(other), count()
    feeder = Feeder(theirs, options.frames, options.carry)

    def judge(sample: Sequence[Any]) -> Verdict | None:
        inputs = feeder.inputs(sample)
        start = _next_start(subject, theirs, options.frames)
        if start.state is None:
            ours.reset()
        else:
            ours.restore_state(start.state)
        is_first, verdict = next(calls) == 0, None
        if not _agree(ours, theirs, inputs) or is_first:
            verdict = verdict_between(start, inputs, target, other, options.tolerance)
        feeder.keep()
        return verdict

    return judge


def verify_samples(options: SampleOptions, threads: int | None, opaque: Sequence[str] = ()) -> SampleJudge:
    """A sample is the inputs and the expected outputs. An output that the files leave out is not an array there.

    Frames start from the simulation's own state, so a difference in the device's state shows in later frames too.
    Only the first that fails is shown, so no cause is sought for the later ones.
    """
    subject = with_opaque(Subject.of(options.program, options.method, options.allow).comparable(), opaque)
    target = subject.executable.target(options.target)
    interpreter, calls = subject.load(target, past_defects=True, threads=threads), count()
    feeder, has_failed = Feeder(interpreter, options.frames, options.carry), False

    def judge(sample: tuple[Sequence[Any], Sequence[Any]]) -> Verdict | None:
        nonlocal has_failed
        inputs, given = feeder.inputs(sample[0]), list(sample[1])
        start, is_first = _next_start(subject, interpreter, options.frames), next(calls) == 0
        outputs = interpreter.execute(inputs)
        feeder.keep(outputs)
        heard = given[0] if given and isinstance(given[0], HeardFrame) else None
        if heard:
            given[0] = heard.beside(outputs[0])
        expected = [value if isinstance(value, np.ndarray | np.generic) else Absent("not recorded") for value in given]
        pairs = [pair for pair in zip(expected, outputs, strict=True) if type(pair[0]) is not Absent]
        is_sure = not opaque and all(defect.rule in subject.allowed for defect in interpreter.defects)
        if not is_first and is_sure and pairs and all(_same(*pair) for pair in pairs):
            return None
        with memory_errors_reported(), np.errstate(all="ignore"):
            sources = Sources(subject.spec, interpreter.operators, (), checked_inputs(subject.spec, inputs))
            evidence = sources.expected(expected)
            if heard:
                evidence.precision = f"in every {heard.format.words} sample of the WAV file"
            if has_failed and not (brief := Judge(start, evidence).verdict(target, options.tolerance, None)).ok:
                return brief
            verdict = verdict_against(start, evidence, target, options.tolerance)
        has_failed = has_failed or (options.frames and not verdict.ok)
        return verdict

    return judge


def _next_start(subject: Subject, interpreter: Interpreter, frames: bool) -> Subject:
    """The subject that starts in the state of `interpreter`, which is ready for the next sample."""
    return subject._replace(state=interpreter.save_state()) if frames else subject


def _agree(ours: Interpreter, theirs: Interpreter, inputs: Sequence[Any]) -> bool:
    """Runs both to their end even after a difference, since the next frame needs their state."""
    agree = True
    try:
        for our_results, their_results in zip_longest(ours.results(inputs), theirs.results(inputs)):
            agree = agree and _same(our_results, their_results)
    except Error:
        return False  # the verdict's own run says on which target
    return agree


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) or isinstance(second, list):
        alike = isinstance(first, list) and isinstance(second, list) and len(first) == len(second)
        return alike and all(map(_same, first, second))
    first, second = np.asarray(first), np.asarray(second)
    return bool((first.dtype, first.shape, first.tobytes()) == (second.dtype, second.shape, second.tobytes()))
