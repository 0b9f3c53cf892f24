"""What the probes can tell, and that they are fit for the stock runner."""

import re
from collections import defaultdict

import numpy as np
import pytest

import dspsim
from dspsim.api.executable import Executable
from dspsim.ops.table import BUILT_IN
from dspsim.probes.catalogue import PROBES
from dspsim.probes.prediction import answer_in_words, candidates, predict
from dspsim.probes.programs import PRINTED
from dspsim.probes.survey import stock_printout
from dspsim.targets.operators import rules_of
from dspsim.targets.target import CORES, target_named
from support import ROOT

MANUAL = (ROOT / "docs" / "probes.md").read_text(encoding="utf-8")
QUESTIONS = {question.name: (probe, question) for probe in PROBES for question in probe.questions}
ONES = [np.ones(1, np.float32)]
PLAIN = [target for target in candidates() if not target.build_traits]


def section(heading):
    return MANUAL.split(f"## {heading}\n")[1].split("\n## ")[0]


def walked(probe, target):
    """The oddities and the defects that it meets there, by name."""
    executable = Executable(probe.program, BUILT_IN)
    steps = list(executable.interpreter(executable.method(), target, past_defects=True).sweep())
    oddities = {oddity.rule for step in steps if step.prepared for oddity in step.prepared.context.oddities}
    return oddities, {step.defect.rule for step in steps if step.defect}


def same_bits(first, second):
    """Their kernels are the same by construction: neither a fact of the releases nor a rule of the core differs."""
    rules = rules_of(first.core)
    ranges = [(r.since, r.until) for r in (*rules.routes, *rules.defects, *rules.oddities)] if rules else []

    def makeup(target):
        version = target.release.version
        holding = [(not since or since <= version) and (not until or version <= until) for since, until in ranges]
        return target.core, target.build_traits, target.release._replace(version=None), holding

    return makeup(first) == makeup(second)


def excused(first, second):
    """By a row of the manual's table."""
    rows = re.findall(
        r"(?m)^\| (`.*?) \| ([\d.]+) to ([\d.]+) \| (.*?) \|", section("What the probes cannot tell apart")
    )
    assert rows
    differing = first.build_traits ^ second.build_traits
    for cores, low, high, what in rows:
        inside = all(f"`{t.core.name}`" in cores and low <= t.release.name <= high for t in (first, second))
        if inside and first.core == second.core:
            if what == "The release" and not differing:
                return True
            if differing and first.release == second.release and differing <= set(re.findall("`(.*?)`", what)):
                return True
    return False


def test_targets_whose_bits_can_differ_print_differently_or_are_in_the_manual():
    """Only what a stock build runs counts. Where a defect leaves a result open, it could be that of any other."""
    printouts = {target: [stock_printout(probe, target) for probe in PROBES] for target in candidates()}
    by_first_probe = defaultdict(list)
    for target, printout in printouts.items():
        by_first_probe[printout[0]].append(target)
    assert None not in by_first_probe
    alike = [
        (first, second)
        for group in by_first_probe.values()
        for position, first in enumerate(group)
        for second in group[:position]
        if all(a == b or None in (a, b) for a, b in zip(printouts[first], printouts[second], strict=True))
    ]
    assert [(a.name, b.name) for a, b in alike if not same_bits(a, b) and not excused(a, b)] == []
    assert {target.core.name for target in candidates()} == set(CORES)
    assert not same_bits(target_named("hifi4@1.4"), target_named("hifi4@1.5"))
    assert not excused(target_named("hifi4@1.1"), target_named("hifi4@1.1+fma"))


def test_each_odd_result_is_probed_or_the_manual_says_why_not():
    known = {rule.name for core in CORES.values() if (rules := rules_of(core)) for rule in rules.oddities}
    targets = [target for target in PLAIN if target.release.name in ("1.4", "1.6") and target.core.rules]
    met = {rule for t in targets for p in PROBES if predict(p, t).loads for rule in walked(p, t)[0]}
    assert known - met == known & set(re.findall("`(.*?)`", section("Not probed")))


def test_the_only_defects_that_a_stock_build_meets_stay_in_bounds():
    """Two fail or abort, and the third misreads the layout of a single element."""
    suspects = [(p, t) for t in PLAIN for p in PROBES if predict(p, t).loads and predict(p, t).has_defect]
    met = {rule for probe, target in suspects for rule in walked(probe, target)[1]}
    assert met == {"hifi-quantize-range", "vision-per-channel-linear", "hifi-older-nhwc"}


@pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe.name)
def test_a_probe_suits_the_stock_runner(probe):
    (method,) = probe.program.methods
    assert method.arena_sizes[1:] == (probe.arena_bytes,)
    assert Executable(probe.program, BUILT_IN).sign is None
    assert dspsim.fit(dspsim.Program(probe.program)).to_dict()["ram_bytes"] < 18 * 1024
    assert any(predict(probe, target).runs for target in PLAIN)
    for question in probe.questions:
        assert 0 < probe.value_count(question) < PRINTED
        assert f"`{question.name}`" in MANUAL
        results = {predict(probe, target).printed.get(question) for target in candidates()} - {None}
        assert all(value.is_integer() and abs(value) < 10**5 for printed in results for value in printed)
        assert {answer_in_words(probe, question, printed) for printed in results} == {
            words for words, source in question.answers.items() if isinstance(source, str)
        } | ({"saturates, or sums in a wider type"} if question.name == "sum-overflow" else set())


def test_names_and_tags_are_unique():
    assert len({question.tag for _, question in QUESTIONS.values()}) == sum(len(p.questions) for p in PROBES)


@pytest.mark.parametrize(
    ("name", "words", "values"),
    [  # worked out from the formulas of docs/arithmetic.md
        ("linear-rounding", "rounds twice", [1, 2, 3, 4, 11, 101]),
        ("linear-rounding", "rounds once", [0, 1, 2, 3, 10, 100]),
        ("linear-ties", "away from zero", [-4, -3, -2, -1, 1, 2, -6, -7, -8, -9, -11, -12]),
        ("linear-ties", "up", [-4, -3, -2, -1, 1, 2, -5, -6, -7, -8, -10, -11]),
        ("linear-first-ties", "up", [1, 2, 3, 4, 6, 7, 0, -1, -2, -3, -5, -6]),
        ("relu-first-ties", "down", [-128, -127, -126, -125, -123, -122]),
        ("multiply-add", "fused", [1, -1, 1, -1]),
    ],
)
def test_an_answer_means_what_it_says(name, words, values):
    assert answer_in_words(*QUESTIONS[name], tuple(values + [0] * (PRINTED - 1 - len(values)))) == words


def test_the_ways_of_scaling_are_named_rightly():
    probe, question = QUESTIONS["quantize-scaling"]
    x, scale = np.float32(question.steps[0].arguments["input"]["data"]), question.steps[0].arguments["scale"]
    for words, scaled in {
        "multiplies by float32(1 / scale)": x * np.float32(1 / scale),
        "multiplies by 1 / float32(scale)": x * (np.float32(1) / np.float32(scale)),
        "divides by the scale": x / np.float32(scale),
    }.items():
        assert answer_in_words(probe, question, tuple(np.pad(np.rint(scaled), (0, PRINTED - 1 - x.size)))) == words


def test_the_first_seven_settle_a_recent_hifi_build():
    printouts = {target: [stock_printout(probe, target) for probe in PROBES[:7]] for target in candidates()}
    recent = [target for target in candidates() if target.core.stock == "hifi4" and target.release.version >= (1, 3)]
    assert {list(printouts.values()).count(printouts[target]) for target in recent} == {1}
