"""Lines and results recorded from oneDNN's own code."""

import json
import platform
from collections import defaultdict

import numpy as np
import pytest

from dspsim import onednn
from support import DATA
from support.bits import assert_same_bits

CASES = json.loads((DATA / "onednn" / "cases.json").read_text())
ARRAYS = defaultdict(dict)
for key, array in np.load(DATA / "onednn" / "cases.npz").items():
    name, _, role = key.rpartition("/")
    ARRAYS[name][role] = array
RESULTS = ("dst", "dst_physical", "s8s8_comp", "zp_comp")
SAME_LIBM = (platform.machine(), platform.libc_ver()) == ("x86_64", ("glibc", "2.36"))


def cases_with(role):
    return pytest.mark.parametrize("case", [c for c in CASES if role in ARRAYS[c["name"]]], ids=lambda c: c["name"])


def inputs_of(case):
    if case.get("uses_libm") and not SAME_LIBM:
        pytest.skip("recorded with another C library")
    return {role: a for role, a in ARRAYS[case["name"]].items() if role not in (*RESULTS, "dst_benchdnn", "oscales")}


def test_problems_print_as_benchdnn_prints_them():
    for case in CASES:
        problem = onednn.parse(case["args"])
        assert str(problem) == case["line"]
        if "canonical" in case:
            assert problem.canonical() == case["canonical"]


@cases_with("dst")
def test_results(case):
    results = onednn.parse(case["args"]).run(inputs_of(case), rescale_factor=case.get("rescale_factor", 1))
    for role, expected in ARRAYS[case["name"]].items():
        if role in RESULTS:
            assert_same_bits(results[role], expected)


@cases_with("dst_benchdnn")
def test_benchdnn_matmul(case):
    results = onednn.parse(case["args"]).run(inputs_of(case), reference="benchdnn")
    assert_same_bits(results["dst"], ARRAYS[case["name"]]["dst_benchdnn"])


@cases_with("oscales")
def test_brgemm_tables(case):
    problem, arrays = onednn.parse(case["args"]), ARRAYS[case["name"]]
    assert_same_bits(problem.oscales(), arrays["oscales"])
    for argument in ("src", "dst"):
        assert_same_bits(problem.zero_points(argument), arrays.get(f"{argument}_zp", np.zeros(1, np.int32)))
