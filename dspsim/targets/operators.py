"""The operators of a table, as one target runs them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from dspsim.kernels.quantize.requantization import Rounding
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Values
from dspsim.targets.recorded import RECORDED
from dspsim.targets.stock import STOCK
from dspsim.targets.target import HOST_LIBM, Core, Label, Target

if TYPE_CHECKING:
    from dspsim.targets.rules import Rules


def operators_for(target: Target, table: OperatorTable = BUILT_IN) -> Mapping[str, Operator]:
    return _TargetOperators(target, table)


def rules_of(core: Core) -> "Rules | None":
    if not core.rules:
        return None
    from pkgutil import resolve_name

    rules: Rules = resolve_name(core.rules)
    return rules


class _TargetOperators(Mapping[str, Operator]):
    """A core's rules describe upstream's kernels, so none applies to an added operator, whatever its name or traits."""

    def __init__(self, target: Target, table: OperatorTable) -> None:
        self._target, self._table = target, table
        self._added = {name: _labelled(operator, target, recorded=False) for name, operator in table.added.items()}

    def __getitem__(self, name: str) -> Operator:
        return self._added.get(name) or _built_in(self._target, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


@cache
def _built_in(target: Target, name: str) -> Operator:
    """An operator is `recorded` only if recorded.py lists it, so a new one starts as `modelled`."""
    version = target.release.version
    operator = _labelled(_built_as(BUILT_IN[name], target), target, recorded=name in _names(RECORDED.get(version, "")))
    rules = rules_of(target.core)
    return rules.applied_to(operator, version) if rules else operator


def _built_as(operator: Operator, target: Target) -> Operator:
    """The recordings are of a build without traits. With one that changes it, an operator is at best `modelled`."""
    may_add_zero_point_first = target.release.quantizer_rounding == Rounding.ZERO_THEN_HALF_AWAY or target.core.rules
    if operator.traits.values is Values.QUANTIZED and may_add_zero_point_first:
        operator = replace(operator, contracts=True)
    traits = operator.changed_by & target.build_traits
    if HOST_LIBM in traits:
        return replace(operator, libm=True, label=Label.APPROXIMATE)
    return replace(operator, label=Label.MODELLED) if traits and operator.label == Label.RECORDED else operator


def _labelled(operator: Operator, target: Target, recorded: bool) -> Operator:
    label = Label.MODELLED if operator.label == Label.RECORDED and not recorded else operator.label
    stock = _names(STOCK[target.core.stock][target.release.version])
    return replace(operator, label=label, registered=operator.primitive or operator.name in stock)


@cache
def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())
