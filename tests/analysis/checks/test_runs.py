import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dspsim
from support.checking import add, found, quantize
from support.command_line import command
from support.sequences import document, saved
from support.small_programs import floats, program_of

QUANTIZER = program_of(quantize("x", "y"), inputs={"x": floats(4)})
SAMPLES = np.float32([[1, 2, 3, 4], [1, 2, 300, np.nan], [-np.inf, 2, 3, 4], [500, 600, 3, 4]])


@pytest.mark.parametrize(("shape", "past"), [((1, 16, 8), True), ((1, 8, 16), False), ((1, 4, 2), False)])
def test_a_dimension_past_its_bound(shape, past):
    program = program_of(add("x", "x", "y"), inputs={"x": floats(1, 8, 16, dynamism="bounded")})
    assert found(program, [np.ones(shape)]) == ([(None, "warning", "dimension-past-bound")] if past else [])


def test_a_result_past_its_bound():
    transpose = {"op": "aten::permute_copy.out", "self": "x", "dims": [1, 0], "out": "y"}
    program = program_of(transpose, inputs={"x": floats(2, 4)}, values={"y": floats(2, 4, dynamism="bounded")})
    assert found(program, [np.ones((2, 4))]) == [(0, "warning", "dimension-past-bound")]


def test_nan_and_infinity_that_are_made_on_the_way_to_a_quantizer():
    program = program_of({"op": "aten::log.out", "self": "x", "out": "l"}, quantize("l", "y"), inputs={"x": floats(3)})
    (item,) = [item for item in dspsim.check(program, [[1.0, 0.0, -1.0]]).findings if item.rule == "non-finite"]
    assert (item.instruction, item.details) == (1, {"nans": 1, "infinities": 1, "elements": 3})
    assert found(program, [[1.0, 2.0, 3.0]]) == []


def test_an_infinite_constant_needs_no_inputs():
    full = {"op": "aten::full.out", "size": [2], "fill_value": "-inf", "out": "mask"}
    assert found(program_of(full, quantize("mask", "y"), inputs={})) == [(1, "warning", "non-finite")]


def test_samples_are_summed_alike_on_an_executor():
    report = dspsim.check(QUANTIZER, samples=iter(SAMPLES[[0, 2, 2, 3]]))
    assert [(item.clamped, item.elements) for item in report.saturation] == [(4, 16)]
    (item,) = [item for item in report.findings if item.rule == "non-finite"]
    assert (item.details["sample"], item.details["samples"]) == (1, 2)
    with ThreadPoolExecutor(2) as pool:
        assert dspsim.check(QUANTIZER, samples=SAMPLES[[0, 2, 2, 3]], executor=pool).to_dict() == report.to_dict()


@pytest.mark.parametrize(("frames", "clamped"), [(False, 0), (True, 2)])
def test_frames_keep_the_state(frames, clamped):
    instructions = add("s", "x", "sum"), {"op": "aten::copy_", "self": "s", "src": "sum"}, quantize("sum", "y")
    program = program_of(*instructions, inputs={"x": floats(1)}, state={"s": floats(1, data=0)})
    (total,) = dspsim.check(program, samples=[[[50.0]]] * 4, frames=frames).saturation
    assert (total.clamped, total.elements) == (clamped, 4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"samples": []}, "no samples"),
        ({"samples": [SAMPLES[0], SAMPLES]}, "sample 1: "),
        ({"samples": 3}, "iterable"),
        ({"samples": SAMPLES, "inputs": [SAMPLES[0]]}, "either"),
        ({"frames": True}, "need samples"),
    ],
)
def test_unusable_samples(options, words):
    with pytest.raises(dspsim.Error, match=words):
        dspsim.check(QUANTIZER, **options)


def test_a_data_set_on_the_command_line(tmp_path):
    model, folder = tmp_path / "p.json", tmp_path / "samples"
    model.write_text(json.dumps({"version": 1, "inputs": {"x": floats(4)}, "instructions": [quantize("x", "y")]}))
    folder.mkdir()
    for number, sample in enumerate(SAMPLES):
        np.save(folder / f"{number}.npy", sample)
    np.save(tmp_path / "stack.npy", SAMPLES)
    plain = command("check", model, "-i", folder, "--json")
    assert (plain.status, plain.json["finished"]) == (0, 4)
    assert [item["rule"] for item in plain.json["findings"]] == ["non-finite", "saturation"]
    assert command("check", model, "-i", tmp_path / "stack.npy", "--jobs", 2, "--json").json == plain.json
    assert command("check", model, "-i", folder, "--frames", "--strict").status == 1
    np.save(folder / "4.npy", np.float32([1, 2, 3]))
    damaged = command("check", model, "-i", folder)
    assert damaged.status == 2 and damaged.out.startswith("INCOMPLETE: 4 of 5") and "4.npy" in damaged.err


def test_carried_frames_of_a_method_that_cannot_run_are_still_looked_at(tmp_path):
    unknown = {"op": "acme::step.out", "args": ["x", "h", "next", "next"]}
    inputs = {"x": "float32[4]", "h": "float32[2]"}
    program = saved(tmp_path / "p.json", document([unknown], inputs, ["next"], values={"next": "float32[2]"}))
    np.save(tmp_path / "x.npy", np.ones((3, 4), np.float32))
    outcome = command("check", program, "-i", tmp_path / "x.npy", "--frames", "--carry", "0=1")
    assert outcome.status == 1 and "not run on the inputs, since an operator is unknown" in outcome.out
