"""Whole programs on the targets that have no recordings of their own."""

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from support import MODELS
from support import target_models as model
from support.bits import assert_same_bits
from support.recordings import recordings
from support.small_programs import linear_chain

NETWORKS = recordings(MODELS)


@pytest.mark.parametrize("target", ["hifi4", "onednn"])
@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_the_optimiser_changes_no_bit(network, target, monkeypatch):
    inputs = network.arrays(network.case["runs"] - 1, "input")
    optimised = network.program.load_method(target=target).execute(inputs)
    monkeypatch.setenv("DSPSIM_OPTIMIZE", "0")
    for found, expected in zip(optimised, network.program.load_method(target=target).execute(inputs), strict=True):
        assert_same_bits(found, expected)


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_a_default_export_meets_no_defect_or_oddity(network):
    findings = dspsim.check(network.program, target="hifi4").findings
    expected = {"hifi-per-channel-unknown"} if network.path.stem == "person_detector_per_channel" else set()
    assert {item.rule for item in findings if item.severity == "error" or item.rule.startswith("hifi-")} == expected


@pytest.mark.parametrize(("target", "rounding"), [("hifi4", "double"), ("hifi4-single", "single")])
def test_a_chain_of_layers_equals_the_model(target, rounding, isa):
    program, (values,) = linear_chain(4, rows=24)
    weights, bias = (
        v.logical(v.data) for v in executable_of(program).method(None).values if getattr(v, "data", None) is not None
    )
    expected = values
    for _ in range(4):
        sums = model.product_sums(expected, 3, weights, 0) + bias.astype(object)
        expected = model.each(lambda acc: model.requantized(acc, 2**30, -7, rounding) - 5, sums, np.int8)
    assert_same_bits(program.load_method(target=target, threads=2).execute([values])[0], expected)
    assert not np.array_equal(program.load_method().execute([values])[0], expected)
