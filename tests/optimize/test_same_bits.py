"""The optimiser and the threads never change a bit."""

import os
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dspsim
from dspsim.program.records import TensorSpec
from dspsim.sequence.reading import build_program
from dspsim.targets.target import TARGETS
from support import MODELS
from support.bits import assert_same_bits
from support.kernels import generators
from support.random_sequences import random_sequence
from support.recordings import recordings

EXAMPLES = int(os.environ.get("DSPSIM_TEST_EXAMPLES", 120))


def outcome(spec, x, target, optimize, threads):
    """The outputs of three calls, or the error."""
    with patch.dict(os.environ, DSPSIM_OPTIMIZE=str(int(optimize))):
        try:
            method = dspsim.Program(spec).load_method(target=target, threads=threads)
            return [output for factor in (1, -2, 0.5) for output in method.execute([x * factor])]
        except dspsim.Error as error:
            return [error.code]


def check_both_ways(spec, x, target):
    """Returns whether the program ran."""
    plain = outcome(spec, x, target, False, 1)
    for found, expected in zip(outcome(spec, x, target, True, 2), plain, strict=True):
        assert_same_bits(found, expected)
    return not isinstance(plain[0], dspsim.ErrorCode)


@settings(max_examples=EXAMPLES)
@given(generators, st.sampled_from(list(TARGETS)))
def test_random_sequences(rng, target):
    document, x = random_sequence(rng, 16, target)
    assert check_both_ways(build_program(document), x, target)


@settings(max_examples=EXAMPLES // 2)
@given(generators)
def test_memory_plans_in_which_results_overwrite_each_other(rng):
    document, x = random_sequence(rng, 10)
    spec = build_program(document)
    method = spec.methods[0]
    values = list(method.values)
    planned = [index for index, value in enumerate(values) if isinstance(value, TensorSpec) and value.placement]
    for index in rng.choice(planned, 2):
        offset = values[rng.choice(planned)].placement.offset + 4 * int(rng.integers(3))
        values[index] = values[index]._replace(placement=values[index].placement._replace(offset=offset))
    method = method._replace(values=values, arena_sizes=tuple(2 * size + 64 for size in method.arena_sizes))
    check_both_ways(spec._replace(methods=[method]), x, "generic")


@pytest.mark.parametrize("optimize", ["0", "1"])
@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("recording", recordings(MODELS), ids=str)
def test_networks_on_every_path(isa, recording, threads, optimize, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", optimize)
    recording.check(threads=threads)
