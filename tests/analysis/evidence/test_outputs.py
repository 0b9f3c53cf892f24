"""`verify` against a console log, expected outputs, a trace file and a bundle's own outputs."""

import re

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import ProgramSpec
from dspsim.testing import assert_bit_exact
from support.faulty_device import DEVICE, bundled, dump_of
from support.small_programs import floats, linear_chain, program_of

MLP = DEVICE / "mlp.pte"
LOG = (DEVICE / "mlp.console.txt").read_text("utf-8")
WRONG_LOG = LOG.replace("0.627526", "0.668011")  # two steps higher
CAPTURES = {
    "plain": lambda log: log.encode(),
    "crlf": lambda log: log.replace("\n", "\r\n").encode(),
    "stamped": lambda log: re.sub(r"(?m)^I", "[Fri 12:30:01.123456] I", log).encode(),
    "coloured": lambda log: re.sub(r"(?m)^(.+)$", "\x1b[0;32m\\1\x1b[0m", log).encode(),
    "chatter": lambda log: log.replace("\n", "\ntemperature 36.500000\n1.000000\nI 0:1 fan.cpp:3] 2.000000\n").encode(),
    "bare": lambda log: re.sub(r"(?m)^.*\] ", "", log).replace("\n", "\nrssi -4.000000\n\n").encode(),
    "noise": lambda log: b"\xff\xfe\x00\x80boot\n" + log.encode(),
    "utf-16": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
}


def test_the_stock_runners_log_matches(command):
    status, text = command("verify", MLP, "--log", DEVICE / "mlp.console.txt")
    assert status == 0
    assert "to the six decimals" in text and "5 instructions unchecked" in text and "all ones" in text


@pytest.mark.parametrize("capture", CAPTURES.values(), ids=CAPTURES)
def test_logs_read_the_same_however_they_were_captured(capture):
    assert dspsim.verify(MLP, log=capture(LOG)).outputs[0].status == "match"
    (mismatch,) = dspsim.verify(MLP, log=capture(WRONG_LOG)).mismatches
    assert (mismatch.output, mismatch.instruction, mismatch.suspects) == (0, 4, (0, 1, 2, 3))
    assert (mismatch.difference.steps, mismatch.difference.first) == (2, (((0, 3), 0.627526, 0.668011),))


def test_a_log_is_not_taken_for_a_bundles_own_inputs():
    verdict = dspsim.verify(DEVICE / "mlp.bpte", [np.ones((1, 40))], log=LOG.encode())
    assert verdict and not any("bundled" in note for note in verdict.notes)


@pytest.mark.parametrize("lost", [slice(-5, None), slice(-8, -7)])
def test_a_log_with_lines_missing_says_so(lost):
    lines = LOG.splitlines()
    del lines[lost]
    verdict = dspsim.verify(MLP, log="\n".join(lines).encode())
    assert not verdict and not verdict.mismatches and re.search(r"only (7|11) of the 12 values", verdict.failure)


def test_a_wrong_value_in_a_cut_log_does_not_pass_for_a_later_one():
    cut = LOG[: LOG.index("-0.161942")] + "0.344127"
    assert not dspsim.verify(MLP, log=cut.encode())


def test_every_boot_in_a_log_is_checked():
    assert "run 2 of 3" in str(dspsim.verify(MLP, log=(LOG + WRONG_LOG + LOG).encode()))


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("", "holds no output values"),
        (LOG[: LOG.index("0.242913")], "holds no output values"),
        ("E 00:01 executorch:method.cpp:9] KernelCall failed at instruction 0:2", "reported: KernelCall failed"),
        (LOG.replace("size 208", "size 4096"), "does not belong to this program: its planned buffer 0"),
        (LOG.replace("First 12", "First 10"), "prints 10 elements of output 0, which has 12"),
        (LOG.replace("of output 0", "of output 1"), "no tensor output 1"),
        (LOG.replace("method forward", "method \x07other"), r"another method, '\\x07other'"),
    ],
    ids=["empty", "cut", "failed", "arena", "count", "output", "method"],
)
def test_unusable_logs(log, cause):
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.verify(MLP, log=log.encode())


def test_a_log_of_integer_outputs_checks_nothing():
    with pytest.raises(dspsim.Error, match=r"nothing could be checked.*as if they were floats"):
        dspsim.verify(linear_chain(1)[0], log=b"First 20 elements of output 0:\n" + b"  0.000000\n" * 20)


def test_expected_outputs_in_files(command, tmp_path):
    program, inputs = bundled("kws")
    (output,) = program.load_method().execute(inputs)
    output.tofile(tmp_path / "right.bin")
    assert command("verify", DEVICE / "kws.bpte", "--expected", tmp_path / "right.bin")[0] == 0
    output[0, 7] = np.nan
    np.save(tmp_path / "wrong.npy", output[0])
    status, found = command("verify", DEVICE / "kws.bpte", "--expected", tmp_path / "wrong.npy", "--lsb", 9, "--json")
    assert status == 1 and found["counts"]["unchecked"] == 16
    assert [(item["instruction"], item["output"], item["count"]) for item in found["mismatches"]] == [(15, 0, 1)]
    assert command("verify", MLP, "--expected", tmp_path / "wrong.npy")[1].count("give the inputs") == 1


def test_expected_outputs_of_another_shape_or_number_are_unusable():
    program, inputs = linear_chain(1)
    for expected, cause in [([np.zeros((32, 16), np.int8)], r"gives int8\[16, 32\]"), ([], "has 1 output")]:
        with pytest.raises(dspsim.Error, match=cause):
            dspsim.verify(program, inputs, expected=expected)


def test_outputs_alone_can_point_to_another_target():
    program, inputs = linear_chain(3)
    verdict = dspsim.verify(program, inputs, expected=program.load_method(target="reference").execute(inputs))
    assert verdict.matching_targets == ["reference", "vision"]
    assert str(verdict).startswith("MISMATCH, but reference and vision agree with the expected outputs")


def test_a_bundles_own_outputs_count_only_when_they_are_alone():
    spec = executable_of(bundled("mlp")[0]).spec
    test_set = spec.test_sets[0]
    program = dspsim.Program(ProgramSpec(spec.methods, [test_set._replace(expected=[test_set.expected[0] + 1])]))
    alone, beside = dspsim.verify(program), dspsim.verify(program, **dump_of("mlp.same"))
    assert not alone and alone.against == "the bundled outputs" and "fake quantization" in str(alone)
    assert beside and "12 of 12 elements differ" in beside.notes[-1]
    with pytest.raises(dspsim.Error, match="nothing to compare with"):
        dspsim.verify(MLP)


@pytest.mark.parametrize("option", ["--trace", "--expected"])
def test_a_trace_file_brings_its_own_inputs(command, tmp_path, option):
    assert command("run", MLP, "--seed", 3, "--trace", tmp_path / "trace.npz")[0] == 0
    status, found = command("verify", MLP, option, tmp_path / "trace.npz", "--json")
    assert (status, found["counts"]["match"], found["against"]) == (0, 5, "the trace of generic")
    assert "does not belong" in command("verify", DEVICE / "kws.bpte", option, tmp_path / "trace.npz")[1]


@pytest.mark.parametrize(
    ("observed", "tolerance", "passes"),
    [
        (-100.5, {"atol": 0.5}, True),
        (-100.5, {"atol": 0.49}, False),
        (-100.5, {"rtol": 0.005}, True),
        (-100.5, {"rtol": 0.004}, False),
        (np.nextafter(np.float32(-100), np.float32(0)), {"lsb": 1}, True),
        (np.nextafter(np.float32(-100), np.float32(0)), {}, False),
        (np.inf, {"atol": 1e30, "rtol": 1e30, "lsb": 1e30}, False),
    ],
)
def test_tolerances(observed, tolerance, passes):
    program = program_of({"op": "aten::neg.out", "self": "x", "out": "y"}, inputs={"x": floats(3)})
    verdict = dspsim.verify(program, [[100.0, np.nan, np.inf]], expected=[[observed, -np.nan, -np.inf]], **tolerance)
    assert (verdict.ok, verdict.outputs[0].difference.count) == (passes, 1)


def test_the_sign_of_zero_is_a_bit():
    program = program_of({"op": "aten::neg.out", "self": "x", "out": "y"}, inputs={"x": floats(1)})
    assert not dspsim.verify(program, [[0.0]], expected=[[0.0]])


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1"])
def test_a_bad_tolerance_is_refused(value):
    with pytest.raises(dspsim.Error, match="lsb must be"):
        dspsim.verify(MLP, log=LOG.encode(), lsb=value)


def test_the_assertion_gives_the_diagnosis():
    assert assert_bit_exact(DEVICE / "kws.bpte", **dump_of("kws.same")).counts["match"] == 16
    with pytest.raises(AssertionError, match=r"(?s)differ at instruction 5.*is flipped"):
        assert_bit_exact(DEVICE / "kws.bpte", **dump_of("kws.differs"))
    with pytest.raises(AssertionError, match="generic and reference differ"):
        assert_bit_exact(*linear_chain(2), against="reference")
    with pytest.raises(dspsim.Error, match="either against or log"):
        assert_bit_exact(MLP, against="reference", log=b"")
