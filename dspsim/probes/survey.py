"""Holds what the probes printed against every target.

Values decide which targets are possible. Which probes ran and which failed only ranks those, since firmware may
register more or fewer operators than the stock build.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from dspsim.errors import invalid
from dspsim.probes.logs import ProbeReadings, read_probe_logs
from dspsim.probes.prediction import Printed, answer_in_words, candidates, predict
from dspsim.probes.programs import Probe, Question
from dspsim.targets.target import Target


class Standing(StrEnum):
    ANSWERED = "answered"
    CONTRADICTS = "contradicts"  # answered, but not as the likeliest target does
    CONFLICTING = "conflicting"  # two runs printed different values
    FAILED = "failed"
    UNREADABLE = "unreadable"  # its run is cut short or damaged
    MISSING = "missing"


class Reply(NamedTuple):
    probe: Probe
    question: Question
    standing: Standing
    printed: list[Printed]
    answer: str | None  # None if there is none, or if no words are known for it
    expected: Printed | None  # on the likeliest target
    approximate: bool  # the label of that
    failure: str | None

    @property
    def is_answered(self) -> bool:
        return self.standing in (Standing.ANSWERED, Standing.CONTRADICTS)


class BoardSurvey(NamedTuple):
    targets: list[Target]  # that give every printed value, the likeliest first
    likeliest: list[Target]  # those that the log supports equally; without `targets`, the nearest
    replies: list[Reply]
    surprises: dict[Probe, str]  # where running or failing is not what the stock build of the likeliest does
    next_probes: list[Probe]  # not yet read, and able to narrow down `likeliest`
    foreign_runs: int


def survey_board(texts: Sequence[str], probes: Sequence[Probe]) -> BoardSurvey:
    readings = read_probe_logs(texts, probes)
    if not readings.printed:
        raise invalid(f"the log answers no question: {_why_empty(readings, probes)}")
    targets = [target for target in candidates() if next(_misses(readings, probes, target), None) is None]
    ranks = {
        target: (len(list(_misses(readings, probes, target))), len(_surprises(readings, probes, target)))
        for target in targets or candidates()
    }
    best = min(ranks.values())
    likeliest = [target for target, rank in ranks.items() if rank == best]
    missed = set(_misses(readings, probes, likeliest[0]))
    return BoardSurvey(
        sorted(targets, key=ranks.__getitem__),
        likeliest,
        [_reply(readings, probe, q, likeliest[0], q in missed) for probe in probes for q in probe.questions],
        _surprises(readings, probes, likeliest[0]),
        _next_probes([probe for probe in probes if not _is_read(readings, probe)], likeliest),
        readings.foreign_runs,
    )


def _why_empty(readings: ProbeReadings, probes: Sequence[Probe]) -> str:
    for probe in probes:
        if probe in readings.failures:
            return f"{probe.name} failed; {readings.failures[probe]}"
    if readings.seen:
        return "the probes' outputs are cut short or damaged"
    if readings.foreign_runs:
        return "none of its runs printed the tag of a probe that this version of dspsim writes"
    return "it has no 'First 20 elements of output' from the stock runner; a log must be UTF-8 text"


def _misses(readings: ProbeReadings, probes: Sequence[Probe], target: Target) -> Iterator[Question]:
    """The questions whose printed values the target cannot have given."""
    for probe in probes:
        for question in probe.questions:
            if printed := readings.printed.get(question):
                prediction = predict(probe, target)
                if len(printed) > 1 or not (prediction.has_defect or printed[0] == prediction.printed.get(question)):
                    yield question


def _has_values(readings: ProbeReadings, probe: Probe) -> bool:
    return any(question in readings.printed for question in probe.questions)


def _is_read(readings: ProbeReadings, probe: Probe) -> bool:
    return probe in readings.failures or all(question in readings.printed for question in probe.questions)


def _surprises(readings: ProbeReadings, probes: Sequence[Probe], target: Target) -> dict[Probe, str]:
    found = {}
    for probe in probes:
        if _has_values(readings, probe):
            prediction = predict(probe, target)
            if not prediction.loads:
                found[probe] = "ran, though the stock build lacks one of its operators"
            elif prediction.has_defect:
                found[probe] = "ran, though it meets a known defect"
        elif probe in readings.failures and predict(probe, target).runs:
            found[probe] = f"failed, though the stock build should run it; {readings.failures[probe]}"
    return found


def _reply(readings: ProbeReadings, probe: Probe, question: Question, target: Target, missed: bool) -> Reply:
    printed = readings.printed.get(question, [])
    if not printed:
        absent = Standing.UNREADABLE if probe in readings.seen else Standing.MISSING
        failure = readings.failures.get(probe)
        return Reply(probe, question, absent if failure is None else Standing.FAILED, [], None, None, False, failure)
    if len(printed) > 1:
        standing, answer = Standing.CONFLICTING, None
    else:
        standing = Standing.CONTRADICTS if missed else Standing.ANSWERED
        answer = answer_in_words(probe, question, printed[0])
    prediction = predict(probe, target)
    expected = prediction.printed.get(question)
    return Reply(probe, question, standing, printed, answer, expected, prediction.approximate, None)


def stock_printout(probe: Probe, target: Target) -> tuple[Printed, ...] | None:
    """Empty if the stock build fails on it, and None if a defect leaves open what it does."""
    prediction = predict(probe, target)
    if not prediction.loads:
        return ()
    return None if prediction.has_defect else tuple(prediction.printed.values())


def _next_probes(unread: Sequence[Probe], targets: Sequence[Target]) -> list[Probe]:
    """Each tells apart targets that those before it do not."""
    chosen: list[Probe] = []
    histories: list[tuple[object, ...]] = [() for _ in targets]
    for probe in unread:
        longer = [(*history, stock_printout(probe, target)) for history, target in zip(histories, targets, strict=True)]
        if len(set(longer)) > len(set(histories)):
            chosen.append(probe)
            histories = longer
    return chosen
