"""The work and memory of a load grow no faster than the file. Work is counted in lines of Python, not in seconds."""

import json
import struct
import sys
import tracemalloc

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.flatbuffer import BufferReader
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.program.records import IntList, MethodSpec, ProgramSpec
from support.c_headers import write_c_header
from support.sequences import document, op, refusal


def chain(count):
    return document([op("aten::neg.out", f"x{n + 1}", self=f"x{n}") for n in range(count)], {"x0": "int8[4]"})


def all_alive(count):
    return chain(count) | {"outputs": [f"x{n}" for n in range(count)]}


def many_constants(count):
    return document([], outputs=["c0"], constants={f"c{n}": {"dtype": "int32", "data": [n]} for n in range(count)})


def many_labels(count):
    return document([step for n in range(count) for step in ({"jump": f"l{n}"}, {"label": f"l{n}"})], outputs=[1])


def many_methods(count):
    return {"version": 1, "methods": {"forward" + "s" * bool(n) + str(n or ""): {"outputs": [n]} for n in range(count)}}


def as_json(written):
    return json.dumps(written).encode()


def as_pte(written):
    return write_pte(executable_of(as_json(written)).spec)


def as_header(written):
    return write_c_header(as_pte(written))


def cost(data):
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    usual = sys.gettrace()
    sys.settrace(count)
    try:
        dspsim.load(data).load_method()
    finally:
        sys.settrace(usual)
    tracemalloc.start()
    try:
        dspsim.load(data).load_method()
        return np.array([lines, tracemalloc.get_traced_memory()[1]])
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("shape", "form"),
    [(shape, as_json) for shape in (chain, all_alive, many_constants, many_labels, many_methods)]
    + [(chain, as_pte), (many_constants, as_pte), (many_methods, as_pte), (chain, as_header)],
)
def test_four_times_the_file_costs_about_four_times_as_much(shape, form):
    small, large = form(shape(40)), form(shape(160))
    dspsim.load(small).load_method()
    assert (cost(large) < 5.5 * cost(small)).all()


def test_a_file_that_names_one_long_list_again_and_again_is_refused():
    values = [0, *[0] * 2000, IntList((0,) * 2000)]
    data = bytearray(write_pte(ProgramSpec([MethodSpec("forward", values, (), (), (), (0,))])))
    start, count = BufferReader(bytes(data), "").root().tables(1)[0]._extent(2)
    last = start + 4 * (count - 1)
    for at in range(start + 4, last, 4):
        struct.pack_into("<I", data, at, struct.unpack_from("<I", data, last)[0] + last - at)
    assert "describes far more than its size can hold" in str(refusal(dspsim.load, data))
