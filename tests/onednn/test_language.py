"""Command lines and batch files, clean and as people write them."""

import pickle

import pytest

from dspsim import Error, ErrorCode, onednn

CLEAN = "--matmul --dt=u8:s8:s8 --attr-scales=src:common:0.5* 3x22:22x6"
ARGUMENTS = CLEAN.removeprefix("--matmul ")


def expanded(tmp_path, text, driver="matmul"):
    (tmp_path / "batch").write_bytes(text.encode())
    return [str(problem).removeprefix(f"--{driver} ") for problem in onednn.expand(driver, tmp_path / "batch")]


@pytest.mark.parametrize(
    "line",
    [
        f"./benchdnn {CLEAN}\r\n",
        f"$ ONEDNN_VERBOSE=1 numactl -C 0 build/tests/benchdnn/benchdnn --engine=cpu --mode=c -v5 {CLEAN} # slow",
        rf"C:\dnnl\benchdnn.exe --max-ms-per-prb=100 {CLEAN}",
        f"\ufeff12:FAILED (errors:1 total:18) __REPRO: {CLEAN}",
        f"run: {CLEAN}",
        "./benchdnn --engine=cpu \\\r\n  --matmul --dt=u8:s8:\\\r\ns8 \\\r\n"
        "--attr-scales=src:common:0.5\\* \\\r\n3x22:22x6",
        "--matmul\t--cfg=u8s8s8\u00a0--attr-scales=\"src:COMMON:.5*\" '3x22:22x6'",
        "--matmul --stag=ba --reset --dt=u8:s8:s8 --attr-post-ops= '--attr-scales=src0:common:5e-1*' 3x22:22x6",
    ],
)
def test_pasted_lines(line):
    assert str(onednn.parse(line)) == CLEAN


def test_global_options_print_in_benchdnns_order():
    problem = onednn.parse(f"--mode=pc --skip-impl=ref --engine=gpu:1 {CLEAN}")
    assert str(problem) == f"--matmul --engine=gpu:1 --skip-impl=ref --mode=CP {ARGUMENTS}"


@pytest.mark.parametrize(
    "line",
    [
        '--reorder --sdt=f32 --ddt=s8 --stag=nchw --dtag=xba --oflag=zp_comp:1 --ctx-exe=4:auto:auto 2x3x1x1_n"a:b*2"',
        "--matmul --strides=::9x1 --runtime_dims_masks=3:0 --bia_dt=s8 "
        "--attr-scales=src:common:1e+06*+dst:common:2 2x3:3x4:2x4",
        "--matmul --attr-post-ops=sum:1:0:s32+linear:1e+10+prelu:per_oc+mul:f32:per_tensor:ba+relu_dst 2x3:3x4",
        "--brgemm --ld=:16: --alpha=-0.5 --brgemm-attr=hint_prfA_dist1:-1 --attr-fpmath=bf16 2x3:3x4",
    ],
)
def test_printed_lines_parse_again(line):
    problem = onednn.parse(line)
    assert str(problem) == line
    assert str(onednn.parse(problem.canonical())) == problem.canonical()
    assert pickle.loads(pickle.dumps(problem)) == problem


def test_lists_multiply_in_benchdnns_order(tmp_path):
    assert expanded(tmp_path, "--bia_mask=1,2 --bia_dt=undef,f32 --stag=ab,ba 2x3:3x4") == [
        f"--stag={tag} {bias}2x3:3x4"
        for tag in ("ab", "ba")
        for bias in ("", "--bia_dt=f32 --bia_mask=1 ", "--bia_dt=f32 ")
    ]


def test_a_reorder_scale_of_zero_stands_for_the_default_scales(tmp_path):
    lines = expanded(tmp_path, "--def-scales=1,2 --attr-scales=src:common:0+dst:per_dim_0:0* 4", "reorder")
    assert [line.split()[-2].removeprefix("--attr-scales=") for line in lines] == [
        "dst:per_dim_0:1*",
        "dst:per_dim_0:2*",
        "src:common:2+dst:per_dim_0:1*",
        "src:common:2+dst:per_dim_0:2*",
    ]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", " \r")])
def test_comments_continuations_reset_and_nesting(tmp_path, start, newline):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "outer").write_text("--batch=inner --wtag=ba")
    (tmp_path / "sub" / "inner").write_text('1x2:2x3n"fc"')
    lines = ["# it's a comment", "--attr-post-ops=, \\", "# skipped", "   sum+\\", "relu # too", "--batch=sub/outer"]
    lines += ["--attr-post-ops= 4x5:5x6", "--reset 7x8:8x9"]
    assert expanded(tmp_path, start + newline.join(lines)) == [
        '1x2:2x3_n"fc"',
        '--attr-post-ops=sum+relu 1x2:2x3_n"fc"',
        '--wtag=ba 4x5:5x6_n"fc"',
        "7x8:8x9",
    ]


def test_each_whole_command_in_a_file_starts_afresh(tmp_path):
    assert expanded(tmp_path, f"./benchdnn --mode=P {CLEAN}\n--matmul 1x2:2x3\n--brgemm 1x2:2x3") == [
        f"--mode=P {ARGUMENTS}",
        "1x2:2x3",
        "--brgemm 1x2:2x3",
    ]


def test_a_file_may_be_included_twice_but_not_within_itself(tmp_path):
    (tmp_path / "shapes").write_text("1x2:2x3")
    assert len(expanded(tmp_path, "--batch=shapes --batch=shapes")) == 2
    (tmp_path / "shapes").write_text("\n\n--batch=./batch")
    with pytest.raises(Error, match=r"shapes:3: '--batch=./batch': batch file .*batch includes itself"):
        expanded(tmp_path, "--batch=shapes")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# one\r\n\r\n--dt=u9 1x2:2x3", "batch:3: '--dt=u9': unknown data type 'u9'"),
        ("1x2:2x3\n1x2:3x4", "batch:2: '1x2:3x4': .* K is 2 in src and 3 in wei"),
        ("\n--batch=absent", "batch:2: '--batch=absent': cannot find batch file 'absent'"),
        ("--batch=.", "batch:1: .*cannot read"),
        ("1\0x\0", "not UTF-8 text"),
    ],
)
def test_faults_in_a_file_name_their_line(tmp_path, text, message):
    with pytest.raises(Error, match=message):
        expanded(tmp_path, text)


def test_lists_past_the_limits_are_refused(tmp_path, monkeypatch):
    with pytest.raises(Error, match="DSPSIM_MAX_ONEDNN_PROBLEMS") as caught:
        expanded(tmp_path, " ".join(f"--{x}tag=ab{',ba' * 999}" for x in "swd") + " 1x2:2x3")
    assert caught.value.code == ErrorCode.OutOfResources

    for level in range(40):
        (tmp_path / f"f{level}").write_text(f"--batch=f{level + 1} " * 2 * (level < 39))
    monkeypatch.setenv("DSPSIM_MAX_ONEDNN_INCLUDES", "200")
    with pytest.raises(Error, match="DSPSIM_MAX_ONEDNN_INCLUDES"):
        expanded(tmp_path, "--batch=f0")
    monkeypatch.setenv("DSPSIM_MAX_ONEDNN_BATCH_BYTES", "100")
    with pytest.raises(Error, match="DSPSIM_MAX_ONEDNN_BATCH_BYTES"):
        expanded(tmp_path, "--batch=f0")
