"""Overlaps with tensors that loops fill in place. An error must come exactly when the plan changes the output."""

import numpy as np
import pytest

import dspsim
from support.checking import EXPORTS, assign, at, changed, found, neg, spec_of
from support.small_programs import floats, program_of


def count(name, step=1):
    return {"op": "executorch_prim::add.Scalar", "a": name, "b": step, "out": name}


def loop(label, *body, counter, end):
    test = {"op": "executorch_prim::ge.Scalar", "a": counter, "b": end, "out": "done"}
    return {"label": label}, *body, count(counter), test, {"jump": label, "unless": "done"}


def fill(tensor, index, source="x"):
    return {"op": "executorch_prim::et_copy_index.tensor", "copy_to": tensor, "copy_from": source, "index": index}


def rows_at(offset):
    return floats(4, 4, arena=1, offset=offset, dynamism="bounded")


def writers_of_overlaps(instructions, output="y", **values):
    """To tell whether the place of `suspect` does harm, the program also runs with that tensor far away."""

    def plan(values):
        values = {"i": 0, "j": 0, "k": 0, "done": False} | values
        return program_of(*instructions, inputs={"x": at(0)}, values=values, outputs=[output])

    def result(program):
        return program.load_method().execute([np.float32([1, 2, 3, 5])])[0].tobytes()

    program, apart = plan(values), plan(values | {"suspect": values["suspect"] | {"offset": 512}})
    errors = dspsim.check(program).errors
    assert dspsim.check(apart).ok
    assert {error.rule for error in errors} <= {"memory-overlap"}
    assert bool(errors) == (result(program) != result(apart))
    return [error.instruction for error in errors]


@pytest.mark.parametrize("name", ["nested_maps", "successive_maps", "successive_scans"])
def test_exported_loops_reuse_each_others_memory(name):
    assert found(EXPORTS / f"{name}.pte") == []


@pytest.mark.parametrize("output", ["rows", "view"])
@pytest.mark.parametrize(("offset", "writers"), [(16, []), (32, [0])])
def test_rows_that_an_inner_loop_fills_through_all_of_an_outer_one(output, offset, writers):
    inner = loop("inner", fill("rows", "i"), counter="i", end=3)
    outer = loop("outer", neg("x", "suspect"), *inner, counter="j", end=2)
    view = floats(4, 4, arena=1, offset=32)
    assert writers_of_overlaps(outer, output, suspect=at(offset), rows=rows_at(32), view=view) == writers


@pytest.mark.parametrize(("reset", "writers"), [([count("i", -3)], []), ([], [0])])
def test_rows_are_new_in_each_outer_iteration_only_if_their_index_is_reset(reset, writers):
    inner = loop("inner", fill("rows", "i"), counter="i", end=3)
    outer = loop("outer", neg("x", "suspect"), *inner, *reset, neg("rows", "y"), counter="j", end=2)
    assert writers_of_overlaps(outer, rows=rows_at(32), y=rows_at(96), suspect=at(32)) == writers


def test_rows_that_the_outer_loop_counts_are_not_new_in_each_of_its_iterations():
    inner = loop("inner", fill("rows", "j"), counter="i", end=1)
    outer = loop("outer", neg("x", "suspect"), *inner, neg("rows", "y"), counter="j", end=4)
    assert writers_of_overlaps(outer, rows=rows_at(32), y=rows_at(96), suspect=at(32)) == [0]


def test_rows_that_are_read_after_the_outer_loop_may_be_of_any_of_its_iterations():
    inner = loop("inner", fill("rows", "i"), counter="i", end=4)
    outer = loop("outer", neg("x", "suspect"), *inner, count("i", -1), counter="j", end=2)
    assert writers_of_overlaps(outer, "rows", rows=rows_at(32), suspect=at(32)) == [0]


@pytest.mark.parametrize(("first", "second", "writers"), [("a", "suspect", [1]), ("suspect", "a", [])])
def test_rows_that_only_the_outermost_of_three_loops_resets(first, second, writers):
    inner = loop("inner", fill("rows", "i"), counter="i", end=3)
    middle = loop("middle", neg("x", second), *inner, neg("rows", "y"), counter="j", end=2)
    outer = loop("outer", neg("x", first), *middle, count("i", -4), count("j", -2), counter="k", end=2)
    assert writers_of_overlaps(outer, rows=rows_at(32), y=rows_at(96), a=at(16), suspect=at(32)) == writers


@pytest.mark.parametrize(("offset", "writers"), [(96, []), (32, [1, 2])])
def test_two_tensors_that_one_loop_fills(offset, writers):
    body = loop("again", neg("x", "a"), fill("rows", "i"), fill("suspect", "i", "a"), counter="i", end=4)
    assert sorted(writers_of_overlaps(body, "rows", a=at(16), rows=rows_at(32), suspect=rows_at(offset))) == writers


def test_a_view_of_a_carry_that_the_next_scan_overwrites():
    program, x = dspsim.load(EXPORTS / "successive_scans.pte"), np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])
    values, first_carry, second_carry = list(spec_of(program).values), 5, 25
    values[second_carry] = values[second_carry]._replace(placement=values[first_carry].placement)
    moved = changed(program, values=values)
    assert moved.load_method().execute([x])[0].tobytes() != program.load_method().execute([x])[0].tobytes()
    assert found(moved) == [(20, "error", "memory-overlap")]


def test_the_message_names_the_result_of_a_loop():
    body = loop("again", neg("x", "a"), fill("rows", "i"), counter="i", end=4)
    values = {"i": 0, "done": False, "a": at(32), "rows": rows_at(32)}
    (error,) = dspsim.check(program_of(*body, inputs={"x": at(0)}, values=values, outputs=["rows"])).errors
    assert error.message.startswith("it overwrites 16 bytes of the float32[4, 4] result of a loop")


def test_rows_may_be_changed_through_a_view():
    filling = loop("again", fill("rows", "i"), counter="i", end=4)
    instructions = neg("x", "a"), *filling, neg("rows", "suspect"), assign("view", "suspect")
    places = {"a": at(32), "rows": rows_at(32), "suspect": rows_at(96), "view": floats(4, 4, arena=1, offset=32)}
    assert writers_of_overlaps(instructions, "rows", **places) == []


def test_a_scans_carry_is_not_state():
    assert found(EXPORTS / "running_sum.pte") == []


@pytest.mark.parametrize(("first", "is_state"), [(neg("kept", "y"), True), (assign("kept", "x"), False)])
def test_a_tensor_that_a_loop_assigns_is_state_only_if_it_is_read_first(first, is_state):
    body = loop("again", neg("kept", "y"), assign("kept", "y"), counter="i", end=2)
    later = loop("later", assign("other", "x"), counter="i", end=4)
    values = {"i": 0, "done": False, "y": at(32), "other": at(16)}
    sections = {"inputs": {"x": at(0)}, "state": {"kept": at(16)}, "values": values, "outputs": ["y", "other"]}
    errors = dspsim.check(program_of(first, *body, *later, **sections)).errors
    assert ["which the next call still needs" in error.message for error in errors] == [True] * is_state
