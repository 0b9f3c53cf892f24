import numpy as np
import pytest

import dspsim
from support.checking import EXPORTS, FLAG, found, neg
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


def test_a_maps_result_is_not_judged_by_its_first_row():
    program, x = dspsim.load(EXPORTS / "flattened_map.pte"), np.arange(8, dtype=np.float32).reshape(2, 4)
    assert found(program) == found(program, [x]) == []
    assert "Not checked, since it takes inputs: instructions 7 and 8." in dspsim.check(program).notes
    assert dspsim.check(program, [x]).notes[-1].startswith("Not compared with other releases")
    assert dspsim.check(program, [x], target="generic@1.4").notes == []


def test_a_counter_is_not_judged_by_its_first_iteration():
    program = program_of(
        AGAIN,
        {"op": "executorch_prim::add.Scalar", "args": ["i", 1, "i"]},
        {"op": "executorch_prim::sub.Scalar", "args": [5, "i", "left"]},
        {"op": "executorch_prim::eq.Scalar", "a": "i", "b": 4, "out": "done"},
        {"jump": "again", "unless": "done"},
        {"op": "aten::select_copy.int_out", "self": "x", "dim": 0, "index": "left", "out": "y"},
        inputs={"x": floats(2, 3)},
        values={"i": 0, "left": 0, "y": floats(3)},
        outputs=["y"],
    )
    assert found(program) == found(program, [np.zeros((2, 3), np.float32)]) == []
