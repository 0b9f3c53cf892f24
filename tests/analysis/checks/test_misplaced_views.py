import numpy as np
import pytest

import dspsim
from support.checking import EXPORTS, at, found, neg
from support.small_programs import program_of

MISPLACED = "error", "misplaced-view"
MOVE = {"move": "a", "to": "moved"}


def planned(*instructions, outputs, **places):
    return program_of(neg("x", "a"), *instructions, inputs={"x": at(0)}, values=places, outputs=outputs)


@pytest.mark.parametrize(
    ("name", "upstreams", "findings"),
    [("viewed_cond", [0, 0, 0, 0], [(6, *MISPLACED)]), ("copied_cond", [0, -2, -4, -6], [])],
)
def test_an_exported_view_of_a_branchs_result(name, upstreams, findings):
    program, x = dspsim.load(EXPORTS / f"{name}.pte"), np.arange(4, dtype=np.float32).reshape(2, 2)
    assert program.load_method().execute([x, np.array([True])])[0].tolist() == upstreams
    assert found(program) == findings


@pytest.mark.parametrize(("moved", "view", "readers"), [(32, 32, [2]), (32, 40, [2]), (32, 16, []), (16, 16, [])])
def test_a_view_is_misplaced_where_it_lies_in_the_unfilled_bytes(moved, view, readers):
    places = {"a": at(16), "moved": at(moved), "view": at(view, 2), "b": at(64, 2)}
    assert found(planned(MOVE, neg("view", "b"), outputs=["b"], **places)) == [(i, *MISPLACED) for i in readers]


def test_a_misplaced_view_that_is_an_output():
    [error] = dspsim.check(planned(MOVE, outputs=["view"], a=at(16), moved=at(32), view=at(32))).errors
    assert error.rule == "misplaced-view" and error.message.startswith("the method returns a view at arena 1, bytes 32")


def test_a_later_result_may_use_the_unfilled_bytes_and_be_viewed():
    places = {"a": at(16), "moved": at(32), "b": at(48), "c": at(32), "view": at(32), "d": at(64)}
    assert found(planned(MOVE, neg("moved", "b"), neg("b", "c"), neg("view", "d"), outputs=["d"], **places)) == []


def test_an_exported_view_of_a_scans_carry():
    program, x = dspsim.load(EXPORTS / "viewed_carry.pte"), np.arange(8, dtype=np.float32).reshape(2, 4)
    assert not program.load_method().execute([x])[0].any()
    assert found(program) == [(7, *MISPLACED)]


def test_a_view_of_which_only_the_shape_is_read():
    ones = {"op": "aten::full_like.out", "self": "view", "fill_value": 1, "out": "b"}
    assert found(planned(MOVE, ones, outputs=["b"], a=at(16), moved=at(32), view=at(32), b=at(64))) == []
