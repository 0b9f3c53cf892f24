"""State that methods share."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.sequence.saving import save_program
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.command_line import command
from support.sequences import ACCUMULATOR, loaded, op, refusal

EXPORTED = DATA / "exported"
ROW = np.float32([[1, 2, 3]])


def together(program):
    first = program.load_method(program.method_names[0])
    return {name: program.load_method(name, share=first) for name in program.method_names}


@pytest.mark.parametrize("optimize", ["0", "1"])
@pytest.mark.parametrize("late", [False, True], ids=["loaded first", "loaded when needed"])
@pytest.mark.parametrize("name", ["shared_init", "shared_reinplace"])
def test_calls_give_what_upstreams_runtime_gave(name, late, optimize, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", optimize)
    program, recorded = dspsim.load(EXPORTED / f"{name}.pte"), np.load(EXPORTED / f"{name}.npz")
    methods, last = {} if late else together(program), None
    for _ in range(2):
        for call, called in enumerate(map(str, recorded["order"])):
            last = methods[called] = methods.get(called) or program.load_method(called, share=last)
            inputs = [recorded[f"{call}/input/{index}"] for index in range(len(last.inputs))]
            assert_same_bits(last.execute(inputs)[0], recorded[f"{call}/output"])
        methods["plain"].reset()  # it uses no buffer itself


def test_methods_share_nothing_unless_asked_to():
    program = dspsim.load(EXPORTED / "shared_init.pte")
    peek = program.load_method("peek")
    before = peek.execute([ROW])[0]
    program.load_method("push").execute([ROW])
    assert_same_bits(peek.execute([ROW])[0], before)


def _total(**declared):
    return {"total": {"dtype": "int32", "shape": [2], "arena": 2, "offset": 0, "name": "total", **declared}}


def _two_methods(first, second):
    twice = op("aten::add.out", "total", self="x", other="x")
    add = [op("aten::add.out", "y", self="total", other="x"), {"op": "aten::copy_", "self": "total", "src": "y"}]
    methods = {
        "set": {"inputs": {"x": "int32[2]"}, "state": first, "instructions": [twice], "outputs": ["x"]},
        "add": {"inputs": {"x": "int32[2]"}, "state": second, "instructions": add, "outputs": ["y"]},
    }
    return loaded({"version": 1, "methods": methods})


def test_a_plan_that_is_older_than_the_sharing_stores_what_it_never_reads():
    program = _two_methods(_total(), _total())
    setter = program.load_method("set")
    setter.execute([np.int32([5, 6])])
    assert program.load_method("add", "hifi4", share=setter).execute([np.int32([1, 1])])[0].tolist() == [11, 13]


def test_methods_on_one_state_take_turns():
    program = _two_methods(_total(), _total())
    first = program.load_method("add")
    methods = [first, *(program.load_method("add", share=first) for _ in range(3))]
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda method: [method.execute([np.int32([1, 1])])[0][0] for _ in range(500)], methods)
        assert sorted(total for totals in seen for total in totals) == list(range(1, 2001))


@pytest.mark.parametrize(
    "program",
    [
        lambda: loaded(ACCUMULATOR),
        lambda: _two_methods(_total(), _total(name="another")),
        lambda: _two_methods(_total(data=[1, 2]), _total(data=[3, 4])),
        lambda: loaded(ACCUMULATOR | {"state": _total(), "values": {"y": {"arena": 2, "offset": 16}}}),
    ],
    ids=["in arena 1", "two names", "two first values", "beside a result"],
)
def test_state_that_was_not_laid_out_for_sharing_is_refused(program):
    program = program()
    name = program.method_names[0]
    error = refusal(program.load_method, name, share=program.load_method(name))
    assert error.code == dspsim.ErrorCode.NotSupported and "share_mutable_buffers=True" in str(error)


def test_a_program_without_state_has_nothing_to_share():
    program = dspsim.load(MODELS / "kws_dscnn.pte")
    method = program.load_method(share=program.load_method())
    outputs = method.execute([np.load(MODELS / "kws_dscnn.input.npy")])
    assert_same_bits(outputs[0], np.load(MODELS / "kws_dscnn.expected.npy"))


def test_only_a_method_of_the_same_program_can_be_shared():
    program = dspsim.load(EXPORTED / "shared_init.pte")
    stranger = pickle.loads(pickle.dumps(program)).load_method("push")
    assert "this same Program" in str(refusal(program.load_method, "peek", share=stranger))
    assert "share must be a Method, found str" in str(refusal(program.load_method, "peek", share="push"))


@pytest.mark.parametrize("suffix", [".json", ".pte"])
def test_a_converted_program_still_shares(suffix, tmp_path):
    assert command("convert", EXPORTED / "shared_reinplace.pte", tmp_path / f"copy{suffix}").status == 0
    methods = together(dspsim.load(tmp_path / f"copy{suffix}"))
    methods["put"].execute([ROW, np.int64([2])])
    assert methods["peek"].execute([ROW])[0][2].tolist() == [1, 4, 9]


def test_inspect_shows_who_uses_each_buffer():
    shown = command("inspect", EXPORTED / "shared_init.pte", "--json").json["shared_state"]
    assert [(item["name"], item["offset"], item["shape"], item["methods"]) for item in shown] == [
        ("history", 0, [4, 3], ["clear", "peek", "push"]),
        ("count", 48, [1], ["peek", "push"]),
        ("cache", 64, [4, 3], ["peek", "put"]),
    ]
    assert "shared state" in command("inspect", EXPORTED / "shared_init.pte").out
    assert command("inspect", MODELS / "kws_dscnn.pte", "--json").json["shared_state"] == []


@pytest.mark.parametrize("method", ["clear", "peek", "push", "put"])
def test_check_finds_no_fault_in_shared_state(method):
    findings = command("check", EXPORTED / "shared_init.pte", "--method", method, "--json").json["findings"]
    assert {item["rule"] for item in findings} <= {"unregistered-operator"}


def test_a_method_that_declares_less_of_the_shared_arena_saves_only_its_part(tmp_path):
    other = {"other": {"dtype": "int32", "shape": [64], "arena": 2, "offset": 64, "name": "other"}}
    program, x, trace = tmp_path / "p.pte", tmp_path / "x.npy", tmp_path / "t"
    save_program(program, executable_of(_two_methods(_total() | other, _total())).spec)
    np.save(x, np.ones((3, 2), np.int32))
    frames = "--method", "add", "-i", x, "--frames"
    assert command("run", program, *frames, "--trace", trace, "--trace-frame", 2).status == 0
    assert dspsim.verify(program, trace=trace)
