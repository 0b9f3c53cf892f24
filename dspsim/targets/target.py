"""A target is a core, a release and build traits. These are plain records, which the runtime may import. Private."""

from enum import StrEnum
from typing import NamedTuple, NoReturn

from dspsim.errors import Error, ErrorCode
from dspsim.targets.releases import RELEASES, V1_4, Release

Version = tuple[int, int]


class Label(StrEnum):
    """How well an operator's bits are known."""

    RECORDED = "recorded"  # equal to recordings of upstream code
    MODELLED = "modelled"  # follows published sources, unchecked against a recording or a device
    APPROXIMATE = "approximate"  # depends on the C library, or on a vendor's exp, reciprocal or fused multiply-add


class Core(NamedTuple):
    name: str
    versions: tuple[Version, ...]  # the releases at which it is modelled
    stock: str  # the core whose lists in stock.py say what its build registers
    rules: str = ""  # "module:name" of its `Rules`, which are imported on first use


GENERIC = Core("generic", ((0, 5), (1, 4)), stock="generic")  # the host kernels
CORES = {
    core.name: core
    for core in (
        GENERIC,
        Core("hifi4", ((1, 4),), stock="hifi4", rules="dspsim.targets.hifi:RULES"),
        Core("hifi4-single", ((1, 4),), stock="hifi4", rules="dspsim.targets.hifi:SINGLE_ROUNDING_RULES"),
        Core("onednn", ((1, 4),), stock="generic", rules="dspsim.targets.onednn:RULES"),
    )
}
BUILD_TRAITS: frozenset[str] = frozenset()  # the ways of building firmware that are modelled
_DEFAULT_RELEASE = V1_4
_ALIASES = {"reference": "generic@0.5"}


class Target(NamedTuple):
    core: Core
    release: Release
    build_traits: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        """Its one spelling in reports, which `target_named` accepts."""
        base = self.core.name if self.release == _DEFAULT_RELEASE else f"{self.core.name}@{self.release.name}"
        base = next((alias for alias, meaning in _ALIASES.items() if meaning == base), base)
        return "+".join([base, *sorted(self.build_traits)])


def target_named(name: str) -> Target:
    """Reads CORE[@RELEASE][+TRAIT]..., where an alias may stand for the core and the release."""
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
        _refuse(name, f"{core.name} is modelled only at ExecuTorch {' and '.join(releases)}")
    for trait in traits:
        if trait not in BUILD_TRAITS:
            _refuse(
                name, f"there is no build trait {trait!r}; dspsim knows {', '.join(sorted(BUILD_TRAITS)) or 'none'}"
            )
    return Target(core, release, frozenset(traits))


def _refuse(name: object, cause: str = "") -> NoReturn:
    cause = cause or f"the targets are {', '.join(TARGETS)}"
    raise Error(ErrorCode.InvalidArgument, f"unknown target {name!r}; {cause}")


TARGETS = {name: target_named(name) for name in ("generic", "reference", "hifi4", "hifi4-single", "onednn")}


def stand_in(target: Target) -> Target:
    """The target whose kernels run in the place of one with a known defect: the generic core, built alike."""
    return target._replace(core=GENERIC)
