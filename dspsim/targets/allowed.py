"""The names that `--allow` and `allow=` take."""

from collections.abc import Collection, Iterable

from dspsim.errors import invalid
from dspsim.ops.defects import OPERATOR_DEFECTS
from dspsim.targets.operators import rules_of
from dspsim.targets.target import CORES

Allow = str | Iterable[str]  # as a user gives it: one rule's name, or several


def allowed_defects(allow: Allow) -> frozenset[str]:
    """Any core's defects may be named, so that one list serves for several targets."""
    if isinstance(allow, tuple | list | frozenset) and not allow:  # the usual case, which imports no core's rules
        return frozenset()
    known = {defect.name for rules in filter(None, map(rules_of, CORES.values())) for defect in rules.defects}
    return allowed_rules(allow, known | OPERATOR_DEFECTS, "known defect")


def allowed_rules(allow: Allow, known: Collection[str], noun: str = "rule") -> frozenset[str]:
    """Refuses a name that is not `known`, and suggests the nearest."""
    names = list(allow) if isinstance(allow, Iterable) and not isinstance(allow, str | bytes) else [allow]
    for name in names:
        if not isinstance(name, str):
            raise invalid(f"allow must be the name of a rule, or a list of them; found {type(name).__name__}")
        if name not in known:
            from difflib import get_close_matches

            (nearest,) = get_close_matches(name[:200], known, n=1, cutoff=0)
            raise invalid(f"cannot allow {name[:200]!r}: no {noun} has that name; the nearest is {nearest}")
    return frozenset(map(str, names))
