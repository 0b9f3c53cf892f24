"""Warns where the result depends on the release, if neither the user nor the program says which one it is."""

from collections.abc import Iterator

from dspsim.analysis.checks.severities import finding
from dspsim.analysis.releases import Computation, at_other_releases, computations
from dspsim.analysis.report.findings import Finding
from dspsim.analysis.subject import Subject
from dspsim.targets.target import Target
from dspsim.text.words import listed


def release_findings(subject: Subject, target: Target) -> Iterator[Finding]:
    """A release that refuses a call gives no other result, and a call that this one refuses has its own finding."""
    if target.release_is_known:
        return
    others = sorted(at_other_releases(target, subject.spec.operator_names), key=lambda other: other.release.version)
    theirs = {other: computations(subject, other) for other in others}
    for instruction, ours in computations(subject, target).items():
        outcomes = {other: found.get(instruction) for other, found in theirs.items()}
        differing = [
            other for other, outcome in outcomes.items() if isinstance(outcome, Computation) and outcome != ours
        ]
        if differing and isinstance(ours, Computation):
            message = (
                f"ExecuTorch {listed([other.release.name for other in differing])} may give other bits than"
                f" {target.release.name}, and the program does not reveal its release; name the firmware's, as in"
                f" --target {differing[-1].name}"
            )
            yield finding(subject.spec.site(instruction), "release-dependent", message)
