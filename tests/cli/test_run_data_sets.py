import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dspsim
from dspsim.api.data_sets import executors
from dspsim.api.data_sets.dask_cluster import lost_cluster
from dspsim.errors import invalid
from dspsim.formats.tensors.results import ResultStack
from support.bits import assert_same_bits
from support.command_line import command
from support.platforms import needs_posix
from support.sequences import ACCUMULATOR, LOOKUP, identity, saved

INDICES = np.arange(24).reshape(12, 2) * 7 // 3 % 4
PICKED = np.int16(10 + 10 * INDICES)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(Path("lookup.json"), LOOKUP)
    np.save("all.npy", INDICES)
    os.mkdir("set")
    for number, sample in enumerate(INDICES):
        np.save(f"set/s{number}.npy", sample)


@pytest.mark.parametrize(
    "given",
    ["all.npy", "all.npz", "set", "set --jobs 3", "all.bin --samples", "all.csv --samples", "deep.npy --samples"],
)
def test_results_are_stacked_in_order(given):
    np.savez_compressed("all.npz", INDICES), INDICES.tofile("all.bin"), np.savetxt("all.csv", INDICES)
    np.save("deep.npy", np.asfortranarray(INDICES.reshape(12, 1, 2)))
    outcome = command("run", "lookup.json", "-i", *given.split(), "-o", "y.npz")
    assert outcome.status == 0 and "12 of 12 sample(s) finished" in outcome.out
    assert_same_bits(np.load("y.npz")["output0"], PICKED)
    assert np.load("y.npz")["samples"].tolist() == [f"s{n}.npy" if "set" in given else n for n in range(12)]


def test_other_forms_of_results():
    for name in ("y.npy", "y.bin", "results"):
        assert command("run", "lookup.json", "-i", "all.npy", "-o", name).status == 0
    assert_same_bits(np.load("y.npy"), PICKED)
    assert Path("y.bin").read_bytes() == PICKED.tobytes()
    assert_same_bits([np.load(f"results/{number:02}.npz")["output0"] for number in range(12)], PICKED)


def test_a_plain_file_goes_with_every_sample():
    saved(Path("two.json"), identity("int64[2]", 5, "int8[3]"))
    np.save("fixed.npy", np.int8([1, 2, 3]))
    for stack in ("all.npy", "set"):
        assert command("run", "two.json", "-i", stack, "-i", "fixed.npy", "-o", "y.npz").status == 0
        assert [np.load("y.npz")[f"output{i}"].tolist() for i in range(3)] == [
            INDICES.tolist(),
            [5] * 12,
            [[1, 2, 3]] * 12,
        ]
    np.save("few.npy", np.zeros((5, 3), np.int8))
    assert "12 in all.npy, 5 in few.npy" in command("run", "two.json", "-i", "all.npy", "-i", "few.npy").err


@pytest.mark.parametrize("workers", [[], ["--jobs", 2]])
def test_bad_samples_cost_only_themselves(workers):
    Path("set/s3.npy").write_bytes(b"\x93NUMPY")
    np.save("set/s7.npy", [0, 9])
    Path("set/README.md").write_text("notes"), Path("set/.DS_Store").write_text("")
    outcome = command("run", "lookup.json", "-i", "set", "-o", "y.npz", "--json", *workers)
    assert outcome.status == 2 and "error: sample 3 (s3.npy)" in outcome.err and "README.md" in outcome.err
    assert (outcome.json["finished"], outcome.json["failed"], outcome.json["error"]["sample"]) == (10, 2, 3)
    assert_same_bits(np.load("y.npz")["output0"], np.delete(PICKED, [3, 7], axis=0))
    assert np.load("y.npz")["samples"][3] == "s4.npy"
    assert command("run", "lookup.json", "-i", "set", "-o", "y.npy", *workers).status == 2
    assert_same_bits(np.load("y.npy"), PICKED[:3])  # it could not show a gap


@pytest.mark.parametrize("bad", [0, 1])
def test_lost_workers_are_no_failed_sample(bad, monkeypatch):
    def until_lost(setup, samples, executor):
        yield setup()(next(iter(samples)))
        yield from [invalid("it is damaged")] * bad
        raise lost_cluster(1 + bad)

    monkeypatch.setattr(executors, "map_on_executor", until_lost)
    outcome = command("run", "lookup.json", "-i", "all.npy", "-j", 2)
    assert outcome.status == 2 and f"finished{', 1 failed' * bad}, then the run stopped" in outcome.out
    assert "error: the Dask cluster was lost" in outcome.err and ("it is damaged" in outcome.err) == bad
    report = command("run", "lookup.json", "-i", "all.npy", "-j", 2, "--json").json
    assert (report["finished"], report["failed"], report["error"]["sample"]) == (1, bad, 1)


def test_a_truncated_stack_gives_what_it_holds():
    os.truncate("all.npy", os.path.getsize("all.npy") - 40)
    assert "sample 9: all.npy is truncated" in command("run", "lookup.json", "-i", "all.npy", "-o", "y.npy").err
    assert_same_bits(np.load("y.npy"), PICKED[:9])


def test_frames_carry_the_state():
    saved(Path("sum.json"), ACCUMULATOR)
    for options, expected in [([], INDICES), (["--frames"], INDICES.cumsum(axis=0))]:
        assert command("run", "sum.json", "-i", "set", "-o", "y.npy", *options).status == 0
        assert_same_bits(np.load("y.npy"), np.int32(expected))
    Path("set/s2.npy").write_bytes(b"")
    assert command("run", "sum.json", "-i", "set", "--frames", "--json").json["finished"] == 2


def test_results_of_several_shapes_need_a_folder():
    saved(Path("any.json"), identity({"dtype": "int64", "shape": [4], "dynamism": "bounded"}))
    np.save("set/s2.npy", [1, 2, 3])
    assert "write to a folder" in command("run", "any.json", "-i", "set", "-o", "y.npz").err
    assert command("run", "any.json", "-i", "set", "-o", "out/").status == 0
    assert np.load("out/s2.npz")["output0"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-i none", "none holds no samples"),
        ("-i set -o set", "write to another"),
        ("-i set -o absent/y.npz", "cannot write"),
        ("-i set --trace t", "one sample"),
        ("-i set --frames --jobs 2", "cannot be spread"),
        ("-i set --jobs 0", "--jobs must be"),
        ("-i odd.bin --samples", "has 17 bytes, but int64[2] takes 16 for each sample"),
    ],
)
def test_refusals(options, words):
    os.mkdir("none"), Path("odd.bin").write_bytes(bytes(17))
    outcome = command("run", "lookup.json", *options.split())
    assert outcome.status == 2 and words in outcome.err


@pytest.mark.parametrize("command_name", ["run", "check", "diff --against hifi4"])
def test_a_tiny_file_that_claims_very_many_empty_samples(command_name):
    saved(Path("any.json"), identity({"dtype": "int64", "shape": [4], "dynamism": "bounded"}))
    np.save("empty.npy", np.empty((2**40, 0), np.int64))
    outcome = command(*command_name.split(), "any.json", "-i", "empty.npy")
    assert outcome.status == 2
    assert "empty.npy has 1,099,511,627,776 samples without elements; the limit is 100,000" in outcome.err


@pytest.mark.parametrize(("count", "other", "status"), [(5, "empty", 0), (12, "all", 0), (12, "empty", 2)])
def test_empty_samples_are_limited_only_if_no_stack_has_elements(monkeypatch, count, other, status):
    monkeypatch.setattr("dspsim.formats.tensors.samples.MAX_EMPTY_SAMPLES", 5)
    bounded = {"dtype": "int64", "shape": [4], "dynamism": "bounded"}
    saved(Path("two.json"), identity(bounded, bounded))
    np.save("empty.npy", np.empty((count, 0), np.int64))
    outcome = command("run", "two.json", "-i", "empty.npy", "-i", f"{other}.npy")
    assert outcome.status == status and ("the limit is 5" in outcome.err) == bool(status)


def test_expected_outputs_may_be_empty_for_any_number_of_samples(monkeypatch):
    monkeypatch.setattr("dspsim.formats.tensors.samples.MAX_EMPTY_SAMPLES", 5)
    saved(Path("none.json"), identity("int64[0]", "int64[2]") | {"outputs": ["x0"]})
    np.save("empty.npy", np.empty((12, 0), np.int64))
    outcome = command("verify", "none.json", "-i", "empty.npy", "-i", "all.npy", "--expected", "empty.npy")
    assert outcome.status == 0


def test_ctrl_c_in_the_middle_of_a_row(monkeypatch):
    add = ResultStack.add

    def interrupted(self, number, outputs):
        if number == 5:
            self._spools["output0"].write(b"\1")
            raise KeyboardInterrupt
        add(self, number, outputs)

    monkeypatch.setattr(ResultStack, "add", interrupted)
    assert command("run", "lookup.json", "-i", "all.npy", "-o", "y.npy").status == 130
    assert_same_bits(np.load("y.npy"), PICKED[:5])


@needs_posix("a pseudo-terminal")
def test_ctrl_c_at_a_terminal_keeps_the_finished_results():
    np.save("many.npy", np.tile(INDICES.astype(np.int8), (200_000, 1)))
    terminal, its_side = os.openpty()
    arguments = [sys.executable, "-m", "dspsim", "run", "lookup.json", "-i", "many.npy", "-o", "y.npy"]
    environment = os.environ | {"PYTHONPATH": str(Path(dspsim.__file__).parents[1]), "TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=its_side, env=environment) as process:
        os.close(its_side)
        shown = b""
        while not re.search(rb"[1-9]\d*/2400000", shown):  # the progress bar has moved
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    os.close(terminal)
    kept = np.load("y.npy")
    assert 0 < len(kept) < 2_400_000
    assert_same_bits(kept, np.resize(PICKED, kept.shape))
