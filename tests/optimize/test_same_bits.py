"""The optimiser and the threads never change a bit."""

import os
from unittest.mock import patch

import numpy as np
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
from support.stateful_sequences import StatefulSequence

EXAMPLES = int(os.environ.get("DSPSIM_TEST_EXAMPLES", 120))


def loaded(spec, optimize, target="generic"):
    with patch.dict(os.environ, DSPSIM_OPTIMIZE=str(int(optimize))):
        return dspsim.Program(spec).load_method(target=target, threads=2 if optimize else 1)


def outputs_of(method, inputs):
    """Of one call for each input, in one list."""
    return [output for x in inputs for output in method.execute([x])]


def assert_all_same(found, expected):
    for pair in zip(found, expected, strict=True):
        assert_same_bits(*pair)


def with_overwriting_plan(rng, spec, inputs):
    """The program with tensors moved onto others until its outputs change, and its unoptimised outputs.

    A move that makes an instruction overlap its own operands is refused by the runtime, and so is taken back.
    """
    [method] = spec.methods
    method = method._replace(arena_sizes=tuple(2 * size + 64 for size in method.arena_sizes))
    planned = [index for index, value in enumerate(method.values) if isinstance(value, TensorSpec) and value.placement]
    intact = outputs_of(loaded(spec, False), inputs)
    for _ in range(40):
        values, (moved, onto) = list(method.values), rng.choice(planned, 2, replace=False)
        offset = values[onto].placement.offset + 4 * int(rng.integers(3))
        values[moved] = values[moved]._replace(placement=values[moved].placement._replace(offset=offset))
        candidate = spec._replace(methods=[method._replace(values=values)])
        try:
            outputs = outputs_of(loaded(candidate, False), inputs)
        except dspsim.Error as error:
            assert error.code == dspsim.ErrorCode.InvalidProgram
            continue
        [method] = candidate.methods
        if any(a.tobytes() != b.tobytes() for a, b in zip(outputs, intact, strict=True)):
            return candidate, outputs
    return None


def chain_and_inputs(rng, length=10, target="generic"):
    document, x = random_sequence(rng, length, target)
    return build_program(document), [x * factor for factor in (1, -2, 0.5)]


def stateful_and_inputs(rng):
    sequence = StatefulSequence(rng, 6)
    return build_program(sequence.document()), [sequence.random_input() for _ in range(6)]


@settings(max_examples=EXAMPLES)
@given(generators, st.sampled_from(list(TARGETS)))
def test_random_sequences(rng, target):
    spec, inputs = chain_and_inputs(rng, 16, target)
    assert_all_same(outputs_of(loaded(spec, True, target), inputs), outputs_of(loaded(spec, False, target), inputs))


@settings(max_examples=EXAMPLES // 2)
@given(generators)
def test_random_sequences_with_state_and_changing_shapes(rng):
    sequence = StatefulSequence(rng, 6)
    spec = build_program(sequence.document())
    methods = [loaded(spec, optimize) for optimize in (False, True)]
    for action in rng.choice(["execute", "trace", "reset"], 10, p=[0.8, 0.15, 0.05]):
        if action == "reset":
            for resettable in (sequence, *methods):
                resettable.reset()
            continue
        x = sequence.random_input()
        expected = sequence.expected(x)
        for method in methods:
            if action == "trace":  # the last instruction makes the first output
                assert_same_bits(method.trace([x])[-1].outputs[0], expected[0])
            else:
                assert_all_same(method.execute([x]), expected)


@pytest.mark.parametrize("generate", [chain_and_inputs, stateful_and_inputs])
def test_memory_plans_in_which_results_overwrite_each_other(generate):
    count, compared = EXAMPLES // 6, 0
    for seed in range(count):
        rng = np.random.default_rng(seed)
        spec, inputs = generate(rng)
        if broken := with_overwriting_plan(rng, spec, inputs):
            assert_all_same(outputs_of(loaded(broken[0], True), inputs), broken[1])
            compared += 1
    assert compared >= count // 2


@pytest.mark.parametrize("optimize", ["0", "1"])
@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("recording", recordings(MODELS), ids=str)
def test_networks_on_every_path(isa, recording, threads, optimize, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", optimize)
    recording.check(threads=threads)
