"""State survives a change of plan: a call stores all that a call with other shapes, or a trace, may read."""

import numpy as np
import pytest

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.sequence.reading import build_program
from support.bits import assert_same_bits
from support.sequences import document, op, refusal

CHUNKS = [np.int32(chunk) for chunk in ([1, 2, 3, 4], [5], [6, 7, 8], [9], [10, 11], [12, 13, 14, 15], [16], [17])]
INPUTS = {"x": {"dtype": "int32", "shape": [4], "dynamism": "bounded"}}
LENGTH = op("aten::sym_size.int", "n", self="x", dim=0)
RAMP = np.arange(6, dtype=np.int32)


@pytest.fixture(autouse=True, params=["0", "1"], ids=["plain", "optimised"])
def optimize(request, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", request.param)


def method_of(instructions, state=None, values=None, as_pte=False):
    """Of the input `x`, whose length is `n`, the state `s` and the output `y`."""
    state = {"s": {"dtype": "int32", "shape": [6], **(state or {})}}
    spec = build_program(document([LENGTH, *instructions], INPUTS, ["y"], state=state, values=values))
    return (dspsim.load(write_pte(spec)) if as_pte else dspsim.Program(spec)).load_method()


def sliding_window(store, state=None, as_pte=False):
    instructions = [
        op("aten::slice_copy.Tensor_out", "kept", self="s", dim=0, start="n"),
        op("aten::cat.out", "y", tensors=["kept", "x"], dim=0),
        store,
    ]
    return method_of(instructions, state, {"kept": {"shape": [6], "dynamism": "bounded"}}, as_pte)


def windows(initial):
    stream = np.concatenate([initial, *CHUNKS])
    return [stream[end : end + 6] for end in np.cumsum([len(chunk) for chunk in CHUNKS])]


def refill(source="x"):
    """Writes all of `s` without reading it, and as an ordinary output."""
    return [op("aten::amax.out", "top", self=source, dim=[0]), op("aten::add.out", "s", self=RAMP, other="top")]


STORES = [{"op": "aten::copy_", "self": "s", "src": "y"}, op("aten::clone.out", "s", self="y")]


@pytest.mark.parametrize("store", STORES, ids=["in place", "as an output"])
@pytest.mark.parametrize("as_pte", [False, True], ids=["sequence", "pte"])
@pytest.mark.parametrize("initial", [RAMP, None], ids=["initial data", "no data"])
def test_a_sliding_window(store, as_pte, initial):
    method = sliding_window(store, None if initial is None else {"data": initial}, as_pte)
    for chunk, window in zip(CHUNKS, windows(np.zeros(6, np.int32) if initial is None else initial), strict=True):
        assert_same_bits(method.execute([chunk])[0], window)


@pytest.mark.parametrize("store", STORES, ids=["in place", "as an output"])
def test_a_trace_goes_on_from_the_state_that_execute_left(store):
    method = sliding_window(store)
    for number, (chunk, window) in enumerate(zip(CHUNKS, windows(np.zeros(6, np.int32)), strict=True)):
        outputs = method.trace([chunk])[-1].outputs if number % 2 else method.execute([chunk])
        assert_same_bits(outputs[0], window)


@pytest.mark.parametrize("way", ["name", "view", "offset"])
def test_state_that_one_shape_only_writes_and_another_reads(way):
    """The longest chunk reads none of it."""
    source = "s" if way == "name" else "alias"
    view = [op("executorch_prim::et_view.default", "alias", self="s", size=[6])] if way == "view" else []
    values = {"y": {"shape": [4], "dynamism": "bounded"}}
    if way == "offset":
        values["alias"] = {"dtype": "int32", "shape": [6], "offset": 0}
    read = op("aten::slice_copy.Tensor_out", "y", self=source, dim=0, start="n", end=4)
    method, state = method_of([*view, read, *refill()], {"offset": 0}, values), np.zeros(6, np.int32)
    for chunk in CHUNKS:
        assert_same_bits(method.execute([chunk])[0], state[len(chunk) : 4])
        state = RAMP + chunk.max()


def test_a_branch_on_a_size_reads_what_the_other_branch_wrote():
    instructions = [
        op("executorch_prim::gt.Scalar", "long", a="n", b=2),
        {"jump": "read", "unless": "long"},
        *refill(),
        {"label": "read"},
        op("aten::neg.out", "y", self="s"),
    ]
    method, state = method_of(instructions), np.zeros(6, np.int32)
    for chunk in CHUNKS:
        if len(chunk) > 2:
            state = RAMP + chunk.max()
        assert_same_bits(method.execute([chunk])[0], -state)


@pytest.mark.parametrize("after_a_branch", [False, True])
def test_a_failing_kernel_keeps_the_writes_before_it_and_skips_those_after_it(after_a_branch):
    branch = [op("aten::ge.Scalar_out", "go", self="i", other=0), {"jump": "on", "unless": "go"}, {"label": "on"}]
    instructions = [
        *(branch if after_a_branch else []),
        op("aten::add.out", "started", self="started", other=[1, 1]),
        op("aten::index_select.out", "y", self="started", dim=0, index="i"),
        op("aten::add.out", "finished", self="finished", other=[1]),
    ]
    state = {"started": "int64[2]", "finished": "int64[1]"}
    spec = build_program(document(instructions, {"i": "int64[1]"}, ["y", "finished"], state=state))
    method, finished = dspsim.Program(spec).load_method(), 0
    for started, index in enumerate([5, 0, 1, 2, 7, 0], 1):
        if index < 2:
            finished += 1
            assert [output.item() for output in method.execute([np.int64([index])])] == [started, finished]
        else:
            assert "index must hold values in [0, 2)" in str(refusal(method.execute, [np.int64([index])]))


def test_a_refused_instruction_keeps_the_writes_before_it():
    instructions = [
        op("aten::sum.IntList_out", "total", self="x", dim=[0], dtype="int32"),
        op("aten::add.out", "s", self="s", other="total"),
        op("aten::add.out", "y", self="s", other="x"),
    ]
    inputs = {"x": {"dtype": "int32", "shape": [4], "dynamism": "bounded"}}
    method = dspsim.Program(build_program(document(instructions, inputs, ["s"], state={"s": "int32[4]"}))).load_method()
    for _ in range(2):
        assert "instruction 2" in str(refusal(method.execute, [np.int32([1, 2, 3])]))
    assert method.execute([np.int32([1, 1, 1, 1])])[0].tolist() == [6 + 6 + 4] * 4


def test_a_buffer_that_a_method_only_writes_is_stored_for_others_to_read():
    instructions = [op("aten::neg.out", "y", self="x"), {"op": "aten::copy_", "self": "s", "src": "y"}]
    spec = build_program(document(instructions, {"x": "int32[2]"}, ["y"], state={"s": "int32[2]"}))
    (method,) = spec.methods
    buffer = method.instructions[1].args[0]
    values = list(method.values)
    values[buffer] = values[buffer]._replace(data=None, name=None)  # as the compiler leaves it
    interpreter = interpreter_of(dspsim.Program(spec._replace(methods=[method._replace(values=values)])).load_method())
    interpreter.execute([np.int32([5, 7])])
    assert interpreter.value(buffer).view.array().tolist() == [-5, -7]
