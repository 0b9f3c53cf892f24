"""What the fuzzer has found, each cut down to its cause."""

import dspsim
from dspsim.formats.pte_writer import write_pte
from dspsim.formats.records import IntList, MethodSpec, Move, ProgramSpec
from support.sequences import refusal


def program(values, instructions=(), inputs=(), outputs=(), arenas=(0,)):
    return write_pte(ProgramSpec([MethodSpec("forward", values, inputs, outputs, instructions, arenas)]))


def test_an_output_list_into_which_a_list_was_moved(tmp_path):
    data = program([1, IntList((0,))], [Move(1, 0)], outputs=(1,))
    assert "a list that holds a list" in str(refusal(dspsim.load(data).load_method().execute))
    assert "a list that holds a list" in str(refusal(dspsim.diff, data, against="hifi4"))
