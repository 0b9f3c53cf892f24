"""Words a survey for the terminal and for JSON."""

from typing import Any

from dspsim.probes.prediction import Printed, answer_in_words
from dspsim.probes.survey import BoardSurvey, Reply, Standing
from dspsim.text.tables import table_lines
from dspsim.text.words import counted, listed, paragraph

_MOST_NAMED = 6
_UNANSWERED = {
    Standing.CONFLICTING: "printed differently in two runs, perhaps by two firmwares",
    Standing.FAILED: "failed",
    Standing.UNREADABLE: "cut short or damaged",
    Standing.MISSING: "not in the log",
}


def survey_text(survey: BoardSurvey, version: str) -> str:
    answered = [reply for reply in survey.replies if reply.is_answered]
    lines = [*_headline(survey), "", f"Answered, {len(answered)} of {len(survey.replies)} questions:"]
    rows = [(reply.probe.name, reply.question.name, _answer(reply)) for reply in answered]
    lines += [f"  {line}" for line in table_lines(("probe", "question", "answer"), rows)]
    if len(answered) < len(survey.replies):
        lines += ["", "Not answered:"]
    for standing, words in _UNANSWERED.items():
        if names := [reply.question.name for reply in survey.replies if reply.standing is standing]:
            lines += paragraph(f"{words}: {', '.join(names)}", "  ")
    if survey.foreign_runs:
        lines += ["", f"Passed over: {counted(survey.foreign_runs, 'run')} that no probe's tag or arena identifies."]
    if report := report_to_send(survey, version):
        lines += ["", "This differs from dspsim's model. Please send it to us, with the board and the compiler:"]
        lines += [f"  {line}" for line in report]
    return "\n".join(lines)


def _headline(survey: BoardSurvey) -> list[str]:
    first, *equals = (target.name for target in survey.likeliest)
    if not survey.targets:
        lines = [f"No target gives all these values. The nearest is --target {first}"]
    elif survey.next_probes:
        lines = [f"Not settled: {len(survey.likeliest)} targets fit equally, of which the most usual is {first}"]
    else:
        lines = [f"--target {first}"]
    if 0 < len(equals) <= _MOST_NAMED:
        lines += paragraph(f"The log does not tell it from {listed(equals)}.")
    elif equals:
        cores = dict.fromkeys(target.core.name for target in survey.likeliest)
        lines += paragraph(f"The log does not tell it from {len(equals)} others. Cores: {', '.join(cores)}.")
    if (others := len(survey.targets) - len(survey.likeliest)) > 0:
        lines += paragraph(f"The same values come from {counted(others, 'more target')}, with other stock operators.")
    if survey.next_probes:
        lines += paragraph(f"To narrow it down, run {', '.join(probe.name for probe in survey.next_probes)}.")
    return lines


def _answer(reply: Reply) -> str:
    words = reply.answer or "none that dspsim knows"
    return f"{words} (CONTRADICTS the model)" if reply.standing is Standing.CONTRADICTS else words


def report_to_send(survey: BoardSurvey, version: str) -> list[str]:
    """A line for each disagreement, which says enough without the log. Empty if there is none."""
    lines = [_disagreement(reply) for reply in survey.replies if _disagrees(reply)]
    lines += [f"{probe.name}: {words}" for probe, words in survey.surprises.items()]
    answered = sum(reply.is_answered for reply in survey.replies)
    return [f"dspsim {version}, {survey.likeliest[0].name}, {answered} answered", *lines] if lines else []


def _disagrees(reply: Reply) -> bool:
    """Values that a defect leaves unpredicted are news too."""
    return reply.standing is Standing.CONTRADICTS or (reply.is_answered and reply.expected is None)


def _disagreement(reply: Reply) -> str:
    def shown(printed: Printed) -> str:
        values = " ".join(f"{value:.9g}" for value in _trimmed(reply, printed))
        words = answer_in_words(reply.probe, reply.question, printed)
        return f"{values} ({words})" if words else values

    expected = "no result" if reply.expected is None else shown(reply.expected)
    model = "approximate model" if reply.approximate else "model"
    return f"{reply.question.name}: board {shown(reply.printed[0])}; {model} {expected}"


def _trimmed(reply: Reply, printed: Printed) -> list[float]:
    """Without the padding, unless that is wrong too."""
    count = reply.probe.value_count(reply.question)
    return list(printed if any(printed[count:]) else printed[:count])


def survey_document(survey: BoardSurvey, version: str) -> dict[str, Any]:
    def names(*standings: Standing) -> list[str]:
        return [reply.question.name for reply in survey.replies if reply.standing in standings]

    return {
        "targets": [target.name for target in survey.targets],
        "likeliest": [target.name for target in survey.likeliest],
        "answered": names(Standing.ANSWERED, Standing.CONTRADICTS),
        "unanswered": names(*_UNANSWERED),
        "contradictions": names(Standing.CONTRADICTS),
        "next_probes": [probe.name for probe in survey.next_probes],
        "foreign_runs": survey.foreign_runs,
        "report": report_to_send(survey, version),
        "questions": [
            {
                "question": reply.question.name,
                "probe": reply.probe.name,
                "status": reply.standing.value,
                "answer": reply.answer,
                "printed": [_trimmed(reply, printed) for printed in reply.printed],
                "expected": None if reply.expected is None else _trimmed(reply, reply.expected),
                "failure": reply.failure,
            }
            for reply in survey.replies
        ],
    }
