"""Verdicts that involve the HiFi targets: their rounding, their odd results and their defects."""

import numpy as np
import pytest

import dspsim
from dspsim.testing import assert_bit_exact
from support import MODELS
from support.etdumps import write_etdump
from support.faulty_device import run_device
from support.small_programs import linear_chain, program_of

IMAGE = [np.random.default_rng(0).integers(-128, 128, (1, 4, 6, 6), np.int8)]


def network(name):
    return dspsim.load(MODELS / f"{name}.pte"), [np.load(MODELS / f"{name}.input.npy")]


def convolutions(*groups, weight_zero_point=0):
    """One after another. A HiFi build writes nothing for 2 groups."""
    generator, constants, calls = np.random.default_rng(1), {"b": np.zeros(4, np.int32)}, []
    for index, count in enumerate(groups):
        constants[f"w{index}"] = generator.integers(-128, 128, (4, 4 // count, 3, 3), np.int8)
        window = {"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "groups": count}
        zeros = {"input_zero_point": 1, "weight_zero_point": weight_zero_point, "out_zero_point": 0}
        scales = {"bias_scale": 0.0013, "out_scale": 1.0, "out_multiplier": 0, "out_shift": 0}
        operands = {"input": f"x{index}", "weight": f"w{index}", "bias": "b", "out": f"x{index + 1}"}
        calls.append({"op": "cadence::quantized_conv2d_nchw.per_tensor_out", **operands, **window, **zeros, **scales})
    return program_of(*calls, inputs={"x0": "int8[1, 4, 6, 6]"}, constants=constants)


@pytest.mark.parametrize("name", ["transformer_encoder", "wakeword_tcn"])
def test_a_hifi4_trace_is_explained_as_the_other_rounding(name):
    program, inputs = network(name)
    trace = program.load_method(target="hifi4").trace(inputs)
    verdict = dspsim.verify(program, inputs, trace=trace)
    assert str(verdict).startswith("MISMATCH, but hifi4 agrees with the trace in every bit")
    for item in verdict.mismatches:
        assert item.explanation[:2] == ("rounding", True) and item.explanation.targets[0] == "hifi4"
        assert item.difference.steps == 1
    assert dspsim.verify(program, inputs, trace=trace, lsb=1).matching_targets == ["hifi4"]
    own = dspsim.verify(program, inputs, trace=trace, target="hifi4")
    assert own and "Modelled from published sources, and never checked on a device" in str(own)


def test_the_best_target_is_suggested_when_none_matches_in_full():
    program, inputs = linear_chain(5, rows=64, out_multiplier=1_234_567_891)
    dump = write_etdump([run_device(program, inputs, {4: lambda site: site.right ^ 3}, "hifi4")[:2]])
    verdict = dspsim.verify(program, inputs, **dump)
    assert not verdict.matching_targets and (verdict.closest_build.target, len(verdict.closest_build.explained)) == (
        "hifi4",
        4,
    )
    assert [item.instruction for item in dspsim.verify(program, inputs, **dump, target="hifi4").mismatches] == [4]


@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        ("rounding", lambda site: site.narrowed(np.trunc(site.scaled()))),
        ("multiplier-sign", lambda site: site.narrowed(-site.right.astype(int) + site.arguments["out_zero_point"])),
    ],
)
def test_hypotheses_work_on_integer_rounding_too(cause, fault):
    program, inputs = linear_chain(1, out_multiplier=1_234_567_891, out_shift=-9)
    verdict = dspsim.verify(program, inputs, trace=run_device(program, inputs, {0: fault}, "hifi4")[0], target="hifi4")
    assert verdict.mismatches[0].explanation[:2] == (cause, True)


def test_an_odd_result_of_a_target_is_not_called_rounding():
    (mismatch,) = dspsim.diff(convolutions(1, weight_zero_point=9), IMAGE, against="hifi4").mismatches
    assert (mismatch.explanation.cause, mismatch.label) == ("target", "modelled")
    assert "zero point" in mismatch.explanation.text


@pytest.mark.parametrize("target", ["generic", "hifi4"])
def test_an_unwritten_output_is_tied_to_the_known_defect(target):
    program = convolutions(4, 2, 4)
    trace = run_device(program, IMAGE, {1: lambda site: site.stale})[0]
    (mismatch,) = dspsim.verify(program, IMAGE, trace=trace, target=target).mismatches
    assert (mismatch.instruction, mismatch.explanation.cause) == (1, "unwritten")
    assert "known defect: on hifi4" in mismatch.explanation.text and "opt_level 3" in mismatch.explanation.text


@pytest.mark.parametrize(
    ("fault", "is_explained"),
    [
        (lambda site: np.where(np.arange(4).reshape(4, 1, 1) == 1, np.int8(-1), site.right), True),
        (lambda site: np.random.default_rng(5).integers(-128, 128, site.right.shape, np.int8), False),
    ],
)
def test_another_targets_defect_is_named_only_where_no_cause_is_known(fault, is_explained):
    program = convolutions(4, 2, 4)
    (mismatch,) = dspsim.verify(program, IMAGE, trace=run_device(program, IMAGE, {1: fault})[0]).mismatches
    assert mismatch.explanation.explained == is_explained
    assert ("known defect" in mismatch.explanation.text) != is_explained


@pytest.mark.parametrize("kind", ["trace", "expected"])
def test_a_known_defect_fails_even_where_the_generic_kernel_agrees(kind):
    program = convolutions(2)
    method = program.load_method()
    evidence = {kind: method.trace(IMAGE) if kind == "trace" else method.execute(IMAGE)}
    verdict = dspsim.verify(program, IMAGE, **evidence, target="hifi4")
    assert not verdict and not verdict.mismatches and not verdict.to_dict()["ok"]
    assert str(verdict).startswith("FAILED: hifi4 has a known defect at instruction 0 [hifi-grouped-conv]")
    assert "the generic kernel stood in" in str(verdict) and verdict.steps[0].label == "modelled"
    assert verdict.to_dict()["steps"][0]["defect"]["rule"] == "hifi-grouped-conv"
    with pytest.raises(AssertionError, match="hifi-grouped-conv"):
        assert_bit_exact(program, IMAGE, **evidence, target="hifi4")


def test_an_allowed_defect_passes_on_the_generic_kernel_and_the_first_line_says_so(tmp_path):
    program, options = convolutions(2, 1), {"target": "hifi4", "allow": "hifi-grouped-conv"}
    trace = program.load_method(**options).trace(IMAGE)
    verdicts = [
        assert_bit_exact(program, IMAGE, trace=trace, **options),
        assert_bit_exact(convolutions(2), IMAGE, against="generic", **options),
        assert_bit_exact(convolutions(2), IMAGE, against="hifi4", allow=["hifi-grouped-conv"]),
    ]
    for verdict in verdicts:
        assert "the generic kernel stood in at instruction 0 [hifi-grouped-conv]" in str(verdict).splitlines()[0]
        assert verdict.to_dict()["allowed"] == ["hifi-grouped-conv"]
    assert not dspsim.verify(program, IMAGE, trace=trace, target="hifi4", allow="hifi-shift-range")
    assert "stood in for the known defect hifi-grouped-conv" in dspsim.golden(program, IMAGE, **options)
    with pytest.raises(dspsim.Error, match="--allow hifi-grouped-conv"):
        dspsim.reduce(program, IMAGE, path=tmp_path / "case.pte", instruction=1, target="hifi4")
    assert dspsim.reduce(program, IMAGE, path=tmp_path / "case.pte", instruction=1, **options)


def test_a_defect_gives_no_golden_data_and_no_diff():
    with pytest.raises(dspsim.Error, match=r"instruction 0 .* on hifi4"):
        dspsim.golden(convolutions(2), IMAGE, target="hifi4")
    with pytest.raises(dspsim.Error, match=r"instruction 0 .* on hifi4"):
        dspsim.diff(convolutions(2), IMAGE, against="hifi4")


@pytest.mark.parametrize("inputs", [None, IMAGE])
def test_check_reports_every_defect(inputs):
    program = convolutions(2, 1, 2)
    errors = dspsim.check(program, inputs, target="hifi4").errors
    assert [(item.instruction, item.rule) for item in errors] == [(0, "hifi-grouped-conv"), (2, "hifi-grouped-conv")]
    assert dspsim.check(program, inputs)


def test_an_operator_missing_from_the_stock_build_is_only_a_warning():
    operands = {"X": "x", "X_scale": 1.0, "X_zero_point": 0, "Y": "x", "Y_scale": 1.0, "Y_zero_point": 0}
    add = {"op": "cadence::quantized_add.per_tensor_out", **operands, "out_scale": 2.0, "out_zero_point": 0, "out": "y"}
    program = program_of(add, inputs={"x": "int8[4]"})
    report = dspsim.check(program, target="hifi4")
    assert report and [(item.severity, item.rule) for item in report.findings] == [("warning", "unregistered-operator")]
    assert dspsim.check(program).findings == []
