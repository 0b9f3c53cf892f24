import os
from pathlib import Path

import numpy as np
import pytest

from support.command_line import command
from support.sequences import ACCUMULATOR, document, op, saved

QUANTIZE = op(
    "cadence::quantize_per_tensor.out",
    "q",
    input="x",
    scale=1,
    zero_point=0,
    quant_min=-128,
    quant_max=127,
    dtype="int8",
)
VALUES = np.float32([[1, 2], [3, 4.25], [2.5, 0], [7, 8], [0.5, 1]])  # `reference` rounds the two ties up
ROUNDED = np.int8([[1, 2], [3, 4], [2, 0], [7, 8], [0, 1]])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(Path("q.json"), document([QUANTIZE], {"x": "float32[2]"}))
    np.save("x.npy", VALUES), np.save("y.npy", ROUNDED)


def save_folder(name, arrays):
    os.mkdir(name)
    for number, array in enumerate(arrays):
        np.save(f"{name}/s{number}.npy", array)


@pytest.mark.parametrize("workers", [[], ["--jobs", 2]])
def test_diff_names_the_samples_and_explains_the_first(workers):
    outcome = command("diff", "q.json", "-i", "x.npy", "--against", "reference", "--json", *workers)
    found = outcome.json
    assert (outcome.status, found["ok"], found["sample"], found["mismatching_samples"]) == (1, False, 2, [2, 4])
    assert [item["instruction"] for item in found["mismatches"]] == [0]
    assert found["by_instruction"] == [{"instruction": 0, "operator": QUANTIZE["op"], "source": None, "samples": 2}]


def test_diff_with_a_tolerance_and_as_text():
    arguments = ["diff", "q.json", "-i", "x.npy", "--against", "reference"]
    assert command(*arguments, "--lsb", 1).status == 0
    assert command(*arguments, "--html", "page.html").out.startswith(
        "5 of 5 sample(s) finished; 2 mismatch\nsample 2, sample 4"
    )
    assert "sample 2" in Path("page.html").read_text("utf-8")


def test_verify_takes_stacks_folders_and_what_run_wrote():
    save_folder("inputs", VALUES), save_folder("outputs", ROUNDED)
    assert command("run", "q.json", "-i", "inputs", "-o", "ran.npz").status == 0
    for inputs, expected in [("x.npy", "y.npy"), ("inputs", "outputs"), ("x.npy", "outputs"), ("inputs", "ran.npz")]:
        arguments = ["verify", "q.json", "-i", inputs, "--expected", expected, "--json"]
        assert (command(*arguments).status, command(*arguments).json["finished"]) == (0, 5)
        assert command(*arguments, "--target", "reference").json["mismatching_samples"] == [2, 4]


def test_a_bad_file_is_not_a_pass_and_hides_no_mismatch():
    save_folder("outputs", ROUNDED + np.int8([[0], [0], [0], [1], [0]]))
    Path("outputs/s1.npy").write_bytes(b"")
    outcome = command("verify", "q.json", "-i", "x.npy", "--expected", "outputs", "--json")
    assert (outcome.status, outcome.json["error"]["sample"], outcome.json["mismatching_samples"]) == (2, 1, [3])


def test_expected_outputs_must_pair_with_the_inputs():
    np.save("few.npy", ROUNDED[:3])
    assert (
        "5 samples, but expected outputs for 3"
        in command("verify", "q.json", "-i", "x.npy", "--expected", "few.npy").err
    )
    assert "--expected alone" in command("verify", "q.json", "-i", "x.npy", "--log", "few.npy").err
    save_folder("inputs", VALUES), save_folder("outputs", ROUNDED)
    os.remove("inputs/s1.npy"), os.remove("outputs/s3.npy")
    assert "'s2' would be paired with 's1'" in command("verify", "q.json", "-i", "inputs", "--expected", "outputs").err


def test_a_number_among_the_outputs_is_checked():
    saved(Path("n.json"), document([op("aten::_local_scalar_dense", "n", self="x")], {"x": "int8[1]"}, ["x", "n"]))
    np.save("x.npy", ROUNDED[:, :1]), np.savez("y.npz", ROUNDED[:, :1], np.array([1, 3, 2, 6, 0]))
    assert command("verify", "n.json", "-i", "x.npy", "--expected", "y.npz", "--json").json["mismatching_samples"] == [
        3
    ]


def test_verify_follows_the_state_through_frames():
    saved(Path("sum.json"), ACCUMULATOR)
    sums = ROUNDED.cumsum(axis=0, dtype=np.int32)
    sums[3, 1] += 1
    np.save("x.npy", ROUNDED), np.save("y.npy", sums)
    arguments = ["verify", "sum.json", "-i", "x.npy", "--expected", "y.npy", "--frames", "--json"]
    assert command(*arguments).json["mismatching_samples"] == [3]
    assert command(*arguments, "--atol", 1).status == 0


def test_diff_follows_the_state_through_frames():
    steps = [op("aten::add.out", "sum", self="sum", other="x"), QUANTIZE | {"input": "sum"}]
    saved(Path("sum.json"), document(steps, {"x": "float32[1]"}, state={"sum": "float32[1]"}))
    np.save("x.npy", np.full((11, 1), 0.25, np.float32))  # the sums 0.5 and 2.5 are ties that differ, and 1.5 is not
    arguments = ["diff", "sum.json", "-i", "x.npy", "--against", "reference", "--json"]
    assert command(*arguments).status == 0
    assert command(*arguments, "--frames").json["mismatching_samples"] == [1, 9]
