"""Operators follow the facts of a release, whatever its version."""

import re

import numpy as np
import pytest

import dspsim
from dspsim.ops.table import BUILT_IN
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.targets.releases import RELEASES, V0_5, V1_4, Release
from dspsim.targets.target import GENERIC, Target
from support import ROOT


@pytest.mark.parametrize("release", RELEASES.values(), ids=lambda release: release.name)
def test_a_release_names_only_operators_that_exist(release):
    named = {name for fact in release if isinstance(fact, frozenset) for name in fact}
    assert named <= set(BUILT_IN)


def test_operators_read_every_fact_and_never_the_version():
    source = "".join(path.read_text() for path in (ROOT / "dspsim" / "ops").rglob("*.py"))
    unread = set(Release._fields) - set(re.findall(r"\brelease\.(\w+)", source))
    read_by_methods = {"without_float16", "without_bfloat16", "approximate", "approximate_for_short_floats"}
    assert unread == {"version", *read_by_methods}


def sym_float_of_true(release):
    operator = BUILT_IN["executorch_prim::sym_float.Scalar"]
    return operator.prepare(KernelRuntimeContext(Target(GENERIC, release), operator.label), {"a": True})


def test_one_changed_fact_makes_a_release_between_two_others():
    assert sym_float_of_true(V0_5._replace(version=(1, 0), sym_float_takes_bool=True)) == [1.0]
    with pytest.raises(dspsim.Error, match="must be of type int or float"):
        sym_float_of_true(V1_4._replace(version=(1, 3), sym_float_takes_bool=False))


def test_overloads_of_one_function_differ_in_their_types():
    data, index = np.ones(2, np.float16), np.zeros(1, np.int64)
    assert dspsim.call("aten::scatter.src_out", data, 0, index, data * 2, target="reference").tolist() == [2, 1]
    assert dspsim.call("aten::scatter_add.out", data, 0, index, data * 2).tolist() == [3, 1]
    with pytest.raises(dspsim.Error, match="found float16"):
        dspsim.call("aten::scatter_add.out", data, 0, index, data * 2, target="reference")
