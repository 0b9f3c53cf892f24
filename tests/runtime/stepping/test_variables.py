"""Numbers and moved values last from call to call, as in ExecuTorch 1.4.1."""

import re
import struct
import zlib

import numpy as np
import pytest

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.api.program import executable_of
from dspsim.formats.device.trace import read_trace, write_trace
from dspsim.runtime import segments
from dspsim.runtime.state import lasting_variables
from dspsim.sequence.saving import save_program
from support.command_line import command
from support.small_programs import program_of

X = np.array([3], np.int64)
COUNT = ("executorch_prim::add.Scalar", {"a": "i", "b": 1, "out": "i"})
ADD = ("aten::add.Scalar_out", {"self": "x", "other": "i", "out": "y"})
# A loop as the compiler makes it for a map, which counts up to a size and then subtracts it.
LOOP = [
    ("aten::_local_scalar_dense", {"self": "x", "out": "last"}),
    {"label": "again"},
    COUNT,
    ("executorch_prim::ge.Scalar", {"a": "i", "b": "last", "out": "done"}),
    {"jump": "again", "unless": "done"},
    ADD,
]
SET_BACK = ("executorch_prim::sub.Scalar", {"a": "i", "b": "last", "out": "i"})


def counting(*instructions):
    return program_of(*instructions, inputs={"x": "int64[1]"}, state={"i": 0}, outputs=["y"])


def swapping():
    moves = [{"move": source, "to": destination} for source, destination in ("at", "ba", "tb")]
    state = {name: {"dtype": "int64", "data": [value]} for name, value in zip("abt", (10, 20, 0), strict=True)}
    add = ("aten::add.out", {"self": "x", "other": "a", "out": "y"})
    return program_of(add, *moves, inputs={"x": "int64[1]"}, state=state, outputs=["y"])


def executed(method):
    return method.execute([X])[0].item()


def traced(method):
    return [step for step in method.trace([X]) if "aten::add" in step.operator][-1].outputs[0].item()


def cached(method):
    return [results[0].copy() for results in interpreter_of(method).results([X]) if np.ndim(results[0])][-1].item()


@pytest.mark.parametrize("ways", [[executed] * 4, [traced] * 4, [cached] * 4, [executed, traced, cached, executed]])
@pytest.mark.parametrize(
    ("program", "expected"),
    [(counting(COUNT, ADD), [4, 5, 6, 7]), (counting(*LOOP), [6, 7, 8, 9]), (swapping(), [13, 23, 13, 23])],
)
def test_a_variable_keeps_its_value_until_a_reset(program, expected, ways):
    method = program.load_method()
    for _ in range(2):
        assert [run(method) for run in ways] == expected
        method.reset()


@pytest.mark.parametrize(("section", "expected"), [("values", [3, 3, 3]), ("state", [3, 4, 5])])
def test_a_counter_lasts_only_as_state_in_every_form_of_the_program(section, expected, tmp_path):
    program = program_of(*LOOP, inputs={"x": "int64[1]"}, outputs=["y", "i"], **{section: {"i": 0}})
    for name in ("a.json", "b.pte", "c.json", "d.pte"):
        save_program(tmp_path / name, executable_of(program).spec)
        program = dspsim.load(tmp_path / name)
        method = program.load_method()
        results = [method.execute([X]) for _ in expected]
        assert [(y.item(), count) for y, count in results] == [(3 + count, count) for count in expected]


@pytest.mark.parametrize(
    ("instructions", "values", "outputs", "expected"),
    [
        ([COUNT], {"i": 0}, ["i", ["i", 5], "i"], [1, [1, 5], 1]),
        ([{"move": "size", "to": "old"}, {"move": [2], "to": "size"}], {"size": [1], "old": [0]}, ["old"], [[1]]),
        (
            [("aten::clamp.out", {"self": "x", "min": 0, "max": "top", "out": "y"}), {"move": 1, "to": "top"}],
            {"top": None},
            ["y"],
            [[3]],
        ),
    ],
)
def test_lists_and_none_start_anew_too_in_every_form(instructions, values, outputs, expected, tmp_path):
    program = program_of(*instructions, inputs={"x": "int64[1]"}, values=values, outputs=outputs)
    for name in ("a.json", "b.pte", "c.json"):
        save_program(tmp_path / name, executable_of(program).spec)
        method = (program := dspsim.load(tmp_path / name)).load_method()
        assert [[np.asarray(y).tolist() for y in method.execute([X])] for _ in range(3)] == [expected] * 3


@pytest.mark.parametrize("path", [["out"], ["between", "out"]])
def test_a_moved_list_that_would_show_the_restarted_counter_is_not_converted(path, tmp_path):
    """A list refers to its numbers, so the .pte would give [0, 5]."""
    moves = [{"move": source, "to": name} for source, name in zip([["i", 5], *path], path, strict=False)]
    values = {"i": 0, **{name: [0, 0] for name in path}}
    program = program_of(COUNT, *moves, inputs={"x": "int64[1]"}, values=values, outputs=["out"])
    assert [list(y) for y in program.load_method().execute([X])] == [[1, 5]]
    with pytest.raises(dspsim.Error, match="output 0 is a moved list that holds 'i'"):
        save_program(tmp_path / "p.pte", executable_of(program).spec)


def test_a_sequences_golden_header_is_that_of_its_pte(tmp_path):
    program = program_of(COUNT, ADD, inputs={"x": "int64[1]"}, values={"i": 0}, outputs=["y"])
    save_program(tmp_path / "p.pte", executable_of(program).spec)
    header = dspsim.golden(tmp_path / "p.pte", [X])
    assert dspsim.golden(program, [X]) == header and "dspsim steps=3 end" in header
    banner = re.search(r"dspsim golden v\d program=\w+ inputs=\w+", header)[0]
    checksum = f"dspsim crc32 instruction=1 result=0 value={zlib.crc32(np.int64(4).tobytes()):08x} ok"
    assert dspsim.verify(program, [X], log=f"{banner}\n{checksum}\ndspsim steps=3 end\n".encode())


def test_a_loop_that_outgrows_its_plan_leaves_its_counter(monkeypatch):
    monkeypatch.setattr(segments, "_UNROLLED_INSTRUCTIONS", 40)
    method = counting(*LOOP).load_method()
    assert [method.execute([np.array([500])])[0].item() for _ in range(2)] == [1000, 1001]


def test_a_counter_that_is_set_back_leaves_nothing():
    method = counting(*LOOP, SET_BACK).load_method()
    blocks = len(interpreter_of(method).save_state())
    assert [executed(method) for _ in range(3)] == [6, 6, 6]
    assert len(interpreter_of(method).save_state()) == blocks


def test_the_shortcut_is_not_taken_from_a_changed_variable():
    """The call changes nothing while the counter is 0."""
    doubling = ("executorch_prim::mul.Scalar", {"a": "i", "b": 2, "out": "i"})
    method = counting(doubling, ADD).load_method()
    other = counting(COUNT, ADD).load_method()
    assert [executed(method), executed(method), executed(other)] == [3, 3, 4]
    interpreter_of(method).restore_state(interpreter_of(other).save_state())
    assert [executed(method), executed(method)] == [5, 7]


@pytest.mark.parametrize(
    ("instructions", "count"),
    [
        ([COUNT, ADD], 1),
        ([{"move": 0, "to": "i"}, *LOOP], 0),
        ([{"jump": "past"}, {"move": 0, "to": "i"}, {"label": "past"}, ADD], 1),
        ([{"jump": "set"}, {"label": "use"}, ADD, {"label": "set"}, {"move": 0, "to": "i"}, {"jump": "use"}], 0),
        ([{"jump": "on"}, {"label": "use"}, ADD, {"move": 0, "to": "i"}, {"label": "on"}, {"jump": "use"}], 1),
    ],
)
def test_only_what_a_path_reads_first_lasts(instructions, count):
    executable = executable_of(counting(*instructions))
    assert len(lasting_variables(executable.method(None), executable.operators)) == count


def test_frames_are_verified_and_traced_with_their_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_program("p.json", executable_of(counting(COUNT, ADD)).spec)
    np.save("x.npy", np.full((4, 1), 3))
    np.save("counted.npy", np.array([[4], [5], [6], [7]]))
    np.save("anew.npy", np.full((4, 1), 4))
    frames = "p.json", "-i", "x.npy", "--frames"
    assert command("verify", *frames, "--expected", "counted.npy").status == 0
    assert command("verify", *frames, "--expected", "anew.npy").status == 1
    assert command("diff", *frames, "--against", "hifi4").status == 0
    assert command("run", *frames, "--trace", "t", "--trace-frame", 2).status == 0
    trace = read_trace("t")
    assert trace.outputs[0].item() == 6 and dspsim.verify("p.json", trace="t")

    for damaged in (b"short", struct.pack("<Icq", 99, b"q", 1), struct.pack("<Icq", 0, b"q", 1), bytes(13)):
        write_trace("t", trace._replace(state=[*trace.state[:-1], np.frombuffer(damaged, np.uint8)]))
        with pytest.raises(dspsim.Error, match="variables that this method cannot have"):
            dspsim.verify("p.json", trace="t")
