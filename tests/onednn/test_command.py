"""`dspsim onednn`."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from dspsim.cli import main

PRODUCT = "--matmul --dt=u8:s8:s32 2x3:3x2"
SRC, WEI = np.array([[1, 2, 3], [4, 5, 255]], np.uint8), np.array([[1, 0], [0, 1], [-128, 2]], np.int8)
DST = SRC.astype(np.int32) @ WEI


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs in an empty folder but for in.npz, and gives the status, the lines of output and the error text."""
    monkeypatch.chdir(tmp_path)
    np.savez("in.npz", src=SRC, wei=WEI)

    def run(words, *whole):
        status = main(["onednn", *words.split(), *whole])
        output = capsys.readouterr()
        return status, output.out.splitlines(), output.err

    return run


def test_a_run_on_given_data(command):
    status, lines, _ = command(f"{PRODUCT} -i in.npz -o out.npz")
    assert status == 0
    assert lines == [
        f"0:COMPUTED (dst crc32 {zlib.crc32(DST):08x}) __REPRO: {PRODUCT}",
        "problems:1 computed:1 skipped:0",
    ]
    assert {key: array.tolist() for key, array in np.load("out.npz").items()} == {
        "src": SRC.tolist(),
        "wei": WEI.tolist(),
        "dst": DST.tolist(),
    }


def test_raw_and_text_files_are_in_memory_order(command):
    Path("a.bin").write_bytes(SRC.T.tobytes())
    Path("b.txt").write_text("1 0\r\n0 1\r\n-128 2\r\n")
    assert command("--matmul --dt=u8:s8:s32 --stag=ba --dtag=ba 2x3:3x2 -i a.bin -i wei=b.txt -o c.bin")[0] == 0
    assert Path("c.bin").read_bytes() == DST.T.tobytes()


def test_comparison(command):
    np.save("right.npy", DST)
    np.savez("wrong.npz", src=SRC, wei=WEI, dst=DST + np.array([[0, 0], [3, -1]], np.int32))
    assert command(f"{PRODUCT} -i in.npz --expected right.npy")[:2] == (
        0,
        [f"0:PASSED __REPRO: {PRODUCT}", "problems:1 passed:1 failed:0 skipped:0"],
    )
    status, lines, _ = command(f"{PRODUCT} --expected wrong.npz")
    assert status == 1
    assert "0:FAILED (dst: 2 of 4 differ, by up to 3; at [1, 0] found -32633, expected -32636)" in lines[0]
    assert "inputs: random, seed 0" in command(f"{PRODUCT} --expected right.npy")[1][0]
    document = json.loads("".join(command(f"{PRODUCT} --expected wrong.npz --json")[1]))
    assert document["counts"] == {"problems": 1, "passed": 0, "failed": 1, "skipped": 0}
    assert document["problems"][0]["mismatches"][0]["first"] == [1, 0]


def test_padding_is_compared_but_gaps_are_not(command):
    np.array([[*DST[0], 9], [*DST[1], 9]], np.int32).tofile("dst.bin")
    for layout, status in ("--strides=::3x1", 0), ("--dtag=aB3b", 1):
        assert command(f"--matmul --dt=u8:s8:s32 {layout} 2x3:3x2 -i in.npz --expected dst.bin")[0] == status


def test_a_batch_is_saved_and_checked_by_folder(command):
    Path("my batch").write_text("--sdt=bf16,f64 --ddt=s8 --dtag=aB4b --oflag=,s8s8_comp:1 3x5 99999x99999")
    status, lines, _ = command("--reorder --seed 3 -o vectors", "--batch=my batch")
    assert (status, lines[-1]) == (0, "problems:8 computed:2 skipped:6")
    assert "SKIPPED" in lines[4] and "DSPSIM_MAX_ONEDNN_BYTES" in lines[4]
    assert sorted(np.load("vectors/1.npz")) == ["dst", "dst_physical", "s8s8_comp", "src"]
    assert command("vectors/problems.txt --expected vectors")[1][-1] == "problems:8 passed:2 failed:0 skipped:6"

    status, lines, _ = command("--reorder --expected vectors --rescale-factor 0.5", "my batch")
    assert (status, lines[-1]) == (1, "problems:8 passed:1 failed:1 skipped:6")
    (missing := Path("vectors/0.npz")).unlink()
    assert f"0:FAILED (there is no {missing})" in command("vectors/problems.txt --expected vectors")[1][0]


def test_seeded_data_depends_on_the_seed_alone_and_seldom_saturates(command):
    line = "--matmul --dt=u8:s8:s8 --attr-zero-points=src:common:128* --attr-scales=wei:common:0.01* 20x64:64x20"
    first, again, other = (command(f"{line} -o out.npy --seed {seed}")[1] for seed in (1, 1, 2))
    assert first == again != other
    assert len(np.unique(np.load("out.npy"))) > 100


def test_listing(command):
    lines = ["--matmul 1x2:2x3", "--matmul --stag=ba 1x2:2x3"]
    assert command("--list --matmul --stag=any,ba 1x2:2x3") == (0, lines, "problems:2 listed:2\n")
    assert command("--list", "./benchdnn --matmul --stag=any,ba 1x2:2x3\r")[1] == lines
    assert command("./benchdnn --mode=L --matmul 1x2:2x3")[1] == ["--matmul --mode=L 1x2:2x3"]
    assert command("--list --matmul 1x2:2x3n\x1b[2J")[1] == ["--matmul 1x2:2x3_n\\x1b[2J"]


def test_the_line_says_when_the_kernel_declines(command):
    assert (
        "does not take zero points by channel"
        in command("--matmul --dt=s8 --attr-zero-points=src:per_dim_1:1* 1x2:2x3")[1][0]
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "found no problem"),
        ("--matmul --sed 3 1x2:2x3", "'--sed': unknown option"),
        ("--matmul absent", "'absent': expected an option"),
        (f"{PRODUCT} -i absent.npz", "cannot read absent.npz"),
        (f"{PRODUCT} -i src=in.npz:src", "array 'wei' is missing"),
        (f"{PRODUCT} -i src=in.npz", "holds 2 arrays"),
        (f"{PRODUCT} -i in.npz -i in.npz", "src is given twice"),
        (f"{PRODUCT} -i weights=in.npz:wei", "no array 'weights'"),
        ("--matmul --dt=u8:s8:s32 3x3:3x2 -i in.npz", "in.npz: src: expected shape [3, 3], found [2, 3]"),
        (f"{PRODUCT} --expected in.npz", "holds no result"),
        (f"{PRODUCT} -i in.npz -o in.npz", "in.npz is one of the files to read"),
        (f"{PRODUCT} -o in.npz/folder", "cannot make the folder"),
        (f"{PRODUCT} 1x1:1x1 -o out.npz", "must be a folder"),
        (f"{PRODUCT} --list -o out.npz", "listing runs nothing"),
    ],
)
def test_unusable_input(command, words, message):
    status, lines, error = command(words)
    assert (status, lines) == (2, [])
    assert message in error
    assert [path.name for path in Path().iterdir()] == ["in.npz"]


def test_results_do_not_pass_if_none_was_checked(command):
    np.save("dst.npy", DST)
    status, lines, errors = command("--matmul --dt=f64 2x3:3x2 --expected dst.npy")
    assert (status, lines[-1]) == (2, "problems:1 passed:0 failed:0 skipped:1")
    assert "no result was checked" in errors
