"""A target is a core, a release and build traits. These are plain records, which the runtime may import. Private."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, NoReturn

from dspsim.errors import Error, ErrorCode
from dspsim.targets.releases import RELEASES, V1_4
from dspsim.targets.releases import Release as Release  # for the operators, which import only this module

Version = tuple[int, int]


class Label(StrEnum):
    """How well an operator's bits are known."""

    RECORDED = "recorded"  # equal to recordings of upstream code
    MODELLED = "modelled"  # follows published sources, unchecked against a recording or a device
    APPROXIMATE = "approximate"  # depends on the C library, or on a vendor's exp, reciprocal or fused multiply-add
    USER = "user"  # computed by a user's own kernel, of which dspsim knows nothing


class Core(NamedTuple):
    name: str
    versions: tuple[Version, ...]  # the releases at which it is modelled
    stock: str  # the core whose lists in stock.py say what its build registers
    rules: str = ""  # "module:name" of its `Rules`, which are imported on first use


_SINCE_1_0 = tuple(version for version in RELEASES if version >= (1, 0))
_SINCE_1_1 = _SINCE_1_0[1:]
GENERIC = Core("generic", tuple(RELEASES), stock="generic")  # the host kernels
CORES = {
    core.name: core
    for core in (
        GENERIC,
        Core("hifi4", _SINCE_1_0, stock="hifi4", rules="dspsim.targets.hifi:RULES"),
        Core("hifi4-single", _SINCE_1_0, stock="hifi4", rules="dspsim.targets.hifi:SINGLE_ROUNDING_RULES"),
        Core("vision", _SINCE_1_1, stock="vision", rules="dspsim.targets.vision:RULES"),
        Core("fusion-g3", _SINCE_1_0, stock="fusion-g3", rules="dspsim.targets.fusion_g3:RULES"),
        Core("onednn", _SINCE_1_0, stock="generic", rules="dspsim.targets.onednn:RULES"),
    )
}
# The ways of building firmware that are modelled: see docs/builds.md.
FMA = "fma"  # the compiler contracts a float32 multiplication and an addition into one instruction
NEWLIB, NEWLIB_FMA, HOST_LIBM = "newlib", "newlib-fma", "host-libm"
LIBRARY_TRAITS = frozenset({NEWLIB, NEWLIB_FMA, HOST_LIBM})  # a build has at most one; without any, it has glibc 2.36
BUILD_TRAITS = LIBRARY_TRAITS | {FMA}
_DEFAULT_RELEASE = V1_4
_ALIASES = {"reference": "generic@0.5"}


class Target(NamedTuple):
    core: Core
    release: Release
    build_traits: frozenset[str] = frozenset()
    release_is_known: bool = False  # it was given, or the program revealed it; otherwise it is the default

    def at(self, release: Release) -> "Target":
        """The same core and build at this release."""
        return self._replace(release=release, release_is_known=True)

    def next_with(self, fact: Callable[[Release], bool]) -> "Target | None":
        """The same core and build at the first later release of which this holds."""
        later = (RELEASES[version] for version in self.core.versions if version > self.release.version)
        return next((self.at(release) for release in later if fact(release)), None)

    @property
    def name(self) -> str:
        """Its one spelling in reports, which `target_named` accepts."""
        base = f"{self.core.name}@{self.release.name}" if self.release_is_known else self.core.name
        base = next((alias for alias, meaning in _ALIASES.items() if meaning == base), base)
        return "+".join([base, *sorted(self.build_traits)])


def target_named(name: str) -> Target:
    """Reads CORE[@RELEASE][+TRAIT]..., where an alias may stand for the core and the release.

    Without a release, it is at the default one. `Executable.target` lets a program choose instead.
    """
    if not isinstance(name, str):
        _refuse(name)
    base, *traits = name.split("+")
    core_name, at, release_name = _ALIASES.get(base, base).partition("@")
    if core_name in _ALIASES:
        _refuse(name, f"{core_name} means {_ALIASES[core_name]}, and takes no other release")
    if core_name not in CORES:
        _refuse(name)
    core = CORES[core_name]
    releases = {RELEASES[version].name: RELEASES[version] for version in core.versions}
    release = releases.get(release_name if at else _DEFAULT_RELEASE.name)
    if release is None:
        _refuse(name, f"{core.name} is modelled only at ExecuTorch {', '.join(releases)}")
    for trait in traits:
        if trait not in BUILD_TRAITS:
            _refuse(name, f"there is no build trait {trait!r}; dspsim knows {', '.join(sorted(BUILD_TRAITS))}")
    if len(libraries := LIBRARY_TRAITS.intersection(traits)) > 1:
        _refuse(name, f"a build has one maths library, found {' and '.join(sorted(libraries))}")
    return Target(core, release, frozenset(traits), release_is_known=bool(at))


def _refuse(name: object, cause: str = "") -> NoReturn:
    cause = cause or f"the targets are {', '.join(TARGETS)}"
    raise Error(ErrorCode.InvalidArgument, f"unknown target {name!r}; {cause}")


TARGETS = {name: target_named(name) for name in ("generic", *_ALIASES, *CORES)}
LATEST = TARGETS["generic"].at(RELEASES[max(RELEASES)])


def other_cores(target: Target) -> list[Target]:
    """Those that are modelled at its release, built alike. For a release before them all, they are at the default."""
    if not any(target.release.version in core.versions for core in CORES.values() if core != target.core):
        return [Target(core, _DEFAULT_RELEASE, target.build_traits) for core in CORES.values()]
    cores = [core for core in CORES.values() if core != target.core and target.release.version in core.versions]
    return [target._replace(core=core) for core in cores]


def stand_in(target: Target) -> Target:
    """The target whose kernels run in the place of one with a known defect: the generic core, built alike."""
    return target._replace(core=GENERIC)
