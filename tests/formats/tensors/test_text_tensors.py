"""Text is read as what its writer meant, or refused by line."""

import io
import json
import wave
from pathlib import Path

import numpy as np
import pytest

from dspsim.program.dtypes import SCALAR_TYPE_CODES, dtype_named
from support.command_line import command

STREAM = {"dtype": "int16", "shape": [1, 1600], "dynamism": "bounded"}
PICTURE = {"dtype": "int8", "shape": [1, 3, 2, 2], "dim_order": "channels_last"}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_program(inputs, **instruction):
    instruction = instruction or {"op": "aten::clone.out", "self": "x"}
    Path("p.json").write_text(
        json.dumps({"version": 1, "inputs": inputs, "instructions": [instruction | {"out": "y"}]})
    )


def run(declared, name, content, *options):
    """The input as the method saw it, or the message of the refusal."""
    write_program({"x": declared})
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    outcome = command("run", "p.json", "-i", name, "-o", "y.npy", *options)
    return outcome.err if outcome.status else np.load("y.npy").ravel().tolist()


def xxd(data, declared=True):
    lines = ",\n".join("  " + ", ".join(f"0x{b:02x}" for b in data[at : at + 12]) for at in range(0, len(data), 12))
    return f"unsigned char x[] = {{\n{lines}\n}};\nunsigned int x_len = {len(data)};\n" if declared else lines + "\n"


@pytest.mark.parametrize("declared", ["int16[1, 4]", STREAM])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", "Run 3\n\nlevel [mV]\n8\n\n-2\n3\n100\n\n"),
        ("x.csv", "Run 3,,\n,8,\n,-2,\n,,\n,3,\n,100,\n"),
        ("x.csv", 'Report\n""\nlevel\n8\n-2\n3\n100\n'),
        ("x.csv", "adc1: 12 bit\n8\n-2\n3\n100\n"),
        ("x.dat", "# level in µV\n8\n-2\n3\n100\n"),
        ("x.dat", "µV\n8\n-2\n3\n100\n".encode("latin-1")),
        ("x.h", "const int16_t x[] = {010, (int16_t)0xFFFE,\n (short) 3, 0144};"),
        ("x.txt", "results\nout[0] = 8\nout[1] = -2\nout[2] = 3\nout[3] = 100\n"),
        ("x.txt", "(gdb) x/4dh buf\n0x4020 <buf>:\t8\t-2\t3\n0x4026 <buf+6>:\t100\n(gdb) "),
        ("x.txt", "(gdb) p buf\n$1 = {8, -2, 3, 100}\n(gdb) "),
        ("x.h", "#ifndef X_H\n#include <stdint.h>\nint16_t x[] = {8, -2, 3, 100};\n#endif\n"),
        ("x.h", "#if A\n# include <stdint.h>\n# if B\n# endif\n#endif\nint16_t x[] = {8, /* it's */ -2, 3, 100};\n"),
        ("x.txt", "8 #iface 0\n-2\n#included later\n3\n# if in doubt, ask\n100\n"),
        ("x.txt", "out[0]: 8 -2 3 100\n"),
        ("x.txt", "out[0]=8, out[1]=-2, out[2]=3, out[3]=100\n"),
        ("x.txt", "array([  8,  -2,   3,\n       100], dtype=int16)"),
        ("x.txt", "tensor([[  8,  -2,   3, 100]], dtype=torch.int16)"),
    ],
)
def test_what_tools_write_is_read(declared, name, text):
    assert run(declared, name, text) == [8, -2, 3, 100]


@pytest.mark.parametrize(
    ("declared", "text", "words"),
    [
        (STREAM, "#N/A\n5\n\n1\n", "line 1: '#n/a' is not a number"),
        (STREAM, "level\nabout -3\n5\n", "line 3: 'about -3' above this line may be the first number"),
        (STREAM, "level\n~3\n5\n", "line 2: '~3' is not a number"),
        (STREAM, "[\n 1,\n 2", "ends inside brackets"),
        (STREAM, "[1,\n 2,\n x3, 4]", "line 3: 'x3' is not a number"),
        (STREAM, "[1,\n 2,, 4]", "line 2: '' is an empty cell"),
        (STREAM, "1 000;2 000\n", "line 1: '1 000' is not one number"),
        ("int16[1, 4]", "0,5\n1,7\n", "line 1: the row has 2 numbers"),
        (STREAM, 'level\n""\n5\n', "line 2: '' is an empty cell"),
        (STREAM, "NA\n5\n", "line 1: 'na' is not a number"),
        (STREAM, '5\n""\n1\n', "line 2: '' is an empty cell"),
        (STREAM, "5\t\t1\n", "line 1: '' is an empty cell"),
        (STREAM, ",5,1\n", "line 1: '' is an empty cell"),
        (STREAM, "5,1,\n", "line 1: '' is an empty cell"),
        (STREAM, "0\n5\n1\n", "line 1: this may be a header of numbers"),
        (STREAM, "a,b,c\n5,1\n", "line 2: the row has 2 numbers, but the header names 3"),
        (STREAM, "time,value\n0,5\n1,7\n2,9\n", "line 2: the row has 2 numbers, but int16[1, 1600] takes 1600"),
        (STREAM, "0,5 1,25\n", "line 1: '5 1' is not one number; write decimal points"),
        (STREAM, "[1, 2,\n3, 4", "ends inside brackets"),
        (STREAM, "[1 2 ... 8 9]", "the printout leaves numbers out"),
        (STREAM, "$1 = {1, 0 <repeats 16 times>}", "the printout leaves numbers out"),
        (STREAM, "$1 = {49 '1', 50 '2'}", "these are characters"),
        (STREAM, '(gdb) p buf\n$1 = "a\\003"\n', "line 2: these are characters"),
        (STREAM, "4fb4843f2dc01d4093c67d3fc9347ac0\n", "as `xxd -r -p` does"),
        (STREAM, "out[0] = 1\nout[2] = 3\n", "line 2: expected out[1]"),
        (STREAM, "0x10 <x>:\t1\t2\n0x12 <x+2>:\t3\t4\n", "holds numbers of 1 byte(s), but int16 takes 2"),
        (STREAM, "0x01 0x02\n", "could hold bytes or int16 elements"),
        (STREAM, "0x20000000: 10 20 30 40\n", "dump binary memory"),
        (STREAM, "20000000 = 10 20 30 40\n", "dump binary memory"),
        (STREAM, "0000000   1000  -1000\n0000004\n", "dump binary memory"),
        (STREAM, "out: tensor([[8],\n  [5]])", "line 1: 'out:' is not a number"),
        (STREAM, "short x[] = {1,\n#if 0\n2,\n#endif\n3};", "line 2: '#if' is not a number"),
        (STREAM, "short x[] = {1,\n# if 0\n2,\n# endif\n3};", "line 4: '#' is not a number"),
        (STREAM, 'short x[] = {1,\n# include "more.h"\n3};', "line 2: '#' is not a number"),
        (STREAM, "short x[] = {1, '2'};", "line 1: these are characters"),
        (STREAM, "short x[] = {'1', '2'};", "line 1: these are characters"),
        (STREAM, "3, 4]", "line 1: the text begins inside brackets"),
        (STREAM, "0 [8]\n1 [5]\n", "line 1: there are numbers beside the brackets"),
        (STREAM, "out[0] = 8 (0x08)\nout[1] = 5 (0x05)\n", "line 1: there are numbers beside the brackets"),
        (STREAM, "out[0] = 8, 16\nout[1] = 5, 10\n", "line 1: the row has 2 numbers"),
        (STREAM, "5\n#¡VALOR!\n1\n", "line 2: '#¡valor!' is not a number"),
        (STREAM, "0x10:\t1\t2\n0x14:\t3\t4\n0x1c:\t7\t8\n", "line 3: the address does not follow"),
        (STREAM, "0x10:\t1\t2\n0x10:\t1\t2\n", "line 2: the address does not follow"),
        (STREAM, "0x10:\t0x01\t0x02\n0x14:\t0x05\t0x06\n", "line 2: the address does not follow"),
        ("int16[4]", "0x10:\t8\t0\n0x12:\t-2\t-1\n", "holds numbers of 1 byte(s), but int16 takes 2"),
        ("float32[3]", "0x10:\t-2.0000004768371582\t0\n0x20:\t0\n", "holds numbers of 8 byte(s)"),
        ("float32[2]", "0x10 <x>:\t0\t1056964608\n", "line 1: '1056964608' may be a float's bits"),
        ("float32[2]", "(gdb) p/o x\n$1 = {0, 07700000000}", "line 2: '07700000000' may be a float's bits"),
        ("float32[2]", "1.234;0,5\n", "line 1: the comma in '0,5' is ambiguous"),
        ("float32[3]", "-2.270;980;3.225\n", "line 1: the point in '-2.270' is ambiguous"),
        ("int16[1, 6]", "0,5\n1,7\n2,9\n", "line 1: the row has 2 numbers"),
        ("int16[2, 3]", "1,4\n2,5\n3,6\n", "line 1: the row has 2 numbers, but int16[2, 3] takes 3 or 6"),
        ("int16[2, 3]", "[[1, 4], [2, 5], [3, 6]]", "line 1: the row has 2 numbers"),
        ("int16[2, 3]", ",a,b\n0,2,5\n1,3,6\n", "line 2: the first column has no name"),
    ],
)
def test_what_does_not_fit_is_refused(declared, text, words):
    assert words in run(declared, "x.csv", text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b,c,d,label\n" + "1,2,3,4,0\n" * 4, "line 2: the row has 5 numbers, but int16[1, 4] takes 4"),
        ("1,2,3\n" * 4, "line 1: the row has 3 numbers"),
        ("1,2,3,4\n1,2,3,\n1,2,3,4,5\n", "line 2: the row has 3 number(s), but line 1 has 4"),
        ("0,1,2,3\n9,8,7,6\n", "line 1: this may be a header of numbers"),
    ],
)
def test_each_row_of_a_data_set_must_fit(text, words):
    assert words in run("int16[1, 4]", "x.csv", text, "--samples")


@pytest.mark.parametrize(
    ("declared", "name", "text"), [("int16[1, 2]", "x.txt", "0\t1\n9\t8\n"), ("int16[1, 1]", "x.csv", "0\n9\n8\n")]
)
def test_a_header_of_column_numbers_is_no_sample(declared, name, text):
    assert "line 1: this may be a header of numbers" in run(declared, name, text, "--samples")


def test_gdb_may_show_one_buffer_for_each_sample():
    stop = "(gdb) x/3fw buf\n0x555555558020 <buf>:\t{}\t123456792\n0x555555558028 <buf+8>:\t1e+10\n"
    text = stop.format(0.5) + stop.format(-2)
    assert run("float32[3]", "x.txt", text, "--samples") == [0.5, 123456792, 1e10, -2, 123456792, 1e10]


def test_points_between_semicolons_are_decimal_if_one_must_be():
    assert run("float32[2]", "x.csv", "1.125;0.125\n") == [1.125, 0.125]


def test_a_list_may_be_wrapped_where_its_length_is_known():
    assert run("int16[2, 5]", "x.txt", "0 1 2 3\n4 5 6 7\n8 9\n") == list(range(10))


@pytest.mark.parametrize("dtype", SCALAR_TYPE_CODES)
@pytest.mark.parametrize("count", [1, 3])
def test_a_byte_array_gives_what_its_bytes_give(dtype, count):
    values = (np.arange(12 * count) % 5).astype(dtype_named(dtype)).reshape(count, 3, 2, 2)
    memory, options = values.transpose(0, 2, 3, 1).tobytes(), ["--frames"] if count > 1 else []
    expected = (values.view("u2") if dtype == "bfloat16" else values).ravel().tolist()
    for name, content in ("x.bin", memory), ("x.h", xxd(memory)), ("x.txt", xxd(memory, declared=False)):
        assert run(PICTURE | {"dtype": dtype}, name, content, *options) == expected


def test_a_byte_array_may_be_shorter_than_a_bound():
    assert run(STREAM, "x.h", xxd(np.int16([1000, -1000]).tobytes())) == [1000, -1000]


@pytest.mark.parametrize(
    "words",
    [
        "run",
        "run --samples",
        "run --json",
        "check",
        "profile",
        "diff --against generic",
        "diff --against generic --samples",
        "golden -o g.h",
        "reduce --instruction 0 -o r.json",
        "verify --expected y.npy",
    ],
)
def test_the_summary_says_that_numbers_were_read_in_logical_order(words):
    assert run(PICTURE, "x.txt", " ".join(map(str, range(12)))) == list(range(12))
    Path("x.bin").write_bytes(np.load("y.npy").transpose(0, 2, 3, 1).tobytes())
    name, *options = words.split()
    assert "logical order" in " ".join(command(name, "p.json", "-i", "x.txt", *options).out.split())
    assert "logical order" not in " ".join(command(name, "p.json", "-i", "x.bin", *options).out.split())


def test_expected_outputs_are_read_as_strictly():
    run("int16[2, 3]", "x.csv", "1,2,3\n4,5,6\n")
    Path("y.csv").write_text("1,2\n3,4\n5,6\n")
    assert "y.csv, line 1: the row has 2" in command("verify", "p.json", "-i", "x.csv", "--expected", "y.csv").err


def test_text_and_headers_are_not_taken_for_raw_bytes():
    assert "holds numbers as text" in run(STREAM, "x.bin", "10\n20\n")
    assert "save it as UTF-8" in run(STREAM, "x.dat", "10\n20\n".encode("utf-16"))
    with wave.open(stream := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8))
    assert "no WAV; convert it" in run(STREAM, "x.pcm", b"fLaC\0\0\0\x22")
    assert "a WAV file" in run(STREAM, "x.h", xxd(stream.getvalue()))


@pytest.mark.parametrize("name", ["x.csv", "x.bin", "x.npy"])
def test_a_huge_file_is_refused_unread(name, monkeypatch):
    monkeypatch.setenv("DSPSIM_MAX_FILE_BYTES", str(2**22))  # reading the file would give this limit's message
    write_program({"x": "int8[4]"})
    with open(name, "wb") as file:
        if name == "x.npy":
            np.lib.format.write_array_header_1_0(file, {"descr": "|i1", "fortran_order": False, "shape": (2**23,)})
        file.truncate(2**23)
    message = command("run", "p.json", "-i", name).err
    assert f"has {2**23} " in message and "int8[4] takes 4" in message


def test_folders_of_inputs_must_hold_the_same_samples():
    write_program({"a": "int32[1]", "b": "int32[1]"}, op="aten::sub.out", self="a", other="b")
    for name in ("a/s1.txt", "a/s2.txt", "b/s1.txt", "b/s3.txt", "c/t1.txt", "c/t2.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(b"1")
    assert "'s2' would be paired with 's3'" in command("run", "p.json", "-i", "a", "-i", "b").err
    assert command("run", "p.json", "-i", "a", "-i", "c").status == 0


def test_arrays_with_the_names_of_inputs_and_outputs_go_by_name():
    write_program({"a": "int32[1]", "b": "int32[1]"}, op="aten::sub.out", self="a", other="b")
    np.savez("x.npz", y=[9], b=[1], a=[10])
    np.savez("stack.npz", b=[[1], [2]], y=[[9], [8]], a=[[10], [10]])
    np.savez("half.npz", b=[1], other=[10])
    assert command("run", "p.json", "-i", "x.npz", "--json").json["outputs"][0]["values"] == [9]
    assert command("run", "p.json", "-i", "x.npz:b", "-i", "x.npz:a", "--json").json["outputs"][0]["values"] == [-9]
    for name in ("x.npz", "stack.npz"):
        assert command("verify", "p.json", "-i", name, "--expected", name).status == 0
    assert "half.npz:b is not in the place of the input 'b'" in command("run", "p.json", "-i", "half.npz").err
