import random
from itertools import product

import numpy as np
import pytest

import dspsim
from dspsim.program.records import Placement, ProgramSpec, TensorSpec
from support.checking import EXPORTS, FLAG, add, assign, at, changed, found, neg, spec_of
from support.small_programs import floats, program_of

OVERLAP = "error", "memory-overlap"


def planned(*instructions, outputs, **places):
    return program_of(*instructions, inputs={"x": at(0)}, values=places, outputs=outputs)


@pytest.mark.parametrize("name", ["stack", "gru", "history_1_4"])
def test_a_sound_export_has_no_finding(name):
    assert found(EXPORTS / f"{name}.pte") == []


def test_operators_need_not_be_known():
    program = dspsim.load(EXPORTS / "stack.pte")
    calls = [call._replace(operator="my::op.out") for call in spec_of(program).instructions]
    assert {rule for _, _, rule in found(changed(program, instructions=calls))} == {"unknown-operator"}


def test_both_sides_of_exported_branches():
    errors = dspsim.check(EXPORTS / "two_conds.pte").errors
    assert [(item.instruction, item.details["victim"]) for item in errors] == [(14, 4), (14, 8), (18, 4), (18, 8)]


@pytest.mark.parametrize(
    ("offsets", "second", "writers"),
    [
        ((16, 32, 16, 48), "q", [7]),
        ((16, 32, 48, 16), "q", [10]),
        ((16, 32, 32, 48), "q", [7]),
        ((16, 32, 48, 32), "q", [10]),
        ((16, 16, 32, 32), "q", []),
        ((16, 32, 32, 16), "p", []),  # on one condition, the sides that collide never both run
        ((16, 32, 16, 48), "p", [7]),
    ],
)
def test_each_pair_of_sides_of_two_branches(offsets, second, writers):
    def branch(name, condition):
        true, false = ([neg("x", f"{name}{side}"), {"move": f"{name}{side}", "to": name}] for side in "12")
        jumps = {"jump": f"else {name}", "unless": condition}, {"jump": f"end {name}"}
        return [jumps[0], *true, jumps[1], {"label": f"else {name}"}, *false, {"label": f"end {name}"}]

    places = dict(zip(["a1", "a2", "b1", "b2", "a", "b"], map(at, (*offsets, 64, 80)), strict=True))
    instructions = [*branch("a", "p"), *branch("b", second), add("a", "b", "c")]
    program = program_of(*instructions, inputs={"p": FLAG, "q": FLAG, "x": at(0)}, values=places)
    assert found(program) == [(writer, *OVERLAP) for writer in writers]


def branching_program(generator):
    """Branches that give their results by moves, some of them nested, within a loop of two rounds."""
    instructions, count = [], iter(range(1000))

    def block(names, depth):
        names = list(names)
        for _ in range(generator.randint(1, 3)):
            name = f"v{next(count)}"
            if depth and generator.random() < 0.5:
                instructions.append({"jump": f"else {name}", "unless": generator.choice("pqr")})
                result = block(names, depth - 1)
                instructions.extend([{"move": result, "to": name}, {"jump": f"end {name}"}, {"label": f"else {name}"}])
                result = block(names, depth - 1)
                instructions.extend([{"move": result, "to": name}, {"label": f"end {name}"}])
            else:  # each depends on the last, and no two are equal
                instructions.append(add(names[-1], generator.choice(names), name) | {"alpha": generator.random()})
            names.append(name)
        return names[-1]

    before = block(["x"], 1)
    instructions.extend([{"move": "zero", "to": "i"}, {"label": "again"}])
    result = block(["x", before], 2)
    instructions.extend(counting(step=1, end=2))
    inputs = {"p": FLAG, "q": FLAG, "r": FLAG, "x": floats(4)}
    return program_of(*instructions, inputs=inputs, values={"zero": 0, "i": 0}, outputs=[result])


def counting(step, end):
    yield {"op": "executorch_prim::add.Scalar", "args": ["i", step, "i"]}
    yield {"op": "executorch_prim::eq.Scalar", "a": "i", "b": end, "out": "done"}
    yield {"jump": "again", "unless": "done"}


@pytest.mark.parametrize("seed", range(12))
def test_an_overlap_is_found_exactly_if_some_path_differs_from_a_plan_that_shares_nothing(seed):
    generator = random.Random(seed)
    program = branching_program(generator)
    values = list(spec_of(program).values)
    tensors = [index for index, value in enumerate(values) if isinstance(value, TensorSpec)]
    for index in tensors:
        values[index] = values[index]._replace(placement=Placement(1, 16 * index))
    vectors = [index for index in tensors if values[index].shape]

    def outputs(plan):
        method, x = plan.load_method(), np.float32([1, 2, 3, 5])
        return [method.execute([*map(np.array, flags), x])[0].tobytes() for flags in product([False, True], repeat=3)]

    sizes = 0, 16 * len(values)
    right = outputs(changed(program, values=values, arena_sizes=sizes))
    for _ in range(8):
        shared, (first, second) = list(values), generator.sample(vectors, 2)
        shared[first] = values[first]._replace(placement=values[second].placement)
        plan = changed(program, values=shared, arena_sizes=sizes)
        assert dspsim.check(plan).ok == (outputs(plan) == right), (first, second)


@pytest.mark.parametrize(("offset", "writers"), [(64, []), (16, [2]), (40, [2])])
def test_an_erased_cat_keeps_its_parts_until_it_is_read(offset, writers):
    places = {"a": at(16), "b": at(32), "cat": at(16, 8), "c": at(offset), "d": at(96, 8)}
    program = planned(neg("x", "a"), neg("x", "b"), neg("x", "c"), neg("cat", "d"), outputs=["c", "d"], **places)
    assert found(program) == [(writer, *OVERLAP) for writer in writers]


@pytest.mark.parametrize(("offset", "writers"), [(32, []), (24, [1]), (16, [1])])
def test_the_parts_of_an_erased_cat_must_not_overlap(offset, writers):
    places = {"a": at(16), "b": at(offset), "cat": at(16, 8), "d": at(96, 8)}
    program = planned(neg("x", "a"), neg("x", "b"), neg("cat", "d"), outputs=["d"], **places)
    assert found(program) == [(writer, *OVERLAP) for writer in writers]


@pytest.mark.parametrize(("offset", "writers"), [(16, []), (32, [1])])
def test_an_erased_slice_needs_only_its_own_bytes(offset, writers):
    places = {"a": at(16, 8), "slice": at(32), "b": at(offset), "c": at(64)}
    full = {"op": "aten::full.out", "size": [8], "fill_value": 1, "out": "a"}
    program = planned(full, neg("x", "b"), add("slice", "b", "c"), outputs=["c"], **places)
    assert found(program) == [(writer, *OVERLAP) for writer in writers]


def test_a_view_has_the_type_of_its_base():
    places = {"a": at(16), "b": at(32), "n": at(16) | {"dtype": "int32"}, "view": at(16), "c": at(48)}
    full = {"op": "aten::full.out", "size": [4], "fill_value": 1, "out": "n"}
    program = planned(neg("x", "a"), neg("a", "b"), full, neg("view", "c"), outputs=["b", "n", "c"], **places)
    assert found(program) == [(2, *OVERLAP)]


@pytest.mark.parametrize(("offset", "writers"), [(48, []), (16, [1])])
def test_a_value_that_is_read_only_through_a_view_of_a_view(offset, writers):
    places = {"a": at(16), "b": at(offset), "view": at(16), "half": at(16, 2), "c": at(32, 2)}
    program = planned(neg("x", "a"), neg("x", "b"), neg("half", "c"), outputs=["b", "c"], **places)
    assert found(program) == [(writer, *OVERLAP) for writer in writers]


def test_an_input_that_overlaps_another_which_is_read_through_a_view():
    program = program_of(neg("view", "a"), inputs={"x": at(0), "y": at(8)}, values={"view": at(0), "a": at(32)})
    (error,) = dspsim.check(program).errors
    assert error.message.startswith("input 1 overwrites 8 bytes of input 0")


def test_history_that_is_updated_before_an_erased_cat_is_read():
    assert found(EXPORTS / "history_1_6.pte") == [(0, "error", "state-overwritten")]


@pytest.mark.parametrize("data", [{}, {"data": 1}])
def test_state_that_is_overwritten_before_it_is_read(data):
    def stateful(*instructions):
        return program_of(*instructions, inputs={"x": floats(4)}, state={"s": floats(4) | data}, outputs=["y"])

    early = stateful(assign("s", "x"), add("s", "x", "y"))
    assert found(early) == [(0, "warning", "state-never-read")]
    assert found(stateful(add("s", "x", "y"), assign("s", "x"))) == []
    setter = spec_of(stateful(assign("s", "x"), neg("x", "y")))
    assert found(dspsim.Program(ProgramSpec([setter]))) == [(0, "warning", "state-never-read")]
    assert found(dspsim.Program(ProgramSpec([setter, setter._replace(name="other")]))) == []


def test_state_that_only_one_side_of_a_branch_resets():
    instructions = {"jump": "kept", "unless": "p"}, assign("s", "x"), {"label": "kept"}, neg("s", "y")
    assert found(program_of(*instructions, inputs={"p": FLAG, "x": floats(4)}, state={"s": floats(4)})) == []


def test_a_result_in_the_place_of_state_that_was_just_updated():
    instructions = add("s", "x", "a"), assign("s", "a"), neg("a", "b")
    program = program_of(*instructions, inputs={"x": at(0)}, state={"s": at(16) | {"data": 0}}, values={"b": at(16)})
    assert found(program) == [(2, *OVERLAP)]


def test_waiting_for_a_transfer_overwrites_nothing():
    wait = {"op": "cadence::idma_wait.out", "src": "a", "out": "b"}
    assert found(planned(neg("x", "a"), wait, add("a", "b", "c"), outputs=["c"], a=at(16), b=at(16), c=at(32))) == []
    late = planned(neg("x", "a"), wait, neg("x", "c"), outputs=["b", "c"], a=at(16), b=at(16), c=at(16))
    assert found(late) == [(2, *OVERLAP)]


@pytest.mark.parametrize("name", ["viewed_buffer", "viewed_named_buffer"])
def test_a_view_of_a_buffer_that_another_method_fills(name):
    assert found(EXPORTS / f"{name}.pte", method="get") == []


@pytest.mark.parametrize(("offset", "writers"), [(48, []), (16, [0])])
def test_a_buffer_that_is_read_only_through_a_view_with_its_name(offset, writers):
    places = {"buffer": at(16) | {"name": "f"}, "a": at(offset), "view": at(16) | {"name": "f"}, "b": at(32)}
    program = planned(neg("x", "a"), add("a", "view", "b"), outputs=["b"], **places)
    assert [item.instruction for item in dspsim.check(program).errors] == writers


def test_an_exported_view_of_a_buffer_with_a_first_value():
    assert found(EXPORTS / "viewed_initialized_buffer.pte") == []


@pytest.mark.parametrize(
    ("data", "changes", "is_view"), [(1, [], True), (2, [], False), (1, [assign("t", "x")], False)]
)
def test_a_tensor_with_a_buffers_place_and_first_value_is_a_view_unless_it_is_changed(data, changes, is_view):
    state = {"s": at(16) | {"data": 1}, "t": at(16) | {"data": data}}
    instructions = add("s", "t", "y"), assign("s", "x"), *changes
    assert dspsim.check(program_of(*instructions, inputs={"x": at(0)}, state=state, outputs=["y"])).ok == is_view
