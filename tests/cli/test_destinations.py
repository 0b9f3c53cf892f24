"""No command replaces a file that it reads, even one that the command line does not name."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import dspsim
from support import DATA, MODELS
from support.command_line import command
from support.platforms import needs_links, needs_windows


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("convert", MODELS / "kws_dscnn.pte", "kws.json")
    shutil.copy("kws.json", "edited.json")
    shutil.copy(MODELS / "kws_dscnn.npz", "x.npz")
    command("run", "kws.json", "-i", "x.npz", "--trace", "case.observed.npz")


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("convert edited.json kws.json", "kws.constants.npz"),
        ("reduce edited.json --instruction 1 -o kws.json", "kws.constants.npz"),
        ("run kws.json -o kws.constants.npz", "kws.constants.npz"),
        ("run kws.json -i x.npz:forward/0/input/0 -o x.npz", "x.npz"),
        ("golden kws.json -i x.npz:forward/0/input/0 -o x.npz", "x.npz"),
        ("reduce kws.json --trace case.observed.npz --instruction 1 -o case.pte", "case.observed.npz"),
    ],
)
def test_a_file_that_is_read_is_not_replaced(line, victim):
    before, outcome = contents(), command(*line.split())
    assert outcome.status == 2 and f"{victim} is one of the files to read" in outcome.err
    assert contents() == before


def test_a_later_command_may_replace_it():
    assert command("run", "kws.json", "-i", "x.npz").status == 0
    assert command("run", "kws.json", "-o", "x.npz").status == 0


def test_a_folders_name_does_not_become_a_file():
    outcome = command("run", "kws.json", "-o", "results/")
    assert outcome.status == 2 and "cannot write results/" in outcome.err and not Path("results").exists()


@pytest.mark.parametrize("path", [None, 3, b"case.json"])
def test_reduce_needs_a_files_name(path):
    with pytest.raises(dspsim.Error, match="path must be the name of the file"):
        dspsim.reduce("kws.json", path=path, instruction=1)


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize(
    "path", ["edited.json", "./edited.json", pytest.param("link.json", marks=needs_links), "kws.json"]
)
def test_python_callers_are_protected_too(path, loaded):
    """kws.json was not read, but its constants, which the case would replace, were."""
    if path == "link.json":
        Path(path).symlink_to("edited.json")
    before, program = contents(), dspsim.load("edited.json") if loaded else "edited.json"
    with pytest.raises(dspsim.Error, match="is one of the files to read"):
        dspsim.reduce(program, [np.zeros((1, 1, 49, 10))], path=path, instruction=1)
    assert contents() == before


def test_files_are_told_apart_on_a_drive_without_inodes(monkeypatch):
    def stat(*arguments, real=os.stat, **options):
        mode, _, *rest = real(*arguments, **options)
        return os.stat_result((mode, 0, *rest))

    Path("old.pte").write_bytes(b"old")
    monkeypatch.setattr(os, "stat", stat)
    assert command("convert", "kws.json", "old.pte").status == 0
    assert "is one of the files to read" in command("convert", "kws.json", "./kws.json").err


@pytest.mark.parametrize("name", ["folder", "folder/", f"folder{os.sep}"])
def test_a_folder_is_not_taken_for_a_file_without_permission(name):
    Path("folder").mkdir()
    assert f"cannot read {name}: Is a directory" in command("inspect", name).err
    assert f"cannot write {name}: Is a directory" in command("run", "kws.json", "--trace", name).err


@pytest.mark.parametrize("name", ["results.v2/", f"results.v2{os.sep}"])
def test_either_slash_makes_a_folder_of_results(name):
    np.save("two.npy", np.zeros((2, 1, 1, 49, 10), np.float32))
    assert command("run", "kws.json", "-i", "two.npy", "-o", name).status == 0
    assert sorted(os.listdir("results.v2")) == ["0.npz", "1.npz"]


def test_results_do_not_go_into_the_folder_of_samples():
    Path("samples").mkdir()
    np.save("samples/a.npy", np.zeros((1, 1, 49, 10)))
    before, outcome = contents(), command("run", "kws.json", "-i", "samples", "-o", "samples/")
    assert outcome.status == 2 and "is one of the files to read" in outcome.err and contents() == before


@needs_windows("names that ignore case")
def test_two_spellings_of_a_new_file_are_one_file():
    assert "both name" in command("run", "kws.json", "-o", "new.npz", "--trace", "NEW.NPZ").err


@needs_windows("an open file that cannot be replaced")
@pytest.mark.parametrize("held", ["kws.json", "kws.constants.npz"])
def test_a_sequence_keeps_its_own_constants_if_either_file_is_open(held):
    before = contents()
    with open(held, "rb"):
        outcome = command("convert", DATA / "device" / "mlp.pte", "kws.json")
    assert outcome.status == 2 and f"cannot write {held}" in outcome.err and contents() == before


@needs_windows("characters that no name has")
@pytest.mark.parametrize(("name", "words"), [("*.npy", "wildcards are not expanded"), ('my files"', "closing quote")])
@pytest.mark.parametrize("option", ["-i", "-o"])
def test_what_a_shell_leaves_in_a_name_is_explained(option, name, words):
    outcome = command("run", "kws.json", option, name)
    assert outcome.status == 2 and words in outcome.err
