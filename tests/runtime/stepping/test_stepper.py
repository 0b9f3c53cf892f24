"""Loops of more turns than a plan unrolls, endless ones, and long methods that run once."""

import numpy as np
import pytest

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.runtime import segments
from dspsim.runtime.machine import Machine
from dspsim.runtime.stepping import stepper
from support.small_programs import program_of

ROWS = np.arange(14, dtype=np.int64).reshape(7, 2) ** 2
COUNT = ("executorch_prim::add.Scalar", {"a": "i", "b": 1, "out": "i"})
TESTS = {
    "number": [("executorch_prim::eq.Scalar", {"a": "i", "b": "last", "out": "done"})],
    "tensor": [
        ("aten::sub.Scalar_out", {"self": "n", "other": 1, "out": "n"}),
        ("aten::eq.Scalar_out", {"self": "n", "other": 0, "out": "done"}),
    ],
}


@pytest.fixture
def prepared(monkeypatch):
    """The position of each kernel instruction that is prepared."""
    positions, prepare = [], Machine._prepare
    monkeypatch.setattr(
        Machine, "_prepare", lambda self, *args: positions.append(self.position) or prepare(self, *args)
    )
    return positions


@pytest.fixture
def short_plans(monkeypatch):
    monkeypatch.setattr(segments, "_UNROLLED_INSTRUCTIONS", 40)


def looping(body, ends_on="tensor", **values):
    """`body` adds to "total" in each of `n` turns, which "i" counts from 1."""
    instructions = [
        ("aten::_local_scalar_dense", {"self": "n", "out": "last"}),
        ("aten::full.out", {"size": [2], "fill_value": 0, "out": "total"}),
        {"move": 0, "to": "i"},
        {"label": "again"},
        COUNT,
        *body,
        *TESTS[ends_on],
        {"jump": "again", "unless": "done"},
    ]
    inputs, values = {"n": "int64[1]", "rows": "int64[7, 2]"}, {"i": 0, "total": {"dtype": "int64"}, **values}
    return program_of(*instructions, inputs=inputs, values=values, outputs=["total", "i"]).load_method()


def added(name):
    return "aten::add.out", {"self": "total", "other": name, "out": "total"}


PLACE = ("executorch_prim::mod.Scalar", {"a": "i", "b": 7, "out": "place"})
ROW = ("aten::select_copy.int_out", {"self": "rows", "dim": 0, "index": "place", "out": "row"})
BODIES = {
    "the counter": ([("aten::add.Scalar_out", {"self": "total", "other": "i", "out": "total"})], {}, lambda i: i),
    "an index": ([PLACE, ROW, added("row")], {}, lambda i: ROWS[i % 7]),
    "a shape": (
        [
            PLACE,
            ("aten::slice_copy.Tensor_out", {"self": "rows", "dim": 0, "start": 0, "end": "place", "out": "head"}),
            ("aten::sum.IntList_out", {"self": "head", "dim": [0], "out": "sums"}),
            added("sums"),
            ("aten::sym_size.int", {"self": "head", "dim": 0, "out": "size"}),
            ("aten::add.Scalar_out", {"self": "total", "other": "size", "out": "total"}),
        ],
        {"head": {"dtype": "int64", "shape": [7, 2], "dynamism": "bounded"}},
        lambda i: ROWS[: i % 7].sum(0) + i % 7,
    ),
    "data": (
        [
            PLACE,
            ROW,
            ("aten::gt.Scalar_out", {"self": "row", "other": 40, "out": "large"}),
            ("aten::masked_select.out", {"self": "row", "mask": "large", "out": "picked"}),
            ("aten::sum.IntList_out", {"self": "picked", "dim": [0], "out": "sums"}),
            added("sums"),
        ],
        {"picked": {"dtype": "int64", "shape": [2], "dynamism": "bounded"}},
        lambda i: ROWS[i % 7][ROWS[i % 7] > 40].sum(),
    ),
    "a branch and a move": (
        [
            PLACE,
            ROW,
            ("executorch_prim::gt.Scalar", {"a": "place", "b": 2, "out": "late"}),
            {"move": "row", "to": "chosen"},
            {"jump": "add", "unless": "late"},
            ("aten::neg.out", {"self": "row", "out": "negated"}),
            {"move": "negated", "to": "chosen"},
            {"label": "add"},
            added("chosen"),
        ],
        {"chosen": {"dtype": "int64", "shape": [2]}},
        lambda i: -ROWS[i % 7] if i % 7 > 2 else ROWS[i % 7],
    ),
}


@pytest.mark.parametrize("kept", [1000, 3])
@pytest.mark.parametrize("ends_on", TESTS)
@pytest.mark.parametrize("varying", BODIES)
def test_a_loop_that_outruns_its_plan(varying, ends_on, kept, short_plans, monkeypatch):
    monkeypatch.setattr(stepper, "_KEPT_CALLS", kept)
    body, values, term = BODIES[varying]
    method = looping(body, ends_on, **values)
    for turns in (150, 2, 170, 150):
        total, count = method.execute([[turns], ROWS])
        assert count == turns
        assert total.tolist() == sum((term(i) for i in range(1, turns + 1)), np.zeros(2, np.int64)).tolist()


def test_more_turns_need_no_more_preparing(short_plans, prepared):
    method, counts = looping(BODIES["an index"][0]), []
    for turns in (100, 100, 3000):
        prepared.clear()
        method.execute([[turns], ROWS])
        counts.append(len(prepared))
    assert max(counts[1:]) < 20


def test_an_error_in_a_late_turn_names_its_instruction(short_plans):
    rest = ("executorch_prim::sub.Scalar", {"a": 200, "b": "i", "out": "rest"})
    method = looping([rest, ("executorch_prim::mod.Scalar", {"a": 5, "b": "rest", "out": "place"})])
    with pytest.raises(dspsim.Error, match="cannot be divided by 0") as refusal:
        method.execute([[300], ROWS])
    assert refusal.value.site.instruction == 5


@pytest.mark.parametrize("way", ["execute", "trace"])
@pytest.mark.parametrize("ends_on", TESTS)
def test_the_limit_is_exact(way, ends_on, short_plans, monkeypatch):
    run, executed = getattr(looping([], ends_on), way), 3 + 900 * (2 + len(TESTS[ends_on]))
    monkeypatch.setenv("DSPSIM_MAX_EXECUTED", str(executed))
    run([[900], ROWS])
    monkeypatch.setenv("DSPSIM_MAX_EXECUTED", str(executed - 1))
    with pytest.raises(dspsim.Error, match="endless loop"):
        run([[900], ROWS])


@pytest.mark.parametrize("way", ["execute", "trace"])
def test_a_loop_that_numbers_steer_is_refused_before_it_has_run_to_the_limit(way, prepared, monkeypatch):
    monkeypatch.setenv("DSPSIM_MAX_EXECUTED", "50000")
    method = looping(BODIES["the counter"][0], "number")
    with pytest.raises(dspsim.Error, match=r"endless loop.*DSPSIM_MAX_EXECUTED"):
        getattr(method, way)([[-1], ROWS])
    assert len(prepared) < 2500
    assert method.execute([[4], ROWS])[0].tolist() == [10, 10]


def test_a_long_method_that_runs_once_prepares_equal_instructions_once(prepared):
    factors = [(-0.0, 0.0, 1.5, 1)[i % 4] for i in range(600)]
    instructions = []
    for i, factor in enumerate(factors):
        instructions += [("aten::mul.Scalar_out", {"self": "x", "other": factor, "out": f"p{i}"})]
        instructions += [("aten::atan2.out", {"self": f"p{i}", "other": "minus", "out": f"a{i}"})]
        instructions += [("aten::add.out", {"self": f"s{i}", "other": f"a{i}", "out": f"s{i + 1}"})]
    program = program_of(*instructions, inputs={"x": "float32[3]", "minus": "float32[3]", "s0": "float32[3]"})
    inputs = [np.float32([1, 2, -3]), np.float32([-1, -1, -1]), np.zeros(3, np.float32)]
    expected = program.load_method().trace(inputs)[-1].outputs[0]
    prepared.clear()
    assert interpreter_of(program.load_method()).execute_once(inputs)[0].tobytes() == expected.tobytes()
    assert len(prepared) < 50


def test_a_kernel_that_fails_in_a_long_method_names_its_own_instruction():
    instructions = []
    for i in range(300):
        instructions += [("aten::sub.Scalar_out", {"self": "x", "other": 1, "out": "x"})]
        instructions += [("aten::remainder.Tensor_out", {"self": "y", "other": "x", "out": f"r{i}"})]
    method = program_of(*instructions, inputs={"x": "int64[1]", "y": "int64[1]"}).load_method()
    with pytest.raises(dspsim.Error) as refusal:
        interpreter_of(method).execute_once([[200], [7]])
    assert refusal.value.site.instruction == 399
