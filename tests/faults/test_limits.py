"""Each limit lets its own figure through, refuses one more, and says how to raise it."""

import io
import json
import os
import re
import tracemalloc
import zipfile
from unittest import mock

import numpy as np
import pytest

import dspsim
from dspsim import limits
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.formats.tensors.reading import open_tensors
from dspsim.program.records import MethodSpec, Move, OperatorCall, Placement, ProgramSpec, TensorSpec
from support import DATA, ROOT
from support.platforms import needs_posix
from support.sequences import document, identity, loaded, op, refusal

LIMITS = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
BYTES = np.dtype("uint8")


def pte(values=(), outputs=(), instructions=(), arenas=(0,)):
    return write_pte(ProgramSpec([MethodSpec("forward", values, (), outputs, instructions, arenas)]))


def planned(size, **fields):
    return TensorSpec(BYTES, (size,), (0,), placement=Placement(1, 0), **fields)


def run(data):
    return dspsim.load(data).load_method().execute()


def filled(count, size):
    constants = {f"c{number}": {"dtype": "int8", "shape": [size], "data": 1} for number in range(count)}
    return document([], outputs=["c0"], constants=constants)


def misaligned_constants():
    values = [TensorSpec(np.dtype("int16"), (50,), (0,), data=np.zeros(103, BYTES)[at:][:100]) for at in (1, 3)]
    dspsim.Program(ProgramSpec([MethodSpec("forward", values, (), (), (), (0,))])).load_method()


def negations(count):
    return loaded(document([op("aten::neg.out", "x", self="x")] * count, {"x": "int8[100]"}, ["x"])).load_method()


MLP = DATA / "device" / "mlp.pte"
AT_THE_LIMIT = {
    "a file": ("FILE_BYTES", MLP.stat().st_size, lambda: dspsim.load(MLP)),
    "arenas": ("ARENA_BYTES", 300, lambda: run(pte([planned(1)], arenas=(0, 100, 200)))),
    "an unplanned output": ("ARENA_BYTES", 50, lambda: run(pte([planned(50)._replace(placement=None)], (0,)))),
    "one output many times": ("ARENA_BYTES", 500, lambda: run(pte([planned(100)], (0,) * 5, arenas=(0, 100)))),
    "initial values in one place": (
        "ARENA_BYTES",
        300,
        lambda: run(pte([planned(100, data=np.ones(100, BYTES))] * 3, arenas=(0, 100))),
    ),
    "copies of constants": ("ARENA_BYTES", 200, misaligned_constants),
    "filled constants": ("ARENA_BYTES", 400, lambda: loaded(filled(4, 100))),
    "a call's result": ("ARENA_BYTES", 400, lambda: dspsim.call("aten::full.out", [100], 1.0)),
    "a trace": ("TRACE_BYTES", 300, lambda: negations(3).trace([np.ones(100, np.int8)])),
    "values": ("VALUES", 7, lambda: run(pte([1] * 7))),
    "instructions": ("INSTRUCTIONS", 5, lambda: run(pte([1], instructions=[Move(0, 0)] * 5))),
    "instructions of a sequence": ("INSTRUCTIONS", 5, lambda: negations(5)),
    "instructions executed": ("EXECUTED", 5, lambda: run(pte([1], instructions=[Move(0, 0)] * 5))),
    "instructions traced": ("EXECUTED", 5, lambda: negations(5).trace([np.ones(100, np.int8)])),
}


@pytest.mark.parametrize("name", AT_THE_LIMIT)
def test_a_limit_is_exact_and_can_be_raised(name, monkeypatch):
    suffix, amount, work = AT_THE_LIMIT[name]
    monkeypatch.setenv(f"DSPSIM_MAX_{suffix}", str(amount - 1))
    error = refusal(work)
    assert error.code == dspsim.ErrorCode.OutOfResources
    assert f"past the limit of {amount - 1:,}; set DSPSIM_MAX_{suffix} to raise it" in str(error)
    monkeypatch.setenv(f"DSPSIM_MAX_{suffix}", str(amount))
    work()


def test_scratch_memory(monkeypatch):
    a = np.ones((64, 64), np.float32)
    monkeypatch.setenv("DSPSIM_MAX_SCRATCH_BYTES", "1000")
    assert "set DSPSIM_MAX_SCRATCH_BYTES" in str(refusal(dspsim.call, "aten::mm.out", a, a))
    monkeypatch.setenv("DSPSIM_MAX_SCRATCH_BYTES", "1000000")
    assert (dspsim.call("aten::mm.out", a, a) == 64).all()


@needs_posix("/dev/zero")
def test_a_stream_without_end(monkeypatch):
    monkeypatch.setenv("DSPSIM_MAX_FILE_BYTES", "3000000")
    assert "set DSPSIM_MAX_FILE_BYTES" in str(refusal(dspsim.load, "/dev/zero"))


def test_rank():
    assert loaded(identity(f"int8{[1] * 16}")).load_method().execute([np.ones([1] * 16, np.int8)])[0].ndim == 16
    assert "rank 17 is past ExecuTorch's limit of 16" in str(refusal(loaded, identity(f"int8{[1] * 17}")))
    assert "limit of 16" in str(refusal(dspsim.load, pte([TensorSpec(BYTES, (1,) * 17, tuple(range(17)))])))
    assert "limit of 16" in str(refusal(dspsim.call, "aten::unsqueeze_copy.out", np.ones([1] * 16), 0))


@pytest.mark.parametrize(("depth", "refused"), [(32, False), (33, True), (100_000, True)])
def test_nesting(depth, refused):
    text = b'{"version": 1, "outputs": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"
    assert ("past the limit of 32" in str(refusal(dspsim.load, text))) == refused


@pytest.mark.parametrize("text", ["4G", "-1", "1e9", "9" * 30])
def test_a_limit_that_is_no_whole_number(text, monkeypatch):
    monkeypatch.setenv("DSPSIM_MAX_FILE_BYTES", text)
    assert "DSPSIM_MAX_FILE_BYTES must be a whole number" in str(refusal(dspsim.load, MLP))


def large_file(folder):
    (path := folder / "large.pte").write_bytes(bytes(2**23 + 1))
    return mock.patch.dict(os.environ, DSPSIM_MAX_FILE_BYTES=str(2**23))(lambda: dspsim.load(path))


def npy_header(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "|u1", "fortran_order": False, "shape": shape})
    return file.getvalue()


def packed_array(folder):
    with zipfile.ZipFile(folder / "x.npz", "w") as archive:
        archive.writestr("x.npy", npy_header((2**40,)))
    return lambda: open_tensors(folder / "x.npz")[0].read()


def long_npy_header(folder):
    (folder / "x.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{}")
    return lambda: open_tensors(folder / "x.npy")


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (large_file, "DSPSIM_MAX_FILE_BYTES"),
        (packed_array, "DSPSIM_MAX_FILE_BYTES"),
        (long_npy_header, "truncated or damaged"),
        (lambda folder: lambda: run(pte([planned(1)], arenas=(0, 2**32 + 1))), "DSPSIM_MAX_ARENA_BYTES"),
        (lambda folder: lambda: loaded(filled(5, 2**30)), "DSPSIM_MAX_ARENA_BYTES"),
        (lambda folder: lambda: dspsim.call("aten::full.out", [2**20, 2**20], 1.0), "DSPSIM_MAX_ARENA_BYTES"),
    ],
)
def test_a_refusal_comes_before_the_memory_is_taken(prepare, words, tmp_path):
    work = prepare(tmp_path)
    assert words in str(refusal(work))
    tracemalloc.start()
    try:
        refusal(work)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_thousands_of_missing_operators_are_counted_and_the_first_explained():
    calls = [OperatorCall(f"x::{number}", ()) for number in range(1000)]
    lines = str(refusal(run, pte(instructions=calls))).splitlines()
    assert "uses 1000 missing" in lines[0] and len(lines) == 53 and lines[-2] == "  and 950 more"
    assert "--kernels" in lines[-1]


def test_the_manual_states_every_limit():
    rows = re.findall(
        r"^\|.*\| ([\d,]+)( [MG]iB)? \| `(\w+)` \|$", (ROOT / "docs" / "limits.md").read_text("utf-8"), re.MULTILINE
    )
    unit = {"": 1, " MiB": 2**20, " GiB": 2**30}
    stated = {variable: json.loads(number.replace(",", "")) * unit[name] for number, name, variable in rows}
    assert stated == {limit.variable: limit.default for limit in LIMITS}
