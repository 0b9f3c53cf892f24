"""Finds the other releases that compute a method, or one instruction, in another way.

Nothing is run for that. The operators are prepared at each release, and the kernel calls that they emit are compared.
"""

import zlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import fields
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from dspsim.analysis.subject import Subject
from dspsim.kernels.kernel import Kernel
from dspsim.kernels.operand import Operand, Storage
from dspsim.program.records import OperatorCall
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.targets.choice import knows_operators
from dspsim.targets.releases import RELEASES, V0_5
from dspsim.targets.target import GENERIC, Label, Target, other_cores

_PLAIN_TYPES = frozenset([int, bool, str, type(None)])


class Computation(NamedTuple):
    """Equal for two targets that do the same for an instruction."""

    calls: Hashable
    is_approximate: bool


def computation_of(context: KernelRuntimeContext) -> Computation:
    return Computation(_plain(context.calls, {}), context.label is Label.APPROXIMATE)


def _plain(value: Any, storages: dict[Storage, int]) -> Hashable:
    """Constants count by their bytes, and other memory by the order in which it is met."""
    if type(value) in _PLAIN_TYPES:
        return cast(Hashable, value)
    if isinstance(value, Operand):
        place = _checksum(value) if value.constant else storages.setdefault(value.storage, len(storages))
        return place, *value[1:]
    if isinstance(value, Kernel):
        return type(value), *[_plain(getattr(value, name), storages) for name in _field_names(cast(Any, type(value)))]
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return tuple([_plain(item, storages) for item in value])
    return "nan" if value != value else cast(Hashable, value)


def _checksum(constant: Operand) -> int:
    key, derived = ("crc32", constant.offset, constant.end), constant.storage.derived
    if key not in derived:
        derived[key] = zlib.crc32(constant.bytes().data)
    return int(derived[key])


@cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def computations(subject: Subject, target: Target) -> dict[int, Computation | str]:
    """By instruction: what it computes, or the rule by which it is refused. Those that need inputs are left out."""
    found: dict[int, Computation | str] = {}
    interpreter = subject.executable.interpreter(subject.spec, target, past_defects=True)
    for site, prepared, defect, refusal in interpreter.sweep():
        if error := defect or refusal:
            found[site.instruction] = error.rule
        elif prepared is not None:
            found[site.instruction] = computation_of(prepared.context)
    return found


def at_other_releases(target: Target, operators: Iterable[str]) -> list[Target]:
    """From 1.0 on, the nearest first, and only at the releases that know these operators."""
    names, versions = set(operators), list(RELEASES)
    others = [RELEASES[version] for version in target.core.versions if RELEASES[version] not in (target.release, V0_5)]
    others.sort(key=lambda release: abs(versions.index(release.version) - versions.index(target.release.version)))
    return [target.at(release) for release in others if knows_operators(release, names)]


def usual_rivals(target: Target) -> list[Target]:
    """The other cores, and `reference`."""
    reference = target._replace(core=GENERIC).at(V0_5)
    cores = other_cores(target)
    if target.release == V0_5:
        return cores
    return [*(rival for rival in cores if rival.core == GENERIC), reference, *(r for r in cores if r.core != GENERIC)]


def rival_targets(target: Target, operators: Iterable[str], outcome: Callable[[Target], object]) -> list[Target]:
    """The targets to try in the place of this one: the usual ones, and the cores at each release that matters.

    A core's release matters if its `outcome` is new. So of several that do the same, the nearest stands for all.
    """
    found, outcome_on = usual_rivals(target), cache(outcome)

    def is_new(candidate: Target) -> bool:
        peers = [known for known in (target, *found) if known.core == candidate.core]
        return all(
            outcome_on(known) != outcome_on(candidate) for known in peers if known is target or known.release != V0_5
        )

    for other in filter(is_new, at_other_releases(target, operators)):
        found += [other, *filter(is_new, other_cores(other))]
    return found


def rivals_for_method(subject: Subject, target: Target) -> list[Target]:
    """If an instruction can be prepared only with inputs, any release whose facts differ may matter."""
    count = sum(isinstance(call, OperatorCall) for call in subject.spec.instructions)

    def outcome(other: Target) -> object:
        found = computations(subject, other)
        return found if len(found) == count else other.release._replace(version=(0, 0))

    return rival_targets(target, subject.spec.operator_names, outcome)
