"""A full disk, the null device and a closed pipe."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dspsim
from support import DATA
from support.command_line import command
from support.platforms import WINDOWS, needs_posix, room_for

MLP, BUNDLE = DATA / "device" / "mlp.pte", DATA / "device" / "mlp.bpte"
WRITERS = [
    ["run", MLP, "-o", "out.npz"],
    ["run", MLP, "-o", "out.npy"],
    ["run", MLP, "-o", "out.bin"],
    ["run", MLP, "--trace", "out.trace"],
    ["convert", MLP, "out.json"],
    ["convert", MLP, "out.pte"],
    ["convert", MLP, "out.h"],
    ["golden", BUNDLE, "-o", "out.h"],
    ["reduce", BUNDLE, "--instruction", 1, "-o", "out.json"],
    ["diff", MLP, "--against", "hifi4", "--html", "out.html"],
    ["onednn", "--matmul", "3x22:22x6", "-o", "out.npz"],
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # a full disk would leave half of it


def with_room_for(size, *arguments):
    with room_for(size):
        return command(*arguments)


@pytest.mark.parametrize("arguments", WRITERS, ids=lambda arguments: f"{arguments[0]}-{arguments[-1]}")
def test_a_full_disk_leaves_the_old_files(arguments):
    assert command(*arguments).status in (0, 1)
    largest = max(path.stat().st_size for path in Path().iterdir())
    old = {path: b"old" for path in Path().iterdir() if path.write_bytes(b"old")}
    for room in (0, largest // 2, largest - 1):
        status, _, err = with_room_for(room, *arguments)
        assert status == 2 and "cannot write out." in err and "File too large" in err
        assert {path: path.read_bytes() for path in Path().iterdir()} == old


@pytest.mark.parametrize("output", ["out.npz", "out.npy", "out.bin", "folder/"])
def test_a_full_disk_under_a_data_set_leaves_no_broken_file(output):
    np.save("x.npy", np.zeros((300, *dspsim.load(MLP).load_method().inputs[0].shape), np.float32))
    status, _, err = with_room_for(40, "run", MLP, "-i", "x.npy", "--samples", "-o", output)
    assert status == 2 and "cannot write" in err and "File too large" in err
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["x.npy"]


@pytest.mark.parametrize("arguments", [[], ["-i", "x.npy"], ["--trace", os.devnull]], ids=["one", "many", "trace"])
def test_an_archive_can_go_to_the_null_device(arguments):
    np.save("x.npy", np.zeros((3, *dspsim.load(MLP).load_method().inputs[0].shape), np.float32))
    if not WINDOWS:  # there, up to Windows 10, this name is the device already
        os.symlink(os.devnull, "nul.npz")
    assert command("run", MLP, "-o", "out.npz" if "--trace" in arguments else "nul.npz", *arguments).status == 0


def dspsim_command(*arguments, **streams):
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    environment = {**os.environ, "PYTHONPATH": paths, "PYTHONUNBUFFERED": ""}
    return subprocess.run([sys.executable, "-m", "dspsim", *arguments], env=environment, timeout=300, **streams)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("arguments", [["run", MLP], ["ops", "--json"], ["--help"]], ids=["short", "long", "help"])
def test_a_closed_pipe_ends_the_command_quietly(arguments, closed_pipe):
    done = dspsim_command(*arguments, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_standard_output_on_a_full_disk():
    with open("/dev/full", "wb") as full:
        done = dspsim_command("run", MLP, stdout=full)
    assert done.returncode == 2
    assert done.stderr.splitlines() == [b"dspsim: error: cannot write the output: No space left on device"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_both_streams_on_a_full_disk_are_not_taken_for_a_mismatch():
    with open("/dev/full", "wb") as full:
        assert dspsim_command("run", MLP, stdout=full, stderr=full).returncode == 2


@needs_posix("a child without descriptor 1")
def test_a_command_runs_without_standard_output():
    done = dspsim_command("run", MLP, "-o", "out.npy", stdout=None, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, b"") and np.load("out.npy").size == 12
