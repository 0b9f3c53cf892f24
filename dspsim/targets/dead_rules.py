"""Refuses rules that can never fire.

This imports every operator, which would slow start-up, so the tests run it on each core.
"""

from collections.abc import Collection, Iterator, Mapping

from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Family
from dspsim.targets.rules import GENERIC_KERNEL, DefectRule, OddityRule, Route, Rules
from dspsim.targets.target import Version

_AnyRule = Route | DefectRule | OddityRule


def refuse_dead_rules(rules: Rules, versions: Collection[Version], operators: Mapping[str, Operator]) -> None:
    """Raises ValueError, naming each such rule. `versions` are the releases at which the core is modelled."""
    faults = []
    every: list[_AnyRule] = [*rules.routes, *rules.defects, *rules.oddities]
    for rule in every:
        if reason := next(_reasons(rule, rules, versions, operators), None):
            faults.append(f"{_title(rule)} can never fire: {reason}")
    if faults:
        raise ValueError("\n".join(faults))


def _title(rule: _AnyRule) -> str:
    if isinstance(rule, Route):
        return f"the route of {', '.join(group.title for group in rule.operators)} to {rule.runs.title}"
    return rule.name


def _reasons(
    rule: _AnyRule,
    rules: Rules,
    versions: Collection[Version],
    operators: Mapping[str, Operator],
) -> Iterator[str]:
    if not rule.operators:
        yield "it selects no operator"
    if not any(map(rule.holds_in, versions)):
        yield "its range holds no release at which the core is modelled"
    if isinstance(rule, Route) and rule.rewrite and rule.runs is GENERIC_KERNEL:
        yield "a route to the generic kernel is not rewritten"
    for group in rule.operators:
        for name in sorted(group.names - operators.keys()):
            yield f"there is no operator {name}"
        members = [operator for operator in operators.values() if group.includes(operator)]
        if not members:
            yield f"{group.title} selects no operator"
        uses = [
            (operator, rules.covering(operator, version).routes)
            for operator in members
            for version in filter(rule.holds_in, versions)
        ]
        if isinstance(rule, Route):
            if not any(route is rule for _, routes in uses for route in routes):
                yield f"an earlier route takes every call of {group.title}"
        elif not rule.early:
            yield from _never_reached(uses, needs_a_call=not (isinstance(rule, DefectRule) and rule.sized))


def _never_reached(uses: list[tuple[Operator, tuple[Route, ...]]], needs_a_call: bool) -> Iterator[str]:
    for operator, routes in uses:
        if all(route.runs is GENERIC_KERNEL for route in routes):
            yield f"{operator.name} always runs on the generic kernel, where only an early defect is looked for"
        if needs_a_call and operator.traits.family is Family.MOVEMENT:
            yield f"{operator.name} may only copy, and then only an early or a sized defect is looked for"
