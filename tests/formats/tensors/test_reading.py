import io
import os
import pickle
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dspsim
from dspsim.formats.tensors.outputs import write_outputs
from dspsim.formats.tensors.reading import read_tensors
from dspsim.program.dtypes import SCALAR_TYPE_CODES, dtype_named
from dspsim.program.records import Dynamism, TensorSpec
from support.bits import assert_same_bits
from support.platforms import needs_posix
from support.sequences import refusal


def spec(dtype, *shape, **options):
    return TensorSpec(dtype_named(dtype), shape, tuple(range(len(shape))))._replace(**options)


@pytest.fixture
def read(tmp_path):
    def read(name, content, *specs):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        values = read_tensors([tmp_path / name], specs)
        return values[0] if len(specs) == 1 else values

    return read


def numpy_bytes(save, *args, **kwargs):
    save(stream := io.BytesIO(), *args, **kwargs)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "1 -2\n3 127",
        "1,-2\r\n3,127\r\n\r\n",
        "1,-2\r3,127\r",
        "\ufeff1;-2;\n3;127;\n;;\n",
        "1\t-2\n3\t127",
        "Frame 7 of the test\n\nleft,right\n1,-2\n3,127",
        '"1","-2"\n"3","127"',
        "# made by np.savetxt\n1.000e+00 -2.000e+00\n3.000e+00 1.27e+02",
        "[[  1  -2]\n [  3 127]]",
        "[[1, -2], [3, 127]]",
        "(1, -2), (3, 127)",
        "```csv\n1,-2\n3,127\n```",
        "const int8_t x[2][2] = {\n\t{1,-2}, /* 5, 6 */\n\t{3,127}, // 7\n};",
        "const int rows = 2;\nconst int8_t x[] = {1, -2, 3, 127};\nconst int x_len = 4;\n",
        "0x20000000 <x>:\t1\t-2\n0x20000002 <x+2>:\t3\t127\n",
        "0x20000000:\t0x01\t0xfe\t0x03\t0x7f\n",
        "0x01 0xFE 0X3 0x7f",
        "+1 -0x2 003 127.0",
        "1 \N{MINUS SIGN}2\N{NO-BREAK SPACE}3 127",
    ],
)
def test_integers_as_people_write_them(read, text):
    assert_same_bits(read("x.csv", text, spec("int8", 2, 2)), np.int8([[1, -2], [3, 127]]))


@pytest.mark.parametrize(
    "text",
    [
        "0.5 -1.25 3 inf",
        ".5f, -125e-2f, 3.f, INFINITY",
        "0,5;-1,25\n3;inf",
        "0,5\t-1,25\n3\tinf",
        '"0,5","-1,25",3,inf',
        "0x3f000000 0xBFA00000 0x40400000 0x7f800000",
        "0x1p-1 -0x1.4p0 3 Inf",
    ],
)
def test_floats_as_people_write_them(read, text):
    shape = (2, 2) if "\n" in text else (4,)
    assert_same_bits(read("x.txt", text, spec("float32", *shape)).ravel(), np.float32([0.5, -1.25, 3, np.inf]))


def test_text_keeps_wide_integers_truths_and_bare_hexadecimal(read):
    assert read("x.txt", "9007199254740993 -9223372036854775808", spec("int64", 2)).tolist() == [2**53 + 1, -(2**63)]
    assert read("x.txt", "True false 1", spec("bool", 3)).tolist() == [True, False, True]
    assert read("x.hex", "ffff\n0010\n1e10", spec("int16", 3)).tolist() == [-1, 16, 0x1E10]


@pytest.mark.parametrize(
    ("dtype", "text", "words"),
    [
        ("int8", "1\n128", "line 2: '128' is a number that int8 cannot hold"),
        ("int8", "1 0x100", "'0x100' is a number that int8 cannot hold"),
        ("uint8", "1 -1", "uint8 cannot hold"),
        ("int8", "1 2.5", "'2.5' is a number that int8 cannot hold"),
        ("int32", "1 nan", "cannot hold"),
        ("float16", "1 1e6", "float16 cannot hold"),
        ("float32", "1 1e999", "float32 cannot hold"),
        ("float32", "1 0x10", "ambiguous"),
        ("float32", "1,234;5,678", "the comma in '1,234' is ambiguous"),
        ("int32", "1,000;2", "ambiguous"),
        ("int8", "1,,2", "empty cell"),
        ("float32", "1\n(2.5)", "line 2: '(2.5)' may be a spreadsheet's negative number"),
        ("float32", '1,"1,234.5"', "the comma in '1,234.5' is ambiguous"),
        ("float32", "0,5;1.234,5", "the comma in '1.234,5' is ambiguous"),
        ("int8", "1,#DIV/0!,2", "'#div/0!' is not a number"),
        ("int8", "1,2\n3,\n5,6", "line 2: the row has 1 number(s), but line 1 has 2"),
        ("int8", "1 2\nl 2", "line 2: 'l' is not a number"),
        ("int8", "1O 2\n1 2", "line 1: '1o' is not a number"),
        ("int8", "char a[] = {1};\nchar b[] = {2};", "declares 2 arrays"),
        ("int16", "00000000: 0100 0200    ....", "line 1: this is a dump with addresses"),
        ("int8", "00000000  01 02    |..|\n00000002", "line 1: this is a dump with addresses"),
        ("int8", "// image\n@0000\n01 02", "line 2: this is a dump with addresses"),
        ("int8", ":020000000102FB\n:00000001FF", "line 1: this is a dump with addresses"),
        ("int8", "10 ff", "hexadecimal needs 0x"),
        ("int8", "1 2 3", "has 3 numbers, but int8[2] takes 2"),
        ("int8", "", "has 0 numbers"),
        ("int8", "1 2".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_text_names_the_cause(read, dtype, text, words):
    assert words in str(refusal(read, "x.txt", text, spec(dtype, 2)))


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".bin"])
@pytest.mark.parametrize("dtype", SCALAR_TYPE_CODES)
def test_what_is_written_is_read_back(tmp_path, dtype, suffix):
    array = np.arange(6).reshape(2, 3).astype(dtype_named(dtype))
    write_outputs(path := tmp_path / f"y{suffix}", [array])
    assert_same_bits(array, read_tensors([path], [spec(dtype, 2, 3)], "output")[0])
    theirs = path.read_bytes() if suffix == ".bin" else np.load(path) if suffix == ".npy" else np.load(path)["output0"]
    assert bytes(theirs) == array.tobytes()


def test_raw_bytes_follow_the_dim_order(read, tmp_path):
    layout, array = spec("int8", 1, 2, 1, 3, dim_order=(0, 2, 3, 1)), np.int8([[[[0, 2, 4]], [[1, 3, 5]]]])
    assert_same_bits(read("x.bin", bytes(range(6)), layout), array)
    write_outputs(tmp_path / "y.bin", [array], [layout])
    assert (tmp_path / "y.bin").read_bytes() == bytes(range(6))


def test_raw_sizes(read):
    assert "has 10 bytes, but int16[2, 3] takes 12" in str(refusal(read, "x.bin", bytes(10), spec("int16", 2, 3)))
    assert "2 samples, use --samples" in str(refusal(read, "x.bin", bytes(24), spec("int16", 2, 3)))
    assert "a bool is 0 or 1" in str(refusal(read, "x.bin", b"\2", spec("bool", 1)))
    bounded = {"dynamism": Dynamism.DYNAMIC_BOUND}
    assert read("x.bin", bytes(6), spec("int16", 1, 8, **bounded)).shape == (1, 3)
    assert "which dimension is shorter" in str(refusal(read, "x.bin", bytes(8), spec("int16", 4, 4, **bounded)))


def test_a_name_without_a_known_suffix_goes_by_content(read):
    assert read("x.dat", b"1 2 3", spec("int8", 3)).tolist() == [1, 2, 3]
    assert read("x.dat", b"\1\2\3", spec("int8", 3)).tolist() == [1, 2, 3]
    assert "could be text or raw bytes" in str(refusal(read, "x.dat", b"1 2", spec("int8", 3)))


def test_byte_order_and_column_major_files(read):
    array = np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3))
    assert_same_bits(read("x.npy", numpy_bytes(np.save, array), spec("int16", 2, 3)), np.int16([[0, 1, 2], [3, 4, 5]]))


@pytest.mark.parametrize(
    "arrays",
    [
        {"tokens": 1, "mask": 2},
        {"input10": 2, "input9": 1},
        {"input": 1, "mask": 2, "output": 3},
        {"forward/0/output/0": 3, "forward/0/input/1": 2, "forward/0/input/0": 1, "forward/1/input/0": 4},
    ],
)
def test_which_arrays_of_an_archive_are_the_inputs(read, arrays):
    assert read("x.npz", numpy_bytes(np.savez_compressed, **arrays), spec("int64"), spec("int64")) == [1, 2]


def test_one_array_of_an_archive_and_scalars_left_out(tmp_path):
    np.savez(tmp_path / "x.npz", a=1, b=2)
    assert read_tensors([f"{tmp_path}/x.npz:b"], [7, spec("int64")]) == [7, 2]
    assert "has no array 'c'; it has 'a', 'b'" in str(refusal(read_tensors, [f"{tmp_path}/x.npz:c"], [spec("int64")]))
    assert "has 1 tensor input(s) (int64[]), found 2" in str(
        refusal(read_tensors, [tmp_path / "x.npz"], [spec("int64")])
    )


@needs_posix("mkfifo")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[numpy_bytes(np.save, np.int8([4, 5]))], daemon=True).start()
    assert read_tensors([pipe], [spec("int8", 2)])[0].tolist() == [4, 5]


def test_pickles_are_never_loaded(read, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    array = np.array([MakesFolder()])
    for name, content in [("x.npy", numpy_bytes(np.save, array)), ("x.npz", numpy_bytes(np.savez, array))]:
        assert "never loads" in str(refusal(read, name, content, spec("int8", 1)))
    assert "not a NumPy file" in str(refusal(read, "x.npy", pickle.dumps(array), spec("int8", 1)))
    assert not (tmp_path / "unpickled").exists()


@given(st.sampled_from([np.save, np.savez, np.savez_compressed]), st.data())
def test_damage_is_an_error_or_harmless(tmp_path_factory, save, data):
    content = bytearray(numpy_bytes(save, np.arange(6, dtype=np.int8)))
    path = tmp_path_factory.getbasetemp() / "damaged.npy"
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    refusal(read_tensors, [path], [spec("int8", 6)])
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        assert isinstance(read_tensors([path], [spec("int8", 6)])[0], np.ndarray)
    except dspsim.Error as error:
        assert "damaged.npy" in str(error)


def test_a_refused_output_leaves_the_old_file(tmp_path):
    (path := tmp_path / "y.npy").write_bytes(b"old")
    assert "2 outputs" in str(refusal(write_outputs, path, [np.zeros(1), np.zeros(1)]))
    assert "cannot write" in str(refusal(write_outputs, tmp_path / "absent" / "y.npy", [np.zeros(1)]))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.h", "unsigned char x_bin[] = {\n  0x00, 0x00, 0x00, 0x3f,\n  0x00, 0x00, 0xa0, 0xbf\n};\nint x_len = 8;\n"),
        ("x.hex", "00 00 00 3F\n00 00 A0 BF\n"),
        ("x.txt", "0x1000 <x>:\t0x00\t0x00\t0x00\t0x3f\t0x00\t0x00\t0xa0\t0xbf\n"),
    ],
)
def test_a_dump_of_a_wide_tensors_bytes(read, name, text):
    assert_same_bits(read(name, text, spec("float32", 2)), np.float32([0.5, -1.25]))
    assert read(name, text, spec("int16", 4)).tolist() == [0, 0x3F00, 0, 0xBFA0 - 0x10000]
    if name == "x.hex":  # nothing says that its numbers are bytes
        assert read(name, text, spec("int16", 8)).tolist() == [0, 0, 0, 0x3F, 0, 0, 0xA0, 0xBF]
    else:
        assert "has 8 bytes, but int16[8] takes 16" in str(refusal(read, name, text, spec("int16", 8)))


def test_a_message_quotes_bare_hexadecimal_as_written(read):
    assert "line 2: 'zz' is not a number" in str(refusal(read, "x.hex", "01\nzz", spec("int8", 2)))


def test_raw_doubles_are_recognised_by_their_size(read):
    assert "NumPy's default float64" in str(refusal(read, "x.bin", np.ones(3).tobytes(), spec("float32", 3)))


def test_a_recording_of_a_method_without_inputs(read):
    assert read("x.npz", numpy_bytes(np.savez, **{"forward/0/output/0": 1, "other/0/input/0": 2})) == []
