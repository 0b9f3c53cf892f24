"""Lines of later benchdnn releases, and results of CPUs without VNNI."""

import numpy as np
import pytest

from dspsim import Error, onednn
from support.command_line import command


@pytest.mark.parametrize(
    ("later", "ours"),
    [
        ("--bia-dt=f32 --bia-mask=3", "--bia_dt=f32 --bia_mask=3"),
        ("--attr-scales=src:host_scalar:2+wei:per_oc:f32", "--attr-scales=src:common:2+wei:per_oc"),
        ("--attr-zero-points=src:per_dim_1+dst:common:3:s32", "--attr-zero-points=src:per_dim_1:0+dst:common:3"),
        ("--attr-post-ops=binary_add:f32:3:ab", "--attr-post-ops=add:f32:per_dim_01:ab"),
        ("--mode=F --fast-ref=false --cold-cache=all", "--mode=P --fast-ref-gpu=false"),
        ("--attr-acc-mode=strict --attr-fpmath=strict:false --attr-deterministic=true", ""),
    ],
)
def test_other_spellings_name_the_same_problem(later, ours):
    assert onednn.parse(f"--matmul {later} 3x7:7x5") == onednn.parse(f"--matmul {ours} 3x7:7x5")


@pytest.mark.parametrize(
    "option",
    [
        "--dt=u8:s4:f32",
        "--attr-acc-mode=f16",
        "--attr-scales=wei:per_oc:f16",
        "--attr-oscale=common:2",
        "--attr-dropout=0.5",
    ],
)
def test_other_arithmetic_is_refused_with_the_release_that_is_read(option):
    with pytest.raises(Error, match=r"oneDNN v3\.0"):
        onednn.parse(f"--matmul {option} 3x7:7x5")


@pytest.mark.parametrize("driver", ["--matmul", "--brgemm"])
@pytest.mark.parametrize(("src_type", "shift"), [("u8", 0), ("s8", 128)])
def test_saturated_pairs_are_named_only_if_they_give_every_bit(tmp_path, driver, src_type, shift):
    unsigned, weights = [255, 250, 3, 200, 255], [127, 120, -5, 9, 127]
    products = [a * b for a, b in zip(unsigned, weights, strict=True)]
    saturated = sum(min(sum(products[k : k + 2]), 32767) for k in (0, 2, 4)) - shift * sum(weights)
    np.savez(tmp_path / "x.npz", src=np.array([unsigned]) - shift, wei=np.array([weights]).T)
    for result, named in (saturated, True), (saturated + 1, False):
        np.save(tmp_path / "y.npy", [[result]])
        files = ["-i", tmp_path / "x.npz", "--expected", tmp_path / "y.npy"]
        outcome = command("onednn", driver, f"--dt={src_type}:s8:s32", "1x5:5x1", *files)
        assert outcome.status == 1 and ("16-bit saturation" in outcome.out) == named
