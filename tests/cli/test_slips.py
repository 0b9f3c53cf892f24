"""Slips that a newcomer makes, and the words that put them right."""

import json

import numpy as np
import pytest

import dspsim
from support.command_line import command

METHOD = {"inputs": {"x": "float32[2]"}, "instructions": [{"op": "aten::neg.out", "self": "x", "out": "y"}]}
TEXT = json.dumps({"version": 1, **METHOD})


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("float32", "float", "did you mean 'float32'"),
        ("float32", "double", "did you mean 'float64'"),
        ("float32", "int", "did you mean 'int32'"),
        ('"self": "x"', '"self": .5', "a digit on each side"),
        ('"self": "x"', '"self": 5.', "a digit on each side"),
    ],
)
def test_habits_from_c(right, wrong, words):
    with pytest.raises(dspsim.Error, match=words):
        dspsim.load(TEXT.replace(right, wrong).encode())


@pytest.mark.parametrize("option", ["method", "target", "threads", "errors"])
def test_an_array_in_the_place_of_an_option(option):
    with pytest.raises(dspsim.Error):
        list(dspsim.run_samples(dspsim.load(TEXT.encode()), np.ones((1, 2)), **{option: np.ones(2, int)}))


@pytest.mark.parametrize("line", ["run", "inspect", "check", "profile --runs 1", "diff --against hifi4"])
def test_a_methods_name_cannot_begin_a_line(tmp_path, line):
    (path := tmp_path / "s.json").write_text(json.dumps({"version": 1, "methods": {"a\nFORGED": METHOD}}))
    out = command(*line.split(), path).out
    assert "a\\nFORGED" in out and "\nFORGED" not in out


@pytest.mark.parametrize("line", ["profile", "golden -o g.h", "reduce --instruction 0 -o case.json"])
def test_a_folder_for_a_command_that_takes_one_sample(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.json").write_text(TEXT)
    outcome = command(*line.split(), "s.json", "-i", tmp_path)
    assert outcome.status == 2 and "only run, diff, verify and check take data sets" in outcome.err


@pytest.mark.parametrize("option", ["--hop=--", "--seed=--", "--target=--", "--trace-frame=--", "-o--", "-i=--"])
def test_two_dashes_as_an_options_value(tmp_path, option):
    (path := tmp_path / "s.json").write_text(TEXT)
    outcome = command("run", path, option)
    assert outcome.status == 2 and f"{option}: two dashes are not a value" in outcome.err


def test_a_file_name_after_two_dashes_is_no_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-o--").write_text(TEXT)
    assert command("inspect", "--", "-o--").status == 0
