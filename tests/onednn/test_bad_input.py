"""Every fault is a dspsim.Error that names its cause."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dspsim import Error, ErrorCode, onednn

SRC, WEI = np.ones((2, 3), np.uint8), np.ones((3, 4), np.int8)
LINES = [
    "--reorder --sdt=bf16 --ddt=s8 --stag=axb --dtag=ABx4b16a4b --oflag=s8s8_comp:1+zp_comp:1 "
    "--attr-scales=src:per_dim_0:2* --attr-zero-points=dst:common:3* --attr-post-ops=sum:0.5 5x6x2",
    "--matmul --dt=u8:s8:s8 --wtag=acb --strides=12x4x1:: --bia_dt=f32 --bia_mask=4 "
    "--attr-scales=src:common:0.5*+wei:per_oc:2* --attr-zero-points=src:per_dim_1:1* "
    "--attr-post-ops=sum:1:2:u8+pow:2:3+max:f16:per_dim_01 2x3x4:1x4x5",
    "--brgemm --dt=s8:s8:bf16 --ld=9::6 --alpha=2 --beta=1 --bs=2 --brgemm-attr=use_uker:1 "
    "--attr-scales=wei:per_oc:2* --attr-zero-points=src:per_dim_1:1*+wei:common:2* 3x4:4x5",
]
PIECES = [
    *'01x:,+*-=\\"#n \n\0\u00b2',
    "",
    "-1",
    "2147483647",
    "9" * 18,
    "9" * 5000,
    "inf",
    "nan",
    "1e39",
    "1e-45",
    "f64",
    "undef",
    "any",
    "per_tensor",
    "--reset",
]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "describes 0 problems"),
        ("--matmul --dt=f32,bf16 1x2:2x3", "describes 2 problems"),
        ("--conv ic3ih9", "'--conv': a driver must come first"),
        (
            "--matmul --bias_dt=f32 1x2:2x3",
            "'--bias_dt=f32': unknown option of the matmul driver; did you mean --bia_dt?",
        ),
        ("--matmul --dt f32 1x2:2x3", "'--dt': this option needs a value"),
        ("--matmul --dt=u8:s8 1x2:2x3", "SRC:WEI:DST, found 'u8:s8'"),
        ("--matmul --dt=f16 --cfg=f32 1x2:2x3", "--dt and --cfg are both set"),
        ("--matmul --attr-post-ops=relu+reul 1x2:2x3", "unknown post-op 'reul'"),
        ("--matmul --attr-post-ops=add 1x2:2x3", "expected add:TYPE"),
        ("--matmul --attr-scales=src:per_row:1 1x2:2x3", "unknown policy 'per_row'"),
        ("--matmul --attr-scales=src:common:-1 1x2:2x3", "must not be negative"),
        ("--matmul --attr-scales=src:common:0,5 1x2:2x3", "found '5'"),
        ("--matmul --attr-zero-points=src:common:3e9 1x2:2x3", "must fit in 32 bits"),
        ("--matmul --mode=Z 1x2:2x3", "unknown mode 'Z'"),
        ("--matmul 1x2", "expected the dimensions of src and wei"),
        ("--matmul 1x2:2x3:1x4", "dst is 1x4, but src and wei give 1x3"),
        ("--matmul 2x1x2:3x2x3", "batch dimensions must be equal, or 1"),
        ("--matmul 2x1x2:2x3", "same number of dimensions"),
        ("--matmul --strides=1x1:: 2x2:2x3", "make elements overlap"),
        ("--matmul --strides=2x1:: --stag=ab 2x2:2x3", "both the tag 'ab' and the strides 2x1"),
        ("--reorder --dtag=abd 2x3x4", "unknown tag 'abd'"),
        ("--reorder --dtag=aB 2x3", "unknown tag 'aB'"),
        ("--reorder --dtag=ab8b 2x3", "unknown tag 'ab8b'"),
        ("--reorder --dtag=nchw 2x3", "tag 'nchw' has 4 dimension(s), but 2x3 has 2"),
        ("--reorder --attr-scales=src:per_oc:2 2x3", "'per_oc' is ambiguous"),
        ("--reorder --attr-scales=wei:common:2 2x3", "not 'wei'"),
        ("--reorder 2x-3", "found '-3'"),
        ("--reorder " + "1x" * 12 + "1", "has 13 dimensions"),
        ("--brgemm --brgemm-attr=skip:1 1x2:2x3", "unknown attribute 'skip'"),
        ("--brgemm 1x1x2:1x2x3", "a brgemm has two dimensions"),
        (None, "as a string"),
    ],
)
def test_bad_lines(line, message):
    with pytest.raises(Error, match=re.escape(message)) as caught:
        onednn.parse(line)
    assert caught.value.code == ErrorCode.InvalidArgument


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("--reorder --sdt=f64 2", ErrorCode.NotSupported),
        ("--reorder --attr-post-ops=relu 2", ErrorCode.NotSupported),
        ("--reorder --oflag=zp_comp:1 2", ErrorCode.NotSupported),
        ("--reorder --ddt=s8 --oflag=zp_comp:1+s8s8_comp:2 2x3", ErrorCode.NotSupported),
        ("--matmul --attr-scales=src:per_dim_1:2* 1x2:2x3", ErrorCode.NotSupported),
        ("--matmul --dt=u8:s8:s8 --attr-post-ops=sum:1:0:u8+sum:1:0:s8 1x2:2x3", ErrorCode.NotSupported),
        ("--brgemm --attr-post-ops=sum+relu+sum:1:0:s32 1x2:2x3", ErrorCode.NotSupported),
        ("--brgemm --ld=3:: --bs=2 1x2:2x3", ErrorCode.InvalidArgument),
        ("--matmul 99999x99999:99999x99999", ErrorCode.OutOfResources),
        ("--reorder --dtag=AB99999a99999b 1x1", ErrorCode.OutOfResources),
    ],
)
def test_problems_that_print_but_do_not_run(line, code):
    problem = onednn.parse(line)
    with pytest.raises(Error) as caught:
        problem.run({})
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"src": SRC}, "array 'wei' is missing: expected int8[3, 4]"),
        ({"src": SRC.T, "wei": WEI}, "src: expected shape [2, 3], found [3, 2]"),
        ({"src": SRC.ravel(), "wei": WEI}, "src: expected shape [2, 3], found [6]"),
        ({"src": SRC.astype("f4"), "wei": WEI}, "src: expected uint8, found float32"),
        ({"src": [[1, 2, 3], [4, 5, 256]], "wei": WEI}, "element [1, 2] is 256"),
        ({"src": SRC, "wei": WEI, "bias": [1]}, "no array 'bias'"),
        ({"src": SRC, "wei": WEI, "src_physical": np.zeros(6, np.uint8)}, "hold different values"),
        ([SRC, WEI], "must be a dict by role"),
    ],
)
def test_bad_arrays(arrays, message):
    with pytest.raises(Error, match=re.escape(message)):
        onednn.parse("--matmul --dt=u8:s8:s32 --stag=ba 2x3:3x4").run(arrays)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: onednn.matmul(SRC, SRC), "K is 3 in src and 2 in wei"),
        (lambda: onednn.matmul(SRC, WEI.astype("i2")), "found int16"),
        (lambda: onednn.matmul(SRC, [[1], [2, 3]]), "wei: expected an array"),
        (lambda: onednn.matmul(SRC, WEI, np.ones(3)), "bias: shape [3] does not broadcast to [2, 4]"),
        (lambda: onednn.matmul(SRC, WEI, dtype=np.int16), "unknown data type 'int16'"),
        (lambda: onednn.matmul(SRC, WEI, wei_scale=[1, 2]), "wei_scale: expected one value, or 4"),
        (lambda: onednn.matmul(SRC, WEI, src_zero_point=0.5), "src_zero_point: element [] is 0.5"),
        (lambda: onednn.matmul(SRC, WEI, post_ops="relu"), "must be a list"),
        (lambda: onednn.matmul(SRC, WEI, post_ops=["add"]), "needs an array"),
        (lambda: onednn.matmul(SRC, WEI, post_ops=[("clip", "0", 6)]), "must be a number"),
        (lambda: onednn.matmul(SRC, WEI, reference="gpu"), "unknown reference 'gpu'"),
        (lambda: onednn.matmul(*[np.broadcast_to(np.int8(1), (10**5, 10**5))] * 2), "DSPSIM_MAX_ONEDNN_BYTES"),
        (lambda: onednn.brgemm(SRC, WEI, beta=1), "acc is needed"),
        (lambda: onednn.brgemm(SRC[None], np.stack([WEI, WEI])), "expected [batches, M, K]"),
        (lambda: onednn.reorder(SRC, "s8", src_scale=[1, 2]), "src_scale: shape [2] does not broadcast"),
        (lambda: onednn.reorder(SRC, "s8", tag="abc"), "tag 'abc' has 3"),
        (lambda: onednn.compensation(SRC, 2), "axes: [2]"),
        (lambda: onednn.expand("conv", "file"), "unknown driver 'conv'"),
        (lambda: onednn.parse("--reorder 2").oscales(), "only a brgemm"),
        (lambda: onednn.parse("--reorder 2").random_inputs(-1), "seed"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(Error, match=re.escape(message)):
        call()


@settings(max_examples=300)
@given(st.sampled_from(LINES), st.lists(st.tuples(st.integers(0, 999), st.sampled_from(PIECES)), max_size=2))
def test_a_mutated_line_runs_or_gives_an_error(line, edits):
    parts = re.findall(r"[0-9.]+|[a-wyz_]+|.", line)
    for position, piece in edits:
        parts[position % len(parts)] = piece
    with suppress(*[Error] * bool(edits)):
        problem = onednn.parse("".join(parts))
        assert "dst" in problem.run(problem.random_inputs())
