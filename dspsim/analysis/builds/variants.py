"""The builds that may be tried in a target's place, and what one instruction gives on each."""

from collections.abc import Collection, Iterable

from dspsim.analysis.diagnose.case import Case
from dspsim.analysis.diagnose.trial import Results
from dspsim.analysis.releases import Computation, computation_of
from dspsim.errors import Error
from dspsim.targets.target import BUILD_TRAITS, FMA, HOST_LIBM, LIBRARY_TRAITS, NEWLIB, Target


def _trait_sets() -> list[frozenset[str]]:
    """All that a build can have. The host's library comes last, since it says least about a board."""
    libraries = sorted(LIBRARY_TRAITS, key=lambda name: (name == HOST_LIBM, name))
    found = [frozenset[str](), *(frozenset({name}) for name in libraries)]
    for trait in sorted(BUILD_TRAITS - LIBRARY_TRAITS):
        found += [traits | {trait} for traits in found]
    return found


def builds_near(target: Target, rivals: Iterable[Target]) -> list[Target]:
    """The target and its rivals with each set of traits, but for the target itself. The nearest come first."""
    found = [base._replace(build_traits=traits) for base in (target, *rivals) for traits in _trait_sets()]

    def distance(build: Target) -> tuple[int, bool, bool]:
        is_rival = base_of(build) != base_of(target)
        is_unusual = {FMA, NEWLIB} <= build.build_traits  # a compiler that fuses has fused its own library too
        return len(build.build_traits ^ target.build_traits) + is_rival, is_rival, is_unusual

    return sorted((build for build in dict.fromkeys(found) if build != target), key=distance)


def base_of(build: Target) -> Target:
    return build._replace(build_traits=frozenset())


def is_needless(build: Target, target: Target, fitting: Iterable[Target]) -> bool:
    """Whether it changes the target's traits, though a build that makes only some of its changes fits already."""
    changes = _changes(build, target)
    return build.build_traits != target.build_traits and any(_changes(other, target) < changes for other in fitting)


def _changes(build: Target, target: Target) -> set[object]:
    parts: set[object] = {build.core, build.release, *(build.build_traits ^ target.build_traits)}
    return parts - {target.core, target.release}


class BuildResults:
    """One instruction on many builds. It is prepared only for the traits that it asks about, and run once for each
    distinct computation.
    """

    def __init__(self, case: Case) -> None:
        self._case, self._trial = case, case.trial
        self._asked: dict[Target, Collection[str]] = {}  # by core and release
        self._by_build: dict[Target, Results | None] = {}  # with only the traits that were asked about
        self._by_computation: dict[Computation, Results | None] = {}

    def on(self, build: Target) -> Results | None:
        """None unless that build gives what was observed. Builds that compute alike get the same list."""
        base = base_of(build)
        if base not in self._asked or self._essence(build) not in self._by_build:
            results = self._computed(build)
            self._by_build[self._essence(build)] = results
        return self._by_build[self._essence(build)]

    def _essence(self, build: Target) -> Target:
        return build._replace(build_traits=build.build_traits.intersection(self._asked[base_of(build)]))

    def _computed(self, build: Target) -> Results | None:
        try:
            context, _ = self._trial.prepare(target=build)
        except Error:
            self._asked.setdefault(base_of(build), ())
            return None
        self._asked.setdefault(base_of(build), context.changed_by)
        computation = computation_of(context)
        if computation not in self._by_computation:
            results = self._trial.run(target=build)
            self._by_computation[computation] = results if self._case.reproduced_by(results) else None
        return self._by_computation[computation]
