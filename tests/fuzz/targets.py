"""Random targets: every core at every release, with any build traits."""

from dspsim.ops.defects import OPERATOR_DEFECTS
from dspsim.targets.operators import rules_of
from dspsim.targets.releases import RELEASES
from dspsim.targets.target import BUILD_TRAITS, CORES, LIBRARY_TRAITS

_BASES = [f"{core.name}@{RELEASES[version].name}" for core in CORES.values() for version in core.versions]
_DEFECTS = {
    name: sorted({*OPERATOR_DEFECTS, *(defect.name for defect in getattr(rules_of(core), "defects", ()))})
    for name, core in CORES.items()
}


def any_target(rng, home="generic"):
    """`home` is one that accepts the seed. A core without a release leaves that to the program."""
    name = rng.choice([home, home, rng.choice(list(CORES)), rng.choice(_BASES)])
    if rng.random() < 0.3:
        traits = [rng.choice(sorted(LIBRARY_TRAITS)), *sorted(BUILD_TRAITS - LIBRARY_TRAITS)]
        name = "+".join([name, *rng.sample(traits, rng.randint(1, len(traits)))])
    return name


def allowed_defects(rng, target):
    """None, or all that the target can meet."""
    core = target.partition("+")[0].partition("@")[0]
    return _DEFECTS.get(core, []) if rng.random() < 0.25 else []
