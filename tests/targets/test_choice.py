"""How a program chooses its release."""

import pytest

import dspsim
from dspsim.api.program import executable_of
from support import DATA, MODELS
from support.sequences import document, loaded, op

LATER = DATA / "recorded" / "generic-1.6"
EARLIER = ("generic", "networks", "reference", "models")
OLD = MODELS / "kws_dscnn.pte"


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("mlp_pc4_default_w4", "quantized_fully_connected_packed.out is new"),
        ("aten_new", "bucketize.Tensor_out is new"),
        ("keyword_pc8_default", "has no weight zero point"),
        ("lenet_pc8affine_minimal", "has a scale for each channel"),
        ("layer_norm_int16", "takes int16"),
        ("gru_default", "left to the memory plan"),
    ],
)
def test_a_program_reveals_1_6(name, sign):
    choice = executable_of(LATER / f"{name}.pte").choice("hifi4+fma")
    assert (choice.target.name, choice.origin) == ("hifi4@1.6+fma", "revealed")
    assert sign in choice.words


def test_no_program_of_an_earlier_release_does():
    paths = [path for path in (*(DATA / "recorded").glob("*/*.pte"), OLD) if path.parent.name in EARLIER]
    assert len(paths) > 10
    assert [path.name for path in paths if executable_of(path).sign] == []


@pytest.mark.parametrize(
    ("path", "given", "name", "release", "origin"),
    [
        (OLD, "generic", "generic", "1.4", "default"),
        (OLD, "reference", "reference", "0.5", "given"),
        (OLD, "hifi4@1.6", "hifi4@1.6", "1.6", "given"),
        (LATER / "gru_default.pte", "generic", "generic@1.6", "1.6", "revealed"),
        (LATER / "gru_default.pte", "generic@1.4", "generic@1.4", "1.4", "given"),
    ],
)
def test_a_methods_target_selects_the_same_release_again(path, given, name, release, origin):
    program = dspsim.load(path)
    method = program.load_method(target=given)
    assert (method.target, method.release, executable_of(program).choice(given).origin) == (name, release, origin)
    assert program.load_method(target=method.target).release == release


@pytest.mark.parametrize("channel_last", [True, False])
def test_the_default_comes_with_a_caution_where_older_releases_order_rows_differently(channel_last):
    window = {"kernel_size": [2, 2], "dilation": [1, 1], "padding": [0, 0], "stride": [1, 1], "in_zero_point": 0}
    call = op("cadence::im2row.per_tensor_out", "y", input="x", **window, channel_last=channel_last)
    executable = executable_of(loaded(document([call], {"x": "int8[1, 2, 2, 2]"}, ["y"])))
    assert ("channels-last im2row" in executable.choice("generic").words) == channel_last
    assert executable.choice("generic@1.2").words == "ExecuTorch 1.2 (as given)"
