"""The names of targets."""

import pickle

import pytest

import dspsim
from dspsim.targets import target as module
from dspsim.targets.stock import STOCK
from dspsim.targets.target import CORES, TARGETS, stand_in, target_named


def test_the_names_keep_their_meaning():
    assert {name: (target.name, target.core.name, target.release.name) for name, target in TARGETS.items()} == {
        "generic": ("generic", "generic", "1.4"),
        "reference": ("reference", "generic", "0.5"),
        "hifi4": ("hifi4", "hifi4", "1.4"),
        "hifi4-single": ("hifi4-single", "hifi4-single", "1.4"),
        "vision": ("vision", "vision", "1.4"),
        "fusion-g3": ("fusion-g3", "fusion-g3", "1.4"),
        "onednn": ("onednn", "onednn", "1.4"),
    }
    assert pickle.loads(pickle.dumps(TARGETS)) == TARGETS


@pytest.mark.parametrize(("spelling", "name"), [("generic@0.5", "reference"), ("hifi4@1.4", "hifi4@1.4")])
def test_a_target_has_one_name_however_it_is_spelled(spelling, name):
    assert target_named(spelling) == target_named(name)
    assert target_named(spelling).name == name


def test_build_traits_are_a_set_and_stay_with_the_stand_in(monkeypatch):
    monkeypatch.setattr(module, "BUILD_TRAITS", frozenset({"a", "b"}))
    assert target_named("generic@0.5+b+a").name == "reference+a+b"
    assert target_named("reference+a+b") == target_named("generic@0.5+b+a")
    assert stand_in(target_named("hifi4+a")).name == "generic+a"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("arm", "the targets are generic, reference, hifi4, hifi4-single, vision, fusion-g3, onednn"),
        ("", "the targets are"),
        (None, "the targets are"),
        ("@1.4", "the targets are"),
        ("hifi4@0.5", "hifi4 is modelled only at ExecuTorch 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6"),
        ("generic@", "generic is modelled only at ExecuTorch 0.5, 1.0"),
        ("generic@1.4@1.4", "generic is modelled only at"),
        ("reference@1.4", "reference means generic@0.5"),
        ("generic+turbo", "there is no build trait 'turbo'"),
        ("generic+", "there is no build trait ''"),
    ],
)
def test_a_target_that_is_not_modelled_is_refused(name, cause):
    with pytest.raises(dspsim.Error) as caught:
        target_named(name)
    assert f"unknown target {name!r}; {cause}" in str(caught.value)


def test_the_stand_in_is_the_generic_core_at_the_same_release():
    assert [stand_in(target).name for target in TARGETS.values()] == ["generic", "reference", *["generic"] * 5]


@pytest.mark.parametrize("core", CORES.values(), ids=CORES)
def test_a_core_has_a_stock_list_at_each_of_its_releases(core):
    assert set(core.versions) <= STOCK[core.stock].keys()
