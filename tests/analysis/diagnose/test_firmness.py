"""A verdict claims no more than its evidence allows."""

import zlib

import numpy as np
import pytest

import dspsim
from support.faulty_device import run_device
from support.small_programs import floats, linear, linear_chain, program_of


def conv1d(scale, x, weight):
    window = {"stride": [1], "padding": [0], "dilation": [1], "groups": 1, "out_multiplier": 0, "out_shift": 0}
    scaling = {
        "input_zero_point": 0,
        "weight_zero_point": 0,
        "out_zero_point": 0,
        "bias_scale": scale,
        "out_scale": 1.0,
    }
    call = {"op": "cadence::quantized_conv1d_ncl.per_tensor_out", "input": "x", "weight": "w", "bias": "b", "out": "y"}
    constants = {"w": weight, "b": np.zeros(1, np.int32)}
    return program_of(call | window | scaling, inputs={"x": f"int8{list(x.shape)}"}, constants=constants)


@pytest.mark.parametrize("scale", [1.5, 1.01])
def test_a_capped_scale_is_not_called_rounding(scale):
    x = np.arange(-80, 80, dtype=np.int8).reshape(1, 1, -1)
    program = conv1d(scale, x, np.ones((1, 1, 1), np.int8))
    found = dspsim.verify(program, [x], expected=[x]).mismatches[0].explanation  # the device scaled by 1
    assert found[:2] == ("target", True) and "scale" in found.text
    for targets in ({"against": "hifi4"}, {"target": "hifi4", "against": "generic"}):
        found = dspsim.diff(program, [x], **targets).mismatches[0].explanation
        assert found.cause == "target" and "scale" in found.text


def test_earlier_instructions_stay_suspects_whatever_fits():
    program, inputs = linear_chain(3)
    steps, outputs, _ = run_device(program, inputs, {2: lambda site: site.narrowed(np.trunc(site.scaled()))})
    for evidence in ({"expected": outputs}, {"trace": steps[2:]}):
        (mismatch,) = dspsim.verify(program, inputs, **evidence).mismatches
        assert (mismatch.explanation.cause, mismatch.suspects) == ("rounding", (0, 1))


def halving(sums, bias):
    """Gives (sums + bias) / 2."""
    call = linear("x", "y", src_zero_point=0, out_shift=0, out_zero_point=0)
    constants = {"w": np.ones((1, 1), np.int8), "b": np.int32([bias])}
    return program_of(call, inputs={"x": f"int8[{len(sums)}, 1]"}, constants=constants), [np.int8(sums)[:, None]]


@pytest.mark.parametrize(("count", "candidate"), [(1, True), (3, True), (20, False)])
def test_a_cause_that_rests_on_a_few_elements_is_a_candidate(count, candidate):
    sums = [*range(1, 4 * count, 4), 2, 4, 6, -8]  # the first are ties, which the device takes away from zero
    verdict = dspsim.verify(*halving(sums, 0), expected=[np.int8([[-(-value // 2)] for value in sums])])
    (found,) = verdict.to_dict()["mismatches"]
    assert (found["count"], found["cause"]) == (count, "rounding")
    assert (found["explained"], found["candidate"]) == (not candidate, candidate)
    assert ("Explained" in str(verdict)) != candidate


def test_a_cause_that_shares_its_bits_with_another_is_a_candidate():
    sums = list(range(2, 40, 4))  # with the bias, each is a tie that goes up to even
    verdict = dspsim.verify(*halving(sums, 1), expected=[np.int8(sums)[:, None] // 2])
    (found,) = verdict.to_dict()["mismatches"]
    assert (found["cause"], found["candidate"], found["explained"]) == ("ambiguous", True, False)
    assert {"cause": "bias", "explanation": "the bias is left out"} in found["candidates"]
    assert f"{len(found['candidates'])} candidates each give every bit: (1) " in str(verdict)


def test_the_first_line_says_that_tolerated_differences_add_up():
    calls = [{"op": "aten::add.out", "self": f"x{n}", "other": f"x{n}", "out": f"x{n + 1}"} for n in range(3)]
    program = program_of(*calls, inputs={"x0": floats(1)})
    trace = [dspsim.TraceStep(at, "aten::add.out", [np.float32([v])], "") for at, v in enumerate([2.5, 5, 10])]
    line = str(dspsim.verify(program, [[1.0]], trace=trace, atol=0.5)).splitlines()[0]
    assert line.startswith("MATCH for each instruction alone, NOT end to end: output 0 ends up outside the tolerance")
    assert "with differences of up to 2." in line
    assert "outside" not in str(dspsim.verify(program, [[1.0]], trace=trace, atol=2)).splitlines()[0]


def test_an_unexplained_checksum_asks_for_the_values():
    program = program_of({"op": "aten::neg.out", "self": "x", "out": "y"}, inputs={"x": floats(4)})
    verdict = dspsim.verify(program, log=b"dspsim crc32 instruction=0 result=0 value=12345678 DIFFERS\n")
    assert "add a dump of this result with --tensor" in verdict.mismatches[0].explanation.text


def test_a_checksum_claims_no_distance():
    program = program_of({"op": "aten::neg.out", "self": "x", "out": "y"}, inputs={"x": floats(1)})
    log = f"dspsim crc32 instruction=0 result=0 value={zlib.crc32(np.float32([-1.0000001])):08x} DIFFERS"
    verdict = dspsim.verify(program, log=log.encode(), lsb=4)
    assert not verdict and "more than" not in str(verdict) and "a checksum cannot show how far" in repr(verdict)
