"""The fuzzer reaches all that it claims to: a new operator or target fails here until it has cases."""

import random
from itertools import product
from unittest import mock

import numpy as np
import pytest

import dspsim
from dspsim.kernels.gemm import driver, products
from dspsim.kernels.isa import SUPPORTED
from dspsim.ops.table import BUILT_IN
from dspsim.targets.target import BUILD_TRAITS, CORES, target_named

pytest.importorskip("resource", reason="needs POSIX: fork and limits on resources")

from fuzz import evidence, kinds, layers, programs, seeds, values
from fuzz.outcomes import LIMITS, attempt, is_refusal
from fuzz.parsers import PARSERS
from fuzz.targets import any_target

_TRIES = 150


def _has_values(result):
    return not is_refusal(result) and any(np.size(item) for item in (result if isinstance(result, list) else [result]))


def _call_runs(rng, name):
    _, _, arguments, target = kinds.operator_case(rng, {name: seeds.valid_calls()[name]}).args
    return _has_values(attempt(dspsim.call, name, target=target, **arguments))


def _program_runs(rng, name):
    """For an operator on complex tensors, which only a program can hold."""
    found = [seed for seed in seeds.single_calls() if getattr(seed.content.instructions[-1], "operator", "") == name]
    if not found:
        return False
    method, home = rng.choice(found)
    method = programs.mutated(rng, method)
    loaded = attempt(lambda: dspsim.load(seeds.pte_of(method)).load_method(target=home))
    steps = loaded if is_refusal(loaded) else attempt(loaded.trace, values.inputs_for(rng, method))
    return not is_refusal(steps) and any(step.operator == name and _has_values(step.outputs) for step in steps)


def _is_reached(name):
    return any(runs(random.Random(number), name) for runs in (_call_runs, _program_runs) for number in range(_TRIES))


def test_each_operator_computes_on_mutated_arguments(monkeypatch):
    """An operator that refuses them all has only its checks fuzzed. Give it a recording or a case."""
    for name, value in LIMITS.items():
        monkeypatch.setenv(name, value)
    unreached = [name for name in BUILT_IN if not _is_reached(name)]
    assert not unreached, " ".join(unreached)


@pytest.mark.skipif("avx2" not in SUPPORTED, reason="only the AVX2 path takes both methods")
def test_the_layers_are_large_enough_for_winograd_and_for_chains(monkeypatch):
    monkeypatch.setenv("DSPSIM_ISA", "avx2")
    with (
        mock.patch.object(products, "winograd_steps", wraps=products.winograd_steps) as winograd,
        mock.patch.object(driver, "chained", wraps=driver.chained) as chained,
    ):
        for number in range(200):
            _, name, arguments, target = layers.layer_case(random.Random(number), layers.makers()).args
            attempt(dspsim.call, name, target=target, **arguments)
    assert winograd.call_count > 2 and chained.call_count > 2


def test_each_release_of_each_core_is_drawn_with_each_trait():
    rng = random.Random(0)
    drawn = [target_named(any_target(rng)) for _ in range(20_000)]
    found = {(target.core.name, target.release.version, trait) for target in drawn for trait in target.build_traits}
    assert found == {(name, *rest) for name, core in CORES.items() for rest in product(core.versions, BUILD_TRAITS)}


def test_the_seeds_have_each_version_of_logs_and_traces():
    logs = b"".join(seed.content for seed in evidence.logs())
    forms = [b"golden v1", b"golden v2", b"dspsim bounded", b"First 20", b"First zu", b"Output[0][0]: (", b"OutputX 0"]
    assert [form for form in forms if form not in logs] == []
    indices = b"".join(seed.content["trace.json"] for seed in evidence.traces())
    assert b'"version": 1' in indices and b'"version": 2' in indices


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_for_guided_fuzzing_accepts_its_samples(name, tmp_path, monkeypatch):
    samples = PARSERS[name].samples()[:40]
    monkeypatch.chdir(tmp_path)
    assert sum(not is_refusal(attempt(PARSERS[name].parse, data)) for data in samples) > len(samples) / 2
