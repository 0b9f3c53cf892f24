import pickle
import re
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dspsim
from dspsim import ErrorCode
from dspsim.api.program import executable_of
from dspsim.formats.programs.c_header import c_header_pieces
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.program.records import (
    Free,
    IntList,
    JumpFalse,
    MethodSpec,
    OperatorCall,
    Placement,
    ProgramSpec,
    TensorSpec,
)
from dspsim.sequence.saving import save_program
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.sequences import refusal
from support.small_programs import program_of

DEVICE = DATA / "device"
PTE = (DEVICE / "mlp.pte").read_bytes()
HEADER = (DEVICE / "mlp_pte.h").read_text("utf-8")


def test_all_containers_give_the_output_that_the_runner_logged():
    logged = re.findall(r"\] +(-?\d+\.\d+)\n", (DEVICE / "mlp.console.txt").read_text("utf-8"))
    names = ["mlp.pte", "mlp.bpte", "mlp_pte.h"]
    outputs = [dspsim.load(DEVICE / name).load_method().execute([np.ones((1, 40))])[0] for name in names]
    assert [f"{value:f}" for value in outputs[0].flat] == logged
    for output in outputs[1:]:
        assert_same_bits(output, outputs[0])


def test_a_bundle_keeps_its_test_set():
    [(method, [given_input], [expected])] = executable_of(
        pickle.loads(pickle.dumps(dspsim.load(DEVICE / "mlp.bpte")))
    ).spec.test_sets
    assert (method, given_input.dtype, given_input.shape, expected.shape) == ("forward", np.float32, (1, 40), (1, 12))
    assert given_input.tobytes() in (DEVICE / "mlp.bpte").read_bytes()


def c_array(spell, content=PTE):
    return "{\n" + ", ".join(map(spell, content)) + "\n};\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER.replace("\n", "\r\n"),
        "\ufeff/* © { 1, 2 } */\n#pragma once\n#include <stdint.h>\n" + HEADER.replace("\n", " // row, 0x00\n"),
        f"unsigned char model_pte[] = {c_array(hex)}unsigned int model_pte_len = {len(PTE)};\n",
        "static const int shape[] = {1, 40};\nalignas(16) const uint8_t m[6448] =\n" + c_array(str),
        "const signed char m[] = " + c_array(lambda byte: str(byte - 256 * (byte > 127))),
        'extern "C" {\nconst uint8_t m[] = ' + c_array("0X{:02X}U".format) + "}\n",
        "const uint8_t m[] = " + c_array(hex, (DEVICE / "mlp.bpte").read_bytes()),
    ],
    ids=range(7),
)
def test_headers_as_tools_write_them(text):
    assert write_pte(executable_of(text.encode()).spec) == write_pte(executable_of(PTE).spec)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"hello", "is not a .pte"),
        (bytes(100), "is not a .pte"),
        (PTE[:4] + b"ET99" + PTE[8:], "format is b'ET99'"),
        (PTE[:4] + b"BP09" + PTE[8:], "format is b'BP09'"),
        ((DEVICE / "external.ptd").read_bytes(), "give it with --data"),
        ((DEVICE / "external.npz").read_bytes(), "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (HEADER[:9000].encode(), "no closing brace"),
        (HEADER.replace("0x30, 0x0e", "0x300, 0x0e").encode(), "line 3 of the C header: '0x300' is not a byte"),
        (HEADER.encode() * 2, "holds 2 programs"),
        (HEADER.encode("utf-16"), "save it as UTF-8"),
        (b'{"target": "generic", "cases": []}', "not an op sequence"),
    ],
    ids=range(13),
)
def test_foreign_files_are_named(content, words):
    error = refusal(dspsim.load, content)
    assert words in str(error) and error.code == ErrorCode.InvalidProgram


def test_paths_that_cannot_be_read(tmp_path, monkeypatch):
    assert refusal(dspsim.load, tmp_path / "absent.pte").code == ErrorCode.AccessFailed
    assert "directory" in str(refusal(dspsim.load, tmp_path))
    assert "a path or bytes" in str(refusal(dspsim.load, 3))
    monkeypatch.setenv("DSPSIM_MAX_FILE_BYTES", "100")
    assert "set DSPSIM_MAX_FILE_BYTES" in str(refusal(dspsim.load, DEVICE / "mlp.pte"))


@pytest.mark.parametrize("name", ["mlp.pte", "mlp.bpte"])
def test_every_truncation_is_refused(name):
    content = (DEVICE / name).read_bytes()
    for size in range(0, len(content) - 32, 37):
        assert refusal(dspsim.load, content[:size]).code == ErrorCode.InvalidProgram


@settings(max_examples=150)
@given(st.sampled_from(["mlp.pte", "mlp.bpte", "external.ptd"]), st.data())
def test_damage_raises_nothing_but_our_error(name, data):
    content = bytearray((DEVICE / name).read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        word = data.draw(st.sampled_from([0, 1, 255, 2**31 - 1, 2**31, 2**32 - 1]))
        struct.pack_into("<I", content, 2 * data.draw(st.integers(0, min(len(content), 3000) // 2 - 2)), word)
    try:
        program = dspsim.load(DEVICE / "external.pte", content) if name.endswith("ptd") else dspsim.load(content)
        assert program.method_names
    except dspsim.Error as error:
        assert error.code in (ErrorCode.InvalidProgram, ErrorCode.InvalidExternalData, ErrorCode.OutOfResources)


TENSOR = TensorSpec(np.dtype("int32"), (2, 2), (0, 1), placement=Placement(1, 0))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"outputs": (1,)}, "refers to value 1, but there are 1 values"),
        ({"instructions": [OperatorCall("aten::abs.out", (0, -1))]}, "instruction 0: refers to value -1"),
        ({"instructions": [JumpFalse(0, 2)]}, "jumps to 2"),
        ({"values": [3], "instructions": [Free(0)]}, "not a tensor"),
        ({"values": [TENSOR, IntList((0,))]}, "not an integer"),
        ({"arena_sizes": (0, 15)}, "takes bytes 0 to 16 of arena 1, which has 15"),
        ({"arena_sizes": (0,)}, "placed in arena 1"),
        ({"values": [TENSOR._replace(placement=Placement(1, 2))]}, "misaligned"),
        ({"values": [TENSOR._replace(dim_order=(1, 1))]}, "no permutation"),
        ({"values": [TENSOR._replace(shape=(2, -2))]}, "negative size"),
        ({"values": [TENSOR._replace(shape=(1,) * 17)]}, "rank 17"),
        ({"values": [TENSOR._replace(shape=(2**30, 2**30))]}, "too many elements"),
        ({"values": [TENSOR._replace(shape=(9, 9), placement=None, data=np.zeros(4, np.uint8))]}, "needs 324 bytes"),
    ],
)
def test_a_pte_that_makes_no_sense_is_refused(changes, words):
    method = MethodSpec("forward", [TENSOR], (0,), (0,), [], (0, 32))
    assert executable_of(write_pte(ProgramSpec([method]))).spec.methods == [method]
    error = refusal(dspsim.load, write_pte(ProgramSpec([method._replace(**changes)])))
    assert words in str(error) and error.code == ErrorCode.InvalidProgram


@pytest.mark.parametrize("weights", [DEVICE / "external.ptd", DATA / "formats" / "external.v0.6.ptd"])
def test_external_weights_give_the_recorded_output(weights):
    recorded = np.load(DEVICE / "external.npz")
    for data in (weights, weights.read_bytes(), [weights]):
        [output] = dspsim.load(DEVICE / "external.pte", data=data).load_method().execute([recorded["input"]])
        assert_same_bits(output, recorded["output"])


def test_missing_or_wrong_external_weights():
    program, weights = DEVICE / "external.pte", (DEVICE / "external.ptd").read_bytes()
    for data in (None, weights.replace(b"\1\0\0\0w", b"\1\0\0\0v")):
        error = refusal(dspsim.load(program, data).load_method)
        assert "needs the tensors 'w'" in str(error) and error.code == ErrorCode.InvalidExternalData
    reshaped = weights.replace(struct.pack("<2i", 5, 3), struct.pack("<2i", 3, 5))
    assert "needs 'w' as float32[2, 5, 3], but the .ptd file has float32[2, 3, 5]" in str(
        refusal(dspsim.load, program, reshaped)
    )
    assert "truncated" in str(refusal(dspsim.load, program, weights[:-1]))
    assert "not a .ptd file" in str(refusal(dspsim.load, program, PTE))


def test_files_of_weights_must_agree_on_a_tensor_that_they_repeat():
    program, weights = DEVICE / "external.pte", (DEVICE / "external.ptd").read_bytes()
    assert dspsim.load(program, [weights, weights]).load_method().name == "forward"
    retrained = weights[:-1] + bytes([weights[-1] ^ 1])
    assert "hold different data for" in str(refusal(dspsim.load, program, [weights, retrained]))


def test_an_early_file_of_weights_is_compared_tensor_by_tensor():
    early = (DATA / "formats" / "external.v0.6.ptd").read_bytes()
    size = struct.pack("<Q", 136)  # of its one segment
    assert size in early
    longer = early.replace(size, struct.pack("<Q", 140)) + b"next"
    assert dspsim.load(DEVICE / "external.pte", [longer, DEVICE / "external.ptd"]).load_method().name == "forward"


def test_an_unknown_schema_version_is_refused():
    data = bytearray((MODELS / "kws_dscnn.pte").read_bytes())
    (root,) = struct.unpack_from("<I", data)
    fields = root - struct.unpack_from("<i", data, root)[0] + 4
    data[fields : fields + 2] = data[fields + 2 : fields + 4]  # the version now reads the next field, which is not 0
    with pytest.raises(dspsim.Error, match=r"schema version is [1-9]\d*; dspsim reads version 0") as caught:
        dspsim.load(bytes(data))
    assert caught.value.code == ErrorCode.InvalidProgram


@pytest.mark.parametrize("size", [0, 5, 16, 100])
def test_a_header_is_the_same_however_the_program_is_cut(size):
    data = bytes(range(150, 150 + size))
    rows = [", ".join(f"0x{byte:02x}" for byte in data[at : at + 16]) + "," for at in range(0, size, 16)]
    lines = b"".join(c_header_pieces([data[:3], b"", memoryview(data)[3:40], data[40:]])).decode().split("\n")
    assert lines[1:] == [*rows, "};", ""]


@pytest.mark.parametrize("suffix", [".pte", ".h"])
def test_saving_a_program_copies_none_of_its_weights(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("dspsim.formats.programs.c_header._PIECE", 1 << 14)
    weight = {"w": {"dtype": "int8", "shape": [4_000_000], "data": 3}}
    spec = executable_of(program_of(("aten::neg.out", {"self": "w", "out": "y"}), constants=weight)).spec
    tracemalloc.start()
    try:
        save_program(tmp_path / f"p{suffix}", spec)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()
    assert (tmp_path / f"p{suffix}").stat().st_size > 4_000_000
