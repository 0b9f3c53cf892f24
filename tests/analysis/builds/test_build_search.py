"""`verify` names the build of a healthy board, and leads with the faults of one that is not."""

import pickle
import zlib

import numpy as np
import pytest

import dspsim
from dspsim.analysis.replay.judge import Judge
from dspsim.targets.target import CORES, GENERIC
from support import DATA
from support.faulty_device import run_device
from support.small_programs import floats, linear, program_of

FIRMWARE = DATA / "builds" / "float_functions"
RANDOM = np.random.default_rng(3)
WEIGHTS = RANDOM.integers(-60, 60, (8, 16), np.int8)
INPUTS = [RANDOM.normal(size=(1, 256)).astype(np.float32), RANDOM.integers(-100, 100, (1, 16), np.int8)]


def network(weights=WEIGHTS):
    """Three sigmoids and a float product, and beside them a quantized linear, which is instruction 2."""
    first, second, third = ({"op": "aten::sigmoid.out", "self": "x", "out": f"s{index}"} for index in range(3))
    return program_of(
        *(first, second, linear("q", "r"), third, {"op": "aten::mm.out", "self": "s2", "mat2": "m", "out": "y"}),
        inputs={"x": floats(1, 256), "q": {"dtype": "int8", "shape": [1, 16]}},
        constants={
            "w": weights,
            "b": np.arange(8, dtype=np.int32),
            "m": np.tile(INPUTS[0].T, 8) + np.float32(range(8)),
        },
        outputs=["y", "r", "s0"],
    )


def evidence(kind, program, inputs, target="generic", faults=None):
    steps, outputs, _ = run_device(program, inputs, faults, target)
    if kind == "log":
        line = "dspsim crc32 instruction={} result=0 value={:08x}\n".format
        return {"log": "".join(line(step.instruction, zlib.crc32(step.outputs[0])) for step in steps).encode()}
    return {"trace": steps} if kind == "trace" else {"expected": outputs}


@pytest.mark.parametrize(
    ("firmware", "target"),
    [
        ("cortex-m7", "generic+fma+newlib-fma"),
        ("cortex-m7-unfused", "generic+newlib-fma"),
        ("xtensa-lx106", "generic+newlib"),
    ],
)
def test_the_first_line_names_the_build_of_real_firmware(firmware, target):
    inputs = list(np.load(FIRMWARE / "inputs.npz").values())
    options = {"log": FIRMWARE / f"{firmware}.log"}
    verdict = dspsim.verify(FIRMWARE / "program.pte", inputs, **options)
    assert not verdict.ok and str(verdict).partition("\n")[0].endswith(f"Use --target {target}")
    assert all(dspsim.verify(FIRMWARE / "program.pte", inputs, target=t, **options) for t in verdict.matching_targets)


@pytest.mark.parametrize("kind", ["log", "trace", "expected"])
@pytest.mark.parametrize(("named", "board"), [("generic", "generic+fma+newlib"), ("generic+fma+newlib", "generic")])
def test_traits_are_added_and_taken_away(kind, named, board):
    verdict = dspsim.verify(network(), INPUTS, target=named, **evidence(kind, network(), INPUTS, board))
    assert not verdict.ok and board in verdict.matching_targets


@pytest.mark.parametrize("board", ["generic+newlib", "generic+fma+newlib-fma"])
def test_of_two_libraries_that_fit_the_one_that_was_compiled_like_the_kernels_is_first(board):
    plain, fused = (
        dspsim.call("aten::sigmoid.out", INPUTS[0], target=f"generic+{t}") for t in ("newlib", "newlib-fma")
    )
    inputs = [np.where(plain == fused, INPUTS[0], 0), INPUTS[1]]
    found = dspsim.verify(network(), inputs, **evidence("trace", network(), inputs, board)).matching_targets
    assert found[0] == board and len(found) == 2


def test_the_build_is_found_from_printed_outputs():
    program = program_of(
        {"op": "aten::exp.out", "self": "x", "out": "e"},
        {"op": "aten::mm.out", "self": "e", "mat2": "m", "out": "y"},
        inputs={"x": floats(1, 256)},
        constants={"m": np.tile(INPUTS[0].T, 20) + np.float32(range(20))},
    )
    (output,) = program.load_method(target="generic+fma").execute(INPUTS[:1])
    log = "First 20 elements of output 0\n" + "".join(f"{value:.6f}\n" for value in output.flat)
    assert dspsim.verify(program, INPUTS[:1], log=log.encode()).matching_targets[0] == "generic+fma"


def test_a_core_and_a_trait_are_found_together_and_a_new_core_takes_part(monkeypatch):
    program = program_of(
        {"op": "aten::exp.out", "self": "x", "out": "e"},
        linear("q", "r", out_shift=-1),
        inputs={"x": floats(1, 256), "q": {"dtype": "int8", "shape": [16, 16]}},
        constants={"w": WEIGHTS // 30, "b": np.arange(8, dtype=np.int32)},
    )
    inputs = [INPUTS[0], np.arange(256).reshape(16, 16).astype(np.int8) % 7]
    monkeypatch.setitem(CORES, "new", CORES["hifi4"]._replace(name="new"))
    found = dspsim.verify(program, inputs, **evidence("trace", program, inputs, "hifi4+newlib")).matching_targets
    assert {"hifi4+newlib", "new+newlib"} <= set(found) and not any(GENERIC.name in name for name in found)


@pytest.mark.parametrize(("kind", "most"), [("trace", 0), ("log", 0), ("expected", len(CORES) + 2)])
def test_few_builds_are_replayed_where_no_trait_matters(kind, most, monkeypatch):
    program = program_of(
        linear("q", "h"),
        {"op": "aten::neg.out", "self": "h", "out": "r"},
        inputs={"q": {"dtype": "int8", "shape": [1, 16]}},
        constants={"w": WEIGHTS, "b": np.arange(8, dtype=np.int32)},
    )
    replayed, replays = set(), Judge.replays
    monkeypatch.setattr(Judge, "replays", lambda self, t, *more: replayed.add(t.name) or replays(self, t, *more))
    faulty = evidence(kind, program, INPUTS[1:], faults={0: lambda site: site.right // 2})
    assert not dspsim.verify(program, INPUTS[1:], **faulty).matching_targets
    assert len(replayed - {"generic"}) <= most


@pytest.mark.parametrize("kind", ["log", "trace"])
def test_a_fault_leads_the_report_and_the_harmless_rest_takes_one_line(kind):
    damaged = WEIGHTS.copy()
    damaged[3, 7] ^= 64
    verdict = dspsim.verify(network(), INPUTS, **evidence(kind, network(damaged), INPUTS, "generic+fma+newlib"))
    closest, lines = verdict.closest_build, str(verdict).splitlines()
    assert not verdict.ok and [item.instruction for item in verdict.mismatches] == [0, 1, 2, 3, 4]
    assert lines[0].startswith("MISMATCH at instruction 2: with --target generic+fma+newlib,")
    assert [line[:13] for line in lines if line.startswith("Instruction")] == ["Instruction 2"]
    assert "Harmless: generic differs at 4 other instructions, where generic+fma+newlib gives every bit." in lines
    assert closest.explained == [0, 1, 3, 4] and "bit 6 of weight[3, 7]" in closest.mismatches[0].bits
    assert closest.mismatches[0].explanation.candidate
    assert pickle.loads(pickle.dumps(verdict)).to_dict()["closest_build"]["mismatches"][0]["instruction"] == 2
    page = verdict.to_html()
    assert page.index("<summary>Instruction 2") < page.index("<summary>Instruction 0")


def test_no_build_is_called_closest_if_it_contradicts_the_evidence():
    newlib = {at: lambda site: dspsim.call(site.operator, INPUTS[0], target="generic+newlib") for at in (0, 1)}
    verdict = dspsim.verify(network(), INPUTS, **evidence("trace", network(), INPUTS, faults=newlib))
    assert (len(verdict.mismatches), verdict.matching_targets, verdict.closest_build) == (2, [], None)


@pytest.mark.parametrize("kind", ["log", "trace"])
@pytest.mark.parametrize(("converted", "fits"), [([-1, 1, 0, -1, 1], True), ([5, 6, 7, 8, 9], False)])
def test_an_undefined_conversion_is_named(kind, converted, fits):
    options = {"scale": 0.1, "zero_point": 3, "quant_min": -128, "quant_max": 127, "dtype": 1}
    call = {"op": "cadence::quantize_per_tensor.out", "input": "x", "out": "y", **options}
    program, inputs = program_of(call, inputs={"x": floats(6)}), [np.float32([np.inf, -np.inf, np.nan, 3e38, -3e38, 1])]
    faulty = evidence(kind, program, inputs, faults={0: lambda site: [*converted, 13]})
    why = dspsim.verify(program, inputs, **faulty).mismatches[0].explanation
    assert (why.cause, why.explained, "Arm" in why.text) == ("undefined-conversion", fits, fits)


def test_the_core_of_a_board_with_an_unmodelled_library_is_named():
    program = program_of(
        *({"op": "aten::sigmoid.out", "self": "x", "out": f"s{index}"} for index in range(7)),
        linear("q", "r", out_shift=-1),
        inputs={"x": floats(1, 256), "q": {"dtype": "int8", "shape": [16, 16]}},
        constants={"w": WEIGHTS // 30, "b": np.arange(8, dtype=np.int32)},
    )
    inputs = [INPUTS[0], np.arange(256).reshape(16, 16).astype(np.int8) % 7]
    vendor = dict.fromkeys(range(7), lambda site: np.nextafter(site.right, np.float32(2)))
    board = evidence("trace", program, inputs, "hifi4", vendor)
    verdict = dspsim.verify(program, inputs, approximate=True, **board)
    assert not verdict.ok and not verdict.matching_targets
    assert str(verdict).startswith("MISMATCH, but hifi4 agrees with the trace within the operators' bounds.")
    assert dspsim.verify(program, inputs, approximate=True, target="hifi4", **board).ok
    assert dspsim.verify(program, inputs, **board).closest_build is None  # seven instructions are more than a few
