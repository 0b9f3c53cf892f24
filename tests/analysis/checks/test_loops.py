import numpy as np
import pytest

import dspsim
from support.checking import FLAG, found, neg
from support.small_programs import floats, program_of

AGAIN = {"label": "again"}


def endless(position):
    return [(position, "error", "endless-loop")]


def counting(step, end):
    return program_of(
        AGAIN,
        neg("x", "y"),
        {"op": "executorch_prim::add.Scalar", "args": ["i", step, "i"]},
        {"op": "executorch_prim::eq.Scalar", "a": "i", "b": end, "out": "done"},
        {"jump": "again", "unless": "done"},
        inputs={"x": floats(2)},
        values={"i": 0},
        outputs=["y"],
    )


def test_a_loop_without_an_exit_is_found_and_not_run():
    program = program_of(AGAIN, neg("x", "y"), {"jump": "again"}, inputs={"x": floats(2)}, outputs=["y"])
    assert found(program) == found(program, [[1.0, 2.0]]) == endless(1)
    assert "not run" in dspsim.check(program, [[1.0, 2.0]]).notes[0]


def test_a_loop_without_an_exit_on_one_side_of_a_branch():
    instructions = {"jump": "end", "unless": "p"}, AGAIN, {"jump": "again"}, {"label": "end"}, neg("x", "y")
    assert found(program_of(*instructions, inputs={"p": FLAG, "x": floats(2)})) == endless(1)


def test_a_counter_must_move():
    assert found(counting(step=0, end=3)) == endless(3)
    assert found(counting(step=1, end=3)) == []


def test_a_loop_that_is_too_long_to_follow_is_not_passed_as_checked(monkeypatch):
    monkeypatch.setattr("dspsim.analysis.checks.loops._MOST_ROUNDS", 50)
    report = dspsim.check(counting(step=2, end=3))
    assert report.ok and "Not checked: whether the loop at instruction 3 ends" in report.notes[0]


@pytest.mark.parametrize("flag", [True, False])
def test_a_loop_that_some_inputs_never_leave(flag):
    program = program_of(AGAIN, {"jump": "again", "unless": "p"}, neg("x", "y"), inputs={"p": FLAG, "x": floats(1)})
    assert found(program) == []
    assert found(program, [np.array(flag), [1.0]]) == ([] if flag else endless(0))


@pytest.mark.parametrize(("start", "ends"), [(1.0, True), (0.0, False)])
def test_a_loop_on_data(start, ends):
    program = program_of(
        AGAIN,
        {"op": "aten::add.out", "self": "x", "other": "x", "out": "x"},
        {"op": "aten::gt.Scalar_out", "self": "x", "other": 100, "out": "done"},
        {"jump": "again", "unless": "done"},
        inputs={"x": floats(1)},
        outputs=["x"],
    )
    assert found(program, [[start]]) == ([] if ends else endless(2))
