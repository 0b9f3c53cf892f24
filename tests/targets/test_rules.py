"""Which operators and releases a rule covers, and the refusal of rules that can never fire."""

from dataclasses import replace

import numpy as np
import pytest

from dspsim.api.operator_call import _arguments
from dspsim.errors import DefectError
from dspsim.ops.table import BUILT_IN
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.traits import Family
from dspsim.targets.dead_rules import refuse_dead_rules
from dspsim.targets.groups import QUANTIZE, RELU, UNTYPED_QUANTIZE, named, of_family
from dspsim.targets.operators import rules_of
from dspsim.targets.rules import GENERIC_KERNEL, Code, DefectRule, OddityRule, Route, Rules, When
from dspsim.targets.target import CORES, TARGETS

CORES_WITH_RULES = {name: core for name, core in CORES.items() if core.rules}
OWN = Code("its own kernel")
NEG, CAT = named("neg", aten="neg.out"), named("cat", aten="cat.out")


@pytest.mark.parametrize("core", CORES_WITH_RULES.values(), ids=CORES_WITH_RULES)
def test_every_rule_of_a_core_can_fire(core):
    refuse_dead_rules(rules_of(core), core.versions, BUILT_IN)


@pytest.mark.parametrize("core", CORES_WITH_RULES.values(), ids=CORES_WITH_RULES)
def test_no_rule_covers_an_operator_of_another_namespace(core):
    """Not even one with the same name and traits."""
    for name, operator in BUILT_IN.items():
        twin = replace(operator, name=name.replace(operator.namespace, "acme", 1))
        assert rules_of(core).applied_to(twin, (1, 4)).override is None, name


def routed(operators, **fields):
    return Route(operators=operators, runs=OWN, **fields)


def defect(operators, **fields):
    return DefectRule(name="broken", operators=operators, cause="it aborts", **fields)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (Rules((routed(()),)), "it selects no operator"),
        (Rules((routed(named("typo", aten="neg.out nge.out")),)), "there is no operator aten::nge.out"),
        (Rules((routed(of_family("theirs", "acme", Family.RELU)),)), "theirs selects no operator"),
        (Rules((routed(NEG, since=(1, 4), until=(0, 5)),)), "its range holds no release"),
        (Rules((routed(NEG, since=(1, 5)),)), "its range holds no release"),
        (Rules((routed(QUANTIZE), routed(UNTYPED_QUANTIZE))), "an earlier route takes every call of untyped quantize"),
        (Rules((routed(NEG), routed(NEG))), "an earlier route takes every call of neg"),
        (Rules((Route(operators=NEG, runs=GENERIC_KERNEL, rewrite=print),)), "is not rewritten"),
        (Rules((), (defect(NEG),)), "broken can never fire: aten::neg.out always runs on the generic kernel"),
        (Rules((routed(NEG, until=(0, 5)),), (defect(NEG),)), "always runs on the generic kernel"),
        (Rules((), (), (OddityRule(name="odd", operators=RELU, effect=""),)), "odd can never fire"),
        (Rules((routed(CAT),), (defect(CAT),)), "aten::cat.out may only copy"),
    ],
)
def test_a_rule_that_can_never_fire_is_refused(rules, message):
    with pytest.raises(ValueError, match=message):
        refuse_dead_rules(rules, [(0, 5), (1, 4)], BUILT_IN)


def test_a_route_is_not_hidden_by_one_with_a_condition_or_of_other_releases():
    rules = Rules((routed(NEG, when=When("never", lambda _: False)), routed(NEG, until=(0, 5)), routed(NEG)))
    refuse_dead_rules(rules, [(0, 5), (1, 4)], BUILT_IN)
    assert rules.covering(BUILT_IN["aten::neg.out"], (1, 4)).routes == rules.routes[::2]


def negate(rules, target="generic"):
    target = TARGETS[target]
    operator = rules.applied_to(BUILT_IN["aten::neg.out"], target.release.version)
    context = KernelRuntimeContext(target, operator.label)
    operator.prepare(context, _arguments(operator, {"self": np.float32([1])}, []))
    return context


@pytest.mark.parametrize("rules", [Rules((routed(NEG),), (defect(NEG),)), Rules((), (defect(NEG, early=True),))])
def test_a_defect_fires_without_a_rewrite_and_an_early_one_without_a_route(rules):
    with pytest.raises(DefectError, match="on generic, it aborts"):
        negate(rules)


def test_an_oddity_fires_without_a_rewrite_and_only_in_its_releases():
    rules = Rules((routed(NEG),), (), (OddityRule(name="odd", operators=NEG, effect="it is odd", since=(1, 0)),))
    assert negate(rules).oddities == [("odd", "it is odd")]
    assert negate(rules, "reference").oddities == []
    assert len(negate(rules).calls) == len(negate(Rules(())).calls) > 0
