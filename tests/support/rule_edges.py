"""Pairs of calls on either side of a core's rule, and what each call meets."""

from typing import NamedTuple

import numpy as np
import pytest

from dspsim.errors import DefectError
from support.small_programs import floats, program_of
from support.target_calls import Example


class Edge(NamedTuple):
    rule: str
    inside: Example
    outside: Example
    release: str = "1.4"

    def check(self, core):
        target = f"{core}@{self.release}"
        assert rules_met(self.inside, target) == [self.rule]
        assert rules_met(self.outside, target) == rules_met(self.outside, f"generic@{self.release}")


def edge(rule, inside, release="1.4", **just_outside):
    return Edge(rule, inside, inside.changed(**just_outside), release)


def each(edges):
    return pytest.mark.parametrize("case", edges, ids=[f"{case.rule}-{case.inside}" for case in edges])


def aten(name, /, **arguments):
    return Example(f"aten::{name}", arguments)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def rules_met(example, target):
    try:
        return [oddity.rule for oddity in example.prepared(target).oddities]
    except DefectError as error:
        return [error.rule]


def names_of(rules):
    return {rule.name for rule in rules}


def bounded(operator, dynamism="bounded", **arguments):
    """A program of one instruction, whose input `x` has up to four rows."""
    instruction = {"op": f"aten::{operator}", "self": "x", **arguments, "out": "y"}
    return program_of(instruction, inputs={"x": floats(4, 3, dynamism=dynamism)})
