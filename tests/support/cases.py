"""Operator calls that are checked against a slow model, where no recording of upstream's kernels covers them.

Each module tests/ops/cases_*.py has a list `CASES`, which tests/ops/test_cases.py runs.
"""

import runpy
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from support import ROOT


class Case(NamedTuple):
    operator: str
    arguments: dict  # by name, as `dspsim.call` takes them
    model: Callable  # takes the same arguments; returns an array, a scalar, or a list or tuple of them
    target: str = "generic"

    def __str__(self):
        return f"{self.target}/{self.operator}"


@cache
def all_cases():
    paths = sorted((ROOT / "tests" / "ops").glob("cases_*.py"))
    return [case for path in paths for case in runpy.run_path(str(path))["CASES"]]
