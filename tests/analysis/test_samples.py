"""A data set and its single samples get the same verdict."""

from collections import Counter

import numpy as np
import pytest

import dspsim
from dspsim.analysis import samples as sample_judges
from dspsim.analysis.comparison.differences import EXACT
from dspsim.analysis.replay.judge import Judge
from support import MODELS
from support.command_line import command
from support.sequences import ACCUMULATOR, document, op, saved

GENERATOR = np.random.default_rng(0)
SAMPLES = GENERATOR.integers(-128, 128, (4, 2, 8), np.int8)


def product(operator):
    """On two rows, HiFi's `fully_connected` has a known defect, and its `linear` another rounding."""
    zeros = {"src_zero_point": 3, "weight_zero_point": 0, "out_zero_point": -5}
    call = op(operator, "y", src="x", weight="w", bias="b", **zeros, out_multiplier=2**30, out_shift=-1, offset=None)
    weights = np.random.default_rng(1).integers(-2, 3, (16, 8)).tolist()
    constants = {"w": {"dtype": "int8", "data": weights}, "b": {"dtype": "int32", "data": [0] * 16}}
    return document([call], {"x": "int8[2, 8]"}, constants=constants)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("target", ["generic", "hifi4"])
@pytest.mark.parametrize("name", ["quantized_linear", "quantized_fully_connected"])
@pytest.mark.parametrize("damaged", [None, 2])
def test_verify(folder, name, target, damaged):
    model = saved(folder / "p.json", product(f"cadence::{name}.per_tensor_out"))
    np.save("x.npy", SAMPLES)
    assert command("run", model, "-i", "x.npy", "-o", "y.npy").status == 0
    expected = np.load("y.npy")
    if damaged is not None:
        expected[damaged, 0, 0] ^= 16

    def verify(inputs, outputs):
        np.save("x.npy", inputs)
        np.save("y.npy", outputs)
        return command("verify", model, "-i", "x.npy", "--expected", "y.npy", "--target", target, "--json")

    singles, together = list(map(verify, SAMPLES, expected)), verify(SAMPLES, expected)
    failing = [number for number, single in enumerate(singles) if single.status]
    assert bool(failing) == (target == "hifi4" or damaged is not None)
    assert together.json["mismatching_samples"] == failing
    assert together.status == max(single.status for single in singles) < 2
    for key in ("mismatches", "steps", "outputs", "matching_targets"):
        assert together.json[key] == singles[together.json["sample"]].json[key]


@pytest.mark.parametrize("against", ["generic", "hifi4"])
def test_diff(folder, against):
    model = saved(folder / "p.json", product("cadence::quantized_linear.per_tensor_out"))

    def diff(inputs):
        np.save("x.npy", inputs)
        return command("diff", model, "-i", "x.npy", "--against", against, "--json")

    samples = np.concatenate([np.full((2, 2, 8), 3, np.int8), SAMPLES])  # the first two give sums of 0
    singles, together = list(map(diff, samples)), diff(samples)
    failing = [number for number, single in enumerate(singles) if single.status]
    assert together.json["mismatching_samples"] == failing == ([2, 3, 4, 5] if against == "hifi4" else [])
    assert together.json["mismatches"] == singles[together.json["sample"]].json["mismatches"]


def test_a_frame_is_judged_in_the_state_that_the_earlier_ones_left(folder):
    frames = GENERATOR.integers(0, 99, (5, 2), np.int32)
    totals = frames.cumsum(0, np.int32)
    wrong = totals.copy()
    wrong[3, 1] += 7
    np.save("x.npy", frames)
    np.save("y.npy", wrong)
    model = saved(folder / "p.json", ACCUMULATOR)
    found = command("verify", model, "-i", "x.npy", "--expected", "y.npy", "--frames", "--json").json
    assert found["mismatching_samples"] == [3]
    assert found["mismatches"][0]["first"] == [{"position": [1], "simulated": totals[3, 1], "observed": wrong[3, 1]}]


def test_a_known_defect_is_no_mismatch_and_can_be_allowed(folder):
    model, rule = (
        saved(folder / "p.json", product("cadence::quantized_fully_connected.per_tensor_out")),
        "hifi-fully-connected-rows",
    )
    np.save("x.npy", SAMPLES)
    np.save("first.npy", SAMPLES[0])
    given = [model, "-i", "x.npy", "--samples"]
    assert command("run", *given, "-o", "y.npy").status == 0
    words = ["verify", *given, "--expected", "y.npy", "--target", "hifi4"]
    refused = command(*words)
    assert refused.status == 1 and refused.out.splitlines()[0].endswith(f"; 4 meet a known defect [{rule}]")
    for allowed in (command(*words, "--allow", rule), command("diff", *given, "--against", "hifi4", "--allow", rule)):
        assert allowed.status == 0 and allowed.out.splitlines()[0].endswith(f"0 mismatch; allowed: {rule}")
    assert command("run", model, "-i", "first.npy", "--target", "hifi4", "--allow", rule, "--trace", "t").status == 0
    assert f"made with --allow {rule}" in command("verify", model, "--trace", "t").out.splitlines()[0]


WAKEWORD = MODELS / "wakeword_tcn.pte"


def wakeword_samples(count):
    sample = np.load(MODELS / "wakeword_tcn.input.npy")
    spread = np.linspace(0, 2, count).reshape(-1, *[1] * sample.ndim)
    return (np.random.default_rng(2).normal(0, sample.std(), (count, *sample.shape)) * spread).astype(sample.dtype)


def assert_totals(found, singles):
    sites = Counter(at for single in singles for at in {item.instruction for item in single.mismatches})
    assert found["mismatching_samples"] == [number for number, single in enumerate(singles) if not single.ok]
    assert {row["instruction"]: row["samples"] for row in found["by_instruction"]} == sites


@pytest.mark.parametrize("lsb", [0, 1, 2])
def test_diff_counts_what_each_verdict_would(lsb):
    samples = wakeword_samples(12)
    np.save("x.npy", samples)
    singles = [dspsim.diff(WAKEWORD, [sample], against="hifi4", lsb=lsb) for sample in samples]
    found = command("diff", WAKEWORD, "-i", "x.npy", "--against", "hifi4", "--lsb", lsb, "--json").json
    assert_totals(found, singles)
    assert lsb or found["mismatching"] > 1


@pytest.mark.parametrize("lsb", [0, 2])
def test_verify_counts_in_steps_of_the_outputs_scale_and_replays_few_samples(folder, lsb, monkeypatch):
    grid = {"scale": 0.25, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    call = op("cadence::dequantize_per_tensor.out", "y", input="x", **grid)
    model = saved(folder / "p.json", document([call], {"x": "int8[2, 8]"}))
    samples = np.random.default_rng(3).integers(-128, 128, (30, 2, 8), np.int8)
    outputs = samples / np.float32(4)
    outputs[:, 1, 2] += np.arange(30) % 5 / 4
    np.save("x.npy", samples)
    np.save("y.npy", outputs)
    judged, start = [], Judge.__init__
    monkeypatch.setattr(Judge, "__init__", lambda *args: judged.append(1) or start(*args))
    found = command("verify", model, "-i", "x.npy", "--expected", "y.npy", "--lsb", lsb, "--json").json
    failing = [number for number in range(30) if number % 5 > lsb]
    assert (found["mismatching_samples"], found["sample"]) == (failing, failing[0])
    assert f"A cause was sought only here, not in the other {len(failing) - 1} that fail." in found["notes"]
    assert len(judged) <= 4


def test_the_earliest_failing_sample_is_explained_in_whatever_order_a_worker_meets_them(folder):
    program = dspsim.load(saved(folder / "p.json", product("cadence::quantized_linear.per_tensor_out")))
    judge = sample_judges.diff_samples(sample_judges.SampleOptions(program, None, "generic", EXACT, False), "hifi4")
    outcomes = [judge((number, [SAMPLES[number]])) for number in (2, 3, 0, 1)]
    assert not any(outcome.ok for outcome in outcomes)
    assert [outcome.verdict is not None for outcome in outcomes] == [True, False, True, False]
