"""Searches the cores, releases and build traits for those that reproduce the evidence, or nearly all of it.

A *poll* replays the named target once. Where an instruction differs and its inputs are known, that instruction alone
is computed on the other builds. Only a build that fits there is replayed in full. A replay that fails rules out every
build which differs from it only in traits that no instruction had asked about by then.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from dspsim.analysis.builds.free_runs import FreeRuns
from dspsim.analysis.builds.variants import BuildResults, base_of, builds_near, is_needless
from dspsim.analysis.comparison.differences import EXACT, Checksum, Tolerance
from dspsim.analysis.diagnose.case import Case
from dspsim.analysis.diagnose.explain import FEW, Diagnosis, explain
from dspsim.analysis.evidence.runs import Evidence
from dspsim.analysis.releases import computation_of, rivals_for_method
from dspsim.analysis.replay.judge import Judge
from dspsim.analysis.report.records import ClosestBuild, Explanation, VerdictRecord
from dspsim.analysis.subject import Subject
from dspsim.errors import Error
from dspsim.targets.target import Target

MOST_LEFT = 5  # instructions that the closest build may leave unexplained
_MOST_JUDGED = 6  # builds that get a whole verdict, in the search for the closest
_NO_DIAGNOSIS = Diagnosis(Explanation("unknown", False, ""), None)


class _Poll:
    """How the builds fare at the instructions that differ. One that fails at more than a few is dropped."""

    def __init__(self, builds: list[Target]) -> None:
        self.failures: dict[Target, set[int]] = {build: set() for build in builds}  # instructions
        self.support = dict.fromkeys(builds, 0)  # the differing elements that each reproduces
        self.instruction: int | None = None  # that which is about to run, if the device's inputs to it are known

    def take(self, case: Case) -> Diagnosis:
        """Gives the device's values if they can be found, so that the replay goes on behind a checksum."""
        if self.instruction is None or case.defect or not case.trial.calls:
            return _NO_DIAGNOSIS
        computed, reproduced = BuildResults(case), None
        supports: dict[int, int] = {}  # by the identity of the results; 0 if they do not fit
        for build, failures in list(self.failures.items()):
            results = computed.on(build)
            if id(results) not in supports:
                supports[id(results)] = case.support(results) if results else 0
            if supports[id(results)]:
                self.support[build] += supports[id(results)]
                reproduced = results
            else:
                failures.add(self.instruction)
                if len(failures) > MOST_LEFT:
                    del self.failures[build]
        if reproduced is None and any(isinstance(item, Checksum) for item in case.observed):
            return explain(case)
        return _NO_DIAGNOSIS._replace(reproduced=reproduced)


class _Refutation(NamedTuple):
    """What a failed replay shows about the other builds of its core and release."""

    build: Target
    asked: frozenset[str]  # no other trait can have changed what ran
    computations: Hashable = None  # of all instructions, if it ran to its end

    def covers(self, other: Target) -> bool:
        return base_of(other) == base_of(self.build) and not (other.build_traits ^ self.build.build_traits) & self.asked


class BuildSearch:
    def __init__(self, judge: Judge, subject: Subject, evidence: Evidence, target: Target) -> None:
        self._judge, self._subject, self._evidence, self._target = judge, subject, evidence, target

    def matching_targets(self) -> list[str]:
        """The builds that reproduce every bit of the evidence, the nearest first."""
        return [build.name for build in self._matching]

    def closest_build(self, verdict: VerdictRecord) -> ClosestBuild | None:
        """The build that leaves the fewest of the verdict's mismatches, if that is a few, and adds none.

        With a tolerance it may leave none, and still not reproduce every bit.
        """
        differing = {step.instruction for step in verdict.steps if step.status == "mismatch"}
        is_exact = verdict.tolerance == EXACT
        if len(differing) < (2 if is_exact else 1):
            return None
        poll = self._exact_poll if is_exact else self._poll(verdict.tolerance)
        supported = [build for build in poll.failures if poll.support[build] > FEW]
        for build in sorted(supported, key=lambda build: len(poll.failures[build]))[:_MOST_JUDGED]:
            try:
                theirs = self._judge.verdict(build, verdict.tolerance, explain)
            except Error:
                continue
            left = {item.instruction for item in theirs.mismatches}
            explained = differing - {
                step.instruction for step in theirs.steps if step.status in ("mismatch", "unchecked")
            }
            explained &= {step.instruction for step in theirs.steps}
            equal = {step.instruction for step in verdict.steps if step.status == "match"} - differing
            is_sound = not (theirs.failure or theirs.defects or left & equal) and differing <= explained | left
            if is_sound and explained and len(left) <= MOST_LEFT and (left or not is_exact):
                return ClosestBuild(build.name, theirs.mismatches, sorted(at for at in explained if at is not None))
        return None

    @cached_property
    def _exact_poll(self) -> _Poll:
        return self._poll(EXACT)

    def _poll(self, tolerance: Tolerance) -> _Poll:
        # Each is read back from its name, so that it is the build which `--target` would give for this program.
        rivals = [self._subject.executable.target(r.name) for r in rivals_for_method(self._subject, self._target)]
        poll = _Poll(builds_near(self._target, rivals))
        for replay in self._judge.replays(self._target, tolerance, poll.take):
            try:
                for prepared in replay:
                    if not poll.failures:
                        return poll
                    poll.instruction = None if replay.unchecked_before(prepared) else prepared.instruction
            except Error:
                break  # what was seen so far still holds
        return poll

    @cached_property
    def _matching(self) -> list[Target]:
        matching: list[Target] = []
        refutations: list[_Refutation] = []
        builds = [build for build, failures in self._exact_poll.failures.items() if not failures]
        free_runs = FreeRuns.of(self._subject, self._evidence, self._target) if len(builds) > 1 else None
        for build in builds:
            if is_needless(build, self._target, matching) or any(found.covers(build) for found in refutations):
                continue
            wrong_run = free_runs and free_runs.wrong_run(build)
            refutation = _Refutation(build, *wrong_run) if wrong_run else self._refutation(build)
            if refutation is None:
                matching.append(build)
            elif refutation.computations and any(_are_twins(refutation, other) for other in refutations):
                refutations.append(refutation._replace(asked=frozenset()))  # the twin's traits are tried for both
            else:
                refutations.append(refutation)
        return matching

    def _refutation(self, build: Target) -> _Refutation | None:
        """None if the build reproduces every bit."""
        asked: set[str] = set()
        computations = []
        try:
            for replay in self._judge.replays(build, EXACT):
                for prepared in replay:
                    if replay.steps and replay.steps[-1].status == "mismatch":
                        return _Refutation(build, frozenset(asked))
                    if prepared.defect and prepared.defect.rule not in self._subject.allowed:
                        return _Refutation(build, frozenset())
                    asked |= prepared.context.changed_by
                    computations.append(computation_of(prepared.context).calls)
                statuses = {item.status for item in (*replay.steps, *replay.outputs)}
                if replay.failure or "mismatch" in statuses or "match" not in statuses:
                    return _Refutation(build, frozenset(asked), tuple(computations))
        except Error:
            return _Refutation(build, frozenset(asked))
        return None


def _are_twins(first: _Refutation, second: _Refutation) -> bool:
    """Whether two cores or releases compute this method alike."""
    built_alike = first.build.build_traits == second.build.build_traits and first.asked == second.asked
    return built_alike and first.computations == second.computations
