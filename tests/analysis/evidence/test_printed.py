"""The forms in which runners print outputs and dumps. test_failed_runs.py cuts and damages the logs."""

import base64
import re

import numpy as np
import pytest

import dspsim
from dspsim.formats.device.etdump import read_etdump
from support.etdumps import write_etdump
from support.faulty_device import DEVICE, bundled, dump_of, run_device
from support.runner_logs import FORMS, MLP_SCORES, printed_log
from support.small_programs import floats, program_of

MLP = dspsim.load(DEVICE / "mlp.pte")


def copying(*arrays, **more):
    """A program whose outputs are its inputs."""
    names = [f"x{place}" for place in range(len(arrays))]
    calls = [{"op": "aten::clone.out", "self": name, "out": f"{name}y"} for name in names]
    inputs = {
        name: {"dtype": x.dtype.name, "shape": list(x.shape), **more} for name, x in zip(names, arrays, strict=True)
    }
    return program_of(*calls, inputs=inputs, outputs=[f"{name}y" for name in names])


def headline(program, inputs=None, **options):
    try:
        return str(dspsim.verify(program, inputs, **options)).splitlines()[0]
    except dspsim.Error as error:
        return f"error: {error}"


@pytest.mark.parametrize("form", FORMS)
def test_each_form_matches_and_shows_a_wrong_value_in_its_place(form):
    wrong = MLP_SCORES[0].copy()
    wrong[0, 3] = 0.647768
    for capture in (str, lambda log: re.sub(r"(?m)^(?=.)", "[12:30:01.123] ", log).replace("\n", "\r\n")):
        assert headline(MLP, log=capture(printed_log(form, MLP_SCORES)).encode()).startswith("MATCH: ")
        (mismatch,) = dspsim.verify(MLP, log=capture(printed_log(form, [wrong])).encode()).mismatches
        assert mismatch.difference.first == (((0, 3), 0.627526, 0.647768),)


@pytest.mark.parametrize("form", FORMS)
def test_integer_outputs_are_compared_exactly(form):
    arrays = [np.int8([[-128, 5, 127]]), np.int32([2**31 - 1, -17]), np.float32([0.5]), np.array([True, False])]
    program, log = copying(*arrays), printed_log(form, arrays)
    assert headline(program, arrays, log=log.encode()).startswith("MATCH: ")
    (mismatch,) = dspsim.verify(program, arrays, log=log.replace("2147483647", "2147483646").encode()).mismatches
    assert (mismatch.output, mismatch.difference.steps) == (1, 1)
    assert not headline(program, arrays, log=log.replace("-128", "-129").encode()).startswith("MATCH")
    assert not headline(program, arrays, log=printed_log(form, arrays[:3]).encode()).startswith("MATCH")


@pytest.mark.parametrize("form", FORMS)
def test_an_integer_that_is_cut_to_the_right_one_does_not_pass(form):
    ours, theirs = [np.int32([7, 12])], [np.int32([7, 123])]
    cut = printed_log(form, theirs).rpartition("123")[0] + "12"
    assert not headline(copying(*ours), ours, log=cut.encode()).startswith("MATCH")


@pytest.mark.parametrize("form", ["elements", "tensor", "zu"])
def test_a_dynamic_output_must_come_back_whole(form):
    program, x = copying(np.zeros(9, np.float32), dynamism="bounded"), np.float32([1, 2, 3, 4])
    assert headline(program, [x], log=printed_log(form, [x]).encode()).startswith("MATCH: ")
    assert not headline(program, [x], log=printed_log(form, [x[:3]]).encode()).startswith("MATCH")


def test_both_ends_of_a_long_tensor_are_compared():
    x = np.arange(300, dtype=np.float32) / np.float32(7)
    program, log = copying(x), printed_log("tensor", [x])
    assert headline(program, [x], log=log.encode()).startswith("MATCH as far as checked")
    (mismatch,) = dspsim.verify(program, [x], log=log.replace("42.7143", "42.7144").encode()).mismatches
    assert mismatch.difference.first[0].position == (299,)
    lines = log.splitlines(True)
    for lost in range(3, len(lines)):
        assert not headline(program, [x], log="".join(lines[:lost] + lines[lost + 1 :]).encode()).startswith("MATCH")


def test_an_output_of_a_type_that_the_runner_skips_is_unchecked():
    arrays = [np.float32([1.5]), np.int16([3])]
    verdict = dspsim.verify(copying(*arrays), arrays, log=printed_log("elements", arrays[:1]).encode())
    assert verdict.partial and [item.status for item in verdict.outputs] == ["match", "unchecked"]


@pytest.mark.parametrize(("form", "theirs"), [("elements", np.int8([[1] * 12])), ("tensor", np.ones((3, 4)))])
def test_a_log_of_another_type_or_shape_is_unusable(form, theirs):
    assert "does not belong to this program" in headline(MLP, log=printed_log(form, [theirs]).encode())


ENCODINGS = {
    "hex": lambda data: data.hex("\n", -32).encode(),
    "bytes": lambda data: "".join(
        f"0x{byte:02X}," + ("\r\n" if at % 16 == 15 else " ") for at, byte in enumerate(data)
    ).encode(),
    "base64": base64.encodebytes,
    "padded lines": lambda data: b"\n".join(base64.b64encode(data[at : at + 32]) for at in range(0, len(data), 32)),
}


def recorded(name):
    """With only the used part of the debug buffer."""
    files = {key: path.read_bytes() for key, path in dump_of(name).items()}
    return files | {"debug_buffer": files["debug_buffer"][: used_bytes(**files)]}


def used_bytes(etdump, debug_buffer):
    (run,) = read_etdump(etdump, debug_buffer).runs
    start = np.frombuffer(debug_buffer, np.uint8).ctypes.data
    return run.outputs[-1].ctypes.data + run.outputs[-1].nbytes - start


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_dumps_may_be_text_but_must_be_whole(encode):
    program, texts = bundled("mlp")[0], {key: encode(data) for key, data in recorded("mlp.same").items()}
    assert headline(program, **texts).startswith("MATCH: ")
    for key, text in texts.items():
        lines, middle = text.splitlines(True), len(text) // 2
        variants = [text[:middle], text[:-9], text[:middle] + b"#" + text[middle + 1 :]]
        variants += [b"".join(lines[:lost] + lines[lost + 1 :]) for lost in (0, len(lines) // 2, len(lines) - 1)]
        assert [v for v in variants if headline(program, **texts | {key: v}).startswith("MATCH")] == []


def test_the_arm_runners_log_holds_both_files():
    program, files = bundled("kws")[0], recorded("kws.differs")
    log = b"I [executorch:arm_executor_runner.cpp:1245] 1 inferences finished\n#[RUN THIS]\n"
    for name in (b"debug_buffer", b"etdump"):
        log += b'echo "%s" | base64 -d >%s.bin\n' % (base64.b64encode(files[name.decode()]), name)
    assert headline(program, etdump=log, debug_buffer=log).endswith("differ at instruction 5")
    assert headline(program, etdump=log + b"HardFault\n", debug_buffer=log).startswith("FAILED: at line 5")
    assert "no whole line" in headline(program, etdump=log[:-40], debug_buffer=log)
    assert "several runs" in headline(program, etdump=log * 2, debug_buffer=log * 2)


def test_an_etdump_is_found_in_its_static_buffer():
    program, files = bundled("mlp")[0], recorded("mlp.same")
    before = b"\xa5" * 70 + b"\0" * 8 + b"ED00" + b"\0" * 1002
    whole = {"etdump": before + files["etdump"] + b"\xa5" * 500, "debug_buffer": files["debug_buffer"] + b"\xa5" * 999}
    assert headline(program, **whole).startswith("MATCH: ")
    assert "holds no whole one" in headline(program, **whole | {"etdump": before + files["etdump"][:-8]})
    assert "holds 2 ETDumps" in headline(program, **whole | {"etdump": whole["etdump"] * 2})


def test_stepped_runs_are_told_apart_in_their_one_block():
    program = program_of(
        {"op": "aten::add.out", "self": "x", "other": "total", "out": "y"},
        {"op": "aten::copy_", "self": "total", "src": "y"},
        {"op": "aten::sym_size.int", "self": "y", "dim": 0, "out": "n"},
        inputs={"x": floats(4)},
        state={"total": np.zeros(4, np.float32)},
        outputs=["y", "n"],
    )
    inputs, runs = [np.ones(4, np.float32)], []
    for count in (1, 2, 3):
        total = np.full(4, count, np.float32)
        steps = [dspsim.TraceStep(at, "", outputs, "") for at, outputs in enumerate([[total], [total], []])]
        runs.append((steps, [total, 4]))
    verdict = dspsim.verify(program, inputs, **write_etdump(runs, stepped=True))
    assert verdict and "of 3; none fails" in str(verdict) and [item.status for item in verdict.outputs] == ["match"] * 2
    runs[1][0][0].outputs[0] = np.float32([2, 2, 9, 2])
    verdict = dspsim.verify(program, inputs, **write_etdump(runs, stepped=True))
    assert "run 2 of 3" in str(verdict) and verdict.mismatches[0].instruction == 0


def test_a_stepped_run_that_stops_early_is_no_plain_match():
    program, inputs = bundled("mlp")
    steps, outputs, _ = run_device(program, inputs)
    assert headline(program, **write_etdump([(steps, outputs)] * 2, stepped=True)).startswith("MATCH: ")
    cut = write_etdump([(steps, outputs), (steps[:2], [])], stepped=True)
    assert headline(program, **cut).startswith("MATCH as far as checked")


@pytest.mark.parametrize("name", ["mlp", "kws", "encoder"])
def test_inspect_gives_the_size_that_upstreams_runner_used(name):
    size = dspsim.inspect(bundled(name)[0]).methods[0]["debug_buffer_bytes"]
    assert 0 <= size - len(recorded(f"{name}.same")["debug_buffer"]) < 128  # the alignment of both ends
