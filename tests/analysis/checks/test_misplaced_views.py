import numpy as np
import pytest

import dspsim
from dspsim.ops.table import BUILT_IN
from support import DATA
from support.checking import EXPORTS, FLAG, at, found, neg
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


def in_a_loop(*instructions, **places):
    loop = {"label": "again"}, *instructions, {"jump": "again", "unless": "p"}
    return program_of(*loop, inputs={"x": at(0), "p": FLAG | {"arena": 1, "offset": 16}}, values=places, outputs=["y"])


def test_bytes_that_nothing_writes_count_only_if_a_loop_reads_their_contents():
    ones = {"op": "aten::full_like.out", "self": "view", "fill_value": 1, "out": "y"}
    assert (0, *MISPLACED) in found(in_a_loop(neg("view", "y"), view=at(32), y=at(48)))
    assert (0, *MISPLACED) not in found(in_a_loop(ones, view=at(32), y=at(48)))
    assert found(planned(neg("view", "y"), outputs=["a", "y"], a=at(16), view=at(32), y=at(48))) == []


def test_a_view_in_a_loop_must_be_written_before_it_is_read():
    read, write, places = neg("view", "y"), neg("x", "a"), {"a": at(32), "view": at(32), "y": at(48)}
    assert (0, *MISPLACED) in found(in_a_loop(read, write, **places))
    assert (1, *MISPLACED) not in found(in_a_loop(write, read, **places))


def test_every_scratch_argument_is_declared_unread():
    scratch = [
        (operator, parameter.name)
        for operator in BUILT_IN.values()
        for parameter in operator.schema.parameters
        if parameter.name.endswith("scratch")
    ]
    assert scratch and [operator.name for operator, name in scratch if name not in operator.traits.unread] == []


@pytest.mark.parametrize("name", ["quantized_conv2d", "quantized_avg_pool2d", "quantized_batch_matmul"])
def test_the_scratch_of_an_exported_kernel_is_no_view(name):
    program = dspsim.load(DATA / "recorded" / "cortex_m" / f"{name}.pte")
    rules = {rule for method in program.method_names[:12] for *_, rule in found(program, method=method)}
    assert "misplaced-view" not in rules
