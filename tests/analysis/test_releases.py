"""`verify` tries the releases that matter, `check` warns of them, and every report names its own."""

import json

import numpy as np
import pytest

import dspsim
from dspsim.analysis.releases import rivals_for_method
from dspsim.analysis.subject import Subject
from support import DATA, MODELS
from support.command_line import command
from support.recordings import recordings
from support.target_calls import Example

LATER = DATA / "recorded" / "generic-1.6"


def rivals(program, target="generic"):
    subject = Subject.of(program, None)
    return [rival.name for rival in rivals_for_method(subject, subject.executable.target(target))]


def floor_divide(dtype=np.float32):
    return Example("aten::floor_divide.out", {"self": np.zeros(9, dtype), "other": np.ones(9, dtype)}, None).program()[
        0
    ]


def test_only_releases_that_compute_something_else_are_tried():
    cores = ["hifi4", "hifi4-single", "vision", "fusion-g3", "onednn"]
    usual = ["reference", *cores]
    assert rivals(MODELS / "kws_dscnn.pte") == rivals(floor_divide(np.int32)) == usual
    assert rivals(floor_divide()) == [*usual, *(f"{core}@1.6" for core in ("generic", *cores))]
    assert "generic@1.5" in rivals(floor_divide(), "generic@1.6")


@pytest.mark.parametrize(("stem", "number"), [("layer_norm_changed", 0), ("aten_changed", 5)])
def test_verify_finds_the_release_of_a_recording(stem, number):
    recording = [each for each in recordings(LATER) if each.path.stem == stem][number]
    inputs, expected, name = recording.arrays(0, "input"), recording.arrays(0, "output"), recording.case["method"]
    verdict = dspsim.verify(recording.program, inputs, expected=expected, method=name)
    assert (verdict.ok, verdict.release, verdict.matching_targets[0]) == (False, "1.4", "generic@1.6")
    assert dspsim.verify(recording.program, inputs, expected=expected, method=name, target="generic@1.6").ok


def test_a_mismatching_instruction_is_explained_by_its_release():
    zeros = np.zeros(9, np.float32)
    program, inputs = Example("aten::floor_divide.out", {"self": zeros, "other": zeros}, None).program()
    trace = program.load_method(target="generic@1.6").trace(inputs)
    assert "generic@1.6" in dspsim.verify(program, inputs, trace=trace).mismatches[0].explanation.text


@pytest.mark.parametrize(
    ("program", "target", "warns"),
    [
        (floor_divide(), "generic", True),
        (floor_divide(), "generic@1.4", False),
        (floor_divide(np.int32), "generic", False),
        (MODELS / "kws_dscnn.pte", "generic", False),
        (LATER / "keyword_pc8_default.pte", "generic", False),
    ],
)
def test_check_warns_where_an_unrevealed_release_matters(program, target, warns):
    found = [item for item in dspsim.check(program, target=target).findings if item.rule == "release-dependent"]
    assert [(item.instruction, item.severity) for item in found] == ([(0, "warning")] if warns else [])
    assert all("--target generic@1.6" in item.message for item in found)


@pytest.mark.parametrize(
    "words",
    [
        ["run"],
        ["inspect"],
        ["check"],
        ["profile", "--runs", "1"],
        ["diff", "--against", "onednn"],
        ["golden", "-o", "golden.h"],
        ["reduce", "--instruction", "1", "-o", "case.json"],
    ],
    ids=lambda words: words[0],
)
def test_every_report_names_its_release(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, release in ((MODELS / "kws_dscnn.pte", "1.4"), (LATER / "mlp_pc4_default_w4.pte", "1.6")):
        assert f"ExecuTorch {release}" in command(words[0], path, *words[1:]).out
        assert json.loads(command(words[0], path, *words[1:], "--json").out)["release"] == release
