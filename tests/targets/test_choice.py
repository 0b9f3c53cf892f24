"""How a program chooses its release."""

import pytest

import dspsim
from dspsim.api.program import executable_of
from support import DATA, MODELS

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
