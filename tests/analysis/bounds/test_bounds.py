"""`approximate` passes what another library or compiler explains, and nothing else."""

import math
import shutil
import subprocess

import numpy as np
import pytest

import dspsim
from dspsim.analysis.bounds.rules import RULES
from support import DATA
from support.faulty_device import run_device
from support.small_programs import floats, linear_chain, program_of
from support.target_calls import S32, Example, conv, linear

FIRMWARE = DATA / "builds" / "float_functions"
X = np.random.default_rng(5).normal(size=(4, 32)).astype(np.float32)
W, ONES = X.T.copy() + 1, np.ones(32, np.float32)
X64 = X.astype(np.float64)
CUBIC = math.sqrt(2 / math.pi) * (2 * X64 + 0.044715 * (2 * X64) ** 3)
SOFTMAX = np.exp(X64) / np.exp(X64).sum(1, keepdims=True)
# Each call, its rule, and its result in float64, which stands for a library that dspsim does not model.
CALLS = [
    (Example("aten::sigmoid.out", {"self": X}), "function", 1 / (1 + np.exp(-X64))),
    (Example("aten::gelu.out", {"self": X * 2, "approximate": "tanh"}), "gate", X64 * (1 + np.tanh(CUBIC))),
    (Example("aten::mm.out", {"self": X, "mat2": W}), "sum", X64 @ W),
    (Example("aten::_softmax.out", {"self": X, "dim": 1, "half_to_float": False}), "softmax", SOFTMAX),
    (Example("aten::_log_softmax.out", {"self": X, "dim": 1, "half_to_float": False}), "log-softmax", np.log(SOFTMAX)),
    (Example("aten::sub.out", {"self": X, "other": X[::-1].copy(), "alpha": 3}), "fusing", X64 - 3 * X64[::-1]),
]


def verdict_on(program, inputs, result, **options):
    return dspsim.verify(program, inputs, trace=run_device(program, inputs, {0: lambda site: result})[0], **options)


@pytest.mark.parametrize(("call", "rule", "precise"), CALLS, ids=[rule for _, rule, _ in CALLS])
def test_a_more_precise_result_passes_and_a_slightly_wrong_one_fails(call, rule, precise):
    program, inputs = call.program()
    assert not verdict_on(program, inputs, precise).ok
    verdict = verdict_on(program, inputs, precise, approximate=True)
    assert verdict.ok and str(verdict).startswith("MATCH within bounds")
    assert f"Only bounded, by the rule '{rule}'" in str(verdict)
    assert (verdict.to_dict()["bounded"], verdict.to_dict()["steps"][0]["bound"]) == ([0], rule)
    largest = np.abs(precise).argmax()
    for wrong in (precise.flat[largest] * 1.0001, np.nan, np.inf):
        damaged = precise.copy()
        damaged.flat[largest] = wrong
        verdict = verdict_on(program, inputs, damaged, approximate=True)
        assert not verdict.ok and verdict.mismatches[0].difference.failing == 1


@pytest.mark.parametrize("operator", ["aten::add.out", "aten::mul.out", "aten::div.out"])
def test_one_operation_stays_exact(operator):
    call = Example(operator, {"self": X, "other": X + 5})
    assert not verdict_on(*call.program(), np.nextafter(call.call("generic"), np.float32(99)), approximate=True).ok


def test_integer_sums_stay_exact():
    program, inputs = linear_chain(1, rows=64)
    trace = program.load_method(target="hifi4").trace(inputs)
    assert dspsim.verify(program, inputs, trace=trace, lsb=1).counts["tolerated"] == 1
    assert not dspsim.verify(program, inputs, trace=trace, approximate=True).ok


BYTES = np.random.default_rng(6).integers(-100, 100, (64, 32), dtype=np.int8)
REALS = BYTES * 0.05
EXPONENTIALS = np.exp(REALS) / np.exp(REALS).sum(1, keepdims=True)
_GIVEN = {"input": BYTES, "in_scale": 0.05, "in_zero_point": 0}
_NORM = {"normalized_shape": [32], "weight": ONES, "bias": ONES, "eps": 0.0, "output_scale": 0.1}
_SOFTMAX = {"mask": ONES, "dim": -1, "mask_type": 0, "pos": np.zeros(1, np.int64)}
_BOXED = {"in_scale": np.float32([0.05]), "in_zero_point": np.int64([0]), "out_zero_point": np.int64([0])}
_UINT8 = {"scale": 0.03, "zero_point": 0, "quant_min": 0, "quant_max": 255, "dtype": "uint8"}
# Each call, its target, and its result in float64 before it is rounded.
ROUNDED_CALLS = [
    (
        Example("cadence::quantized_layer_norm.per_tensor_out", {**_GIVEN, **_NORM, "output_zero_point": 0}),
        "generic",
        ((REALS - REALS.mean(1, keepdims=True)) / REALS.std(1, keepdims=True) + 1) / 0.1,
    ),
    (
        Example(
            "cadence::quantized_softmax.per_tensor_out", _GIVEN | _SOFTMAX | {"out_scale": 2**-7, "out_zero_point": 0}
        ),
        "generic",
        EXPONENTIALS * 128,
    ),
    (
        Example("cadence::quantized_softmax.out", _GIVEN | _SOFTMAX | _BOXED | {"out_scale": np.float32([2**-7])}),
        "generic",
        EXPONENTIALS * 128,
    ),
    (Example("cadence::quantize_per_tensor.out", {"input": abs(X), **_UINT8}), "hifi4", abs(X64) / 0.03),
]


@pytest.mark.parametrize(("call", "target", "unrounded"), ROUNDED_CALLS, ids=[str(row[0]) for row in ROUNDED_CALLS])
def test_a_quantized_result_may_only_cross_a_tie_that_it_is_near(call, target, unrounded):
    def judged(values):
        result = values.astype(call.call(target).dtype)
        return dspsim.verify(*call.program(), expected=[result], target=target, approximate=True)

    slightly_off = [judged(np.rint(unrounded * factor)) for factor in (0.997, 1.003)]
    assert all(slightly_off) and any("by the rule 'tie'" in str(verdict) for verdict in slightly_off)
    for wrong in (np.rint(unrounded) + 1, np.floor(unrounded), np.rint(unrounded + 0.1)):
        assert not judged(wrong).ok


@pytest.mark.parametrize(("steps", "ok"), [(1, True), (2, False)])
@pytest.mark.parametrize(
    ("call", "target"),
    [
        (conv("conv1d_ncl%", padding=0, out_scale=4.0), "hifi4"),
        (
            linear(form="tensor").changed(out_multiplier=np.full(70, 2**30, S32), out_shift=np.full(70, -6, S32)),
            "vision@1.6",
        ),
    ],
    ids=["conv1d", "linear"],
)
def test_a_kernel_whose_rounding_is_not_known_may_be_one_step_off(call, target, steps, ok):
    verdict = dspsim.verify(*call.program(), expected=[call.call(target) + steps], target=target, approximate=True)
    assert verdict.ok == ok


def test_real_firmware_passes_by_its_values_and_not_by_its_checksums(command, tmp_path):
    given = FIRMWARE / "program.pte", "-i", FIRMWARE / "inputs.npz"
    command("run", *given, "--target", "generic+fma+newlib-fma", "--trace", tmp_path / "board.trace")  # as its log
    status, document = command("verify", *given, "--approximate", "--trace", tmp_path / "board.trace", "--json")
    assert status == 0 and document["approximate"] and document["bounded"]
    status, text = command("verify", *given, "--approximate", "--log", FIRMWARE / "cortex-m7.log")
    assert status == 1 and "a checksum cannot be bounded" in text.partition("\n")[0]


def test_a_norm_fails_outside_its_bound():
    program, inputs = dspsim.load(FIRMWARE / "program.pte"), list(np.load(FIRMWARE / "inputs.npz").values())
    norms = [step.instruction for step in program.load_method().trace(inputs) if "_norm" in step.operator]
    trace, _, _ = run_device(program, inputs, dict.fromkeys(norms, lambda site: site.right * 1.002))
    verdict = dspsim.verify(program, inputs, trace=trace, approximate=True)
    assert norms and [(item.instruction, item.bound) for item in verdict.mismatches] == [(at, "norm") for at in norms]


@pytest.mark.parametrize(
    ("call", "axis"),
    [
        ({"op": "aten::native_layer_norm.out", "normalized_shape": [4]}, 2),
        ({"op": "aten::native_group_norm.out", "N": 8, "C": 4, "HxW": 4, "group": 2}, 1),
    ],
)
def test_a_norms_large_weight_does_not_widen_the_bound_of_the_others(call, axis):
    call = call | {"input": "x", "weight": "w", "bias": None, "eps": 1e-5, "out0": "y", "out1": "m", "out2": "s"}
    program = program_of(call, inputs={"x": floats(8, 4, 4)}, constants={"w": np.float32([1, 1, 1e-3, 1e3])})
    inputs = [X.reshape(8, 4, 4)]
    fused = program.load_method(target="generic+fma").trace(inputs)
    assert dspsim.verify(program, inputs, trace=fused, approximate=True).bounded

    def scale_third(site):
        wrong = site.right.copy()
        np.moveaxis(wrong, axis, 0)[2] *= 1.01
        return wrong

    trace, _, _ = run_device(program, inputs, {0: scale_third})
    assert not dspsim.verify(program, inputs, trace=trace, approximate=True).ok


def test_outputs_alone_get_the_bound_of_their_writer():
    call, _, precise = CALLS[0]
    program, inputs = call.program()
    assert dspsim.verify(program, inputs, expected=[precise.astype(np.float32)], approximate=True).ok
    assert not dspsim.verify(program, inputs, expected=[np.float32(precise + 1e-4)], approximate=True).ok
    sigmoid = {"op": "aten::sigmoid.out", "self": "x", "out": "y"}
    negated = program_of(sigmoid, {"op": "aten::neg.out", "self": "y", "out": "z"}, inputs={"x": floats(4, 32)})
    verdict = dspsim.verify(negated, inputs, expected=[-precise.astype(np.float32)], approximate=True)
    assert not verdict.ok and "No bound could be applied at instruction 0" in str(verdict)


def test_the_manual_has_each_rule():
    manual = (DATA.parents[1] / "docs" / "tolerances.md").read_text("utf-8")
    assert [rule for rule in RULES if f"| `{rule}` |" not in manual] == []


# A board with a sigmoid of its own, then a negation, then a sigmoid. Its arguments are a step and an error to add.
BOARD = """
#include <math.h>
#include <stdlib.h>
#include "golden.h"
int main(int count, char **arguments) {
    static float arena[4 * 128];
    uint8_t *buffers[] = {(uint8_t *)arena};
    int differing = 0;
    golden_begin();
    golden_copy_input(0, arena);
    for (uint32_t step = 0; step < 3; step++) {
        float *in = arena + 128 * step, *out = in + 128;
        for (int i = 0; i < 128; i++) out[i] = step == 1 ? -in[i] : (float)(1 / (1 + exp(-(double)in[i])));
        if (count == 3 && (int)step == atoi(arguments[1])) out[5] += (float)atof(arguments[2]);
        differing += golden_after_step(step, buffers);
    }
    return differing + golden_output_differs(0, arena + 384) + golden_end(3, 3);
}
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_a_board_with_another_library_is_checked_to_its_end(tmp_path):
    places = {f"x{index}": floats(4, 32, arena=1, offset=512 * index) for index in range(4)}
    names = "aten::sigmoid.out", "aten::neg.out", "aten::sigmoid.out"
    calls = [{"op": name, "self": f"x{index}", "out": f"x{index + 1}"} for index, name in enumerate(names)]
    program, inputs = program_of(*calls, inputs={"x0": places.pop("x0")}, values=places), [X]
    (tmp_path / "golden.h").write_text(dspsim.golden(program, inputs, approximate=True))
    (tmp_path / "main.c").write_text(BOARD)
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    subprocess.run(["gcc", *flags, "main.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)

    def run(*fault):
        board = subprocess.run([tmp_path / "main", *fault], capture_output=True)
        verdict = dspsim.verify(program, inputs, log=board.stdout, approximate=True)
        assert verdict.ok == (board.returncode == 0)
        return board.stdout, [step.status for step in verdict.steps]

    log, statuses = run()
    assert statuses == ["tolerated", "match", "tolerated"]
    for error in ("1e-4", "-1e-4", "nan", "-2"):
        assert run("0", error)[1] == ["mismatch", "match", "tolerated"]
    assert run("1", "1e-7")[1][:2] == ["tolerated", "mismatch"]
    assert run("2", "1e-4")[1] == ["tolerated", "match", "mismatch"]

    exact = dspsim.verify(program, inputs, log=log)
    assert [step.status for step in exact.steps] == ["mismatch", "match", "mismatch"]
    assert "counts only with --approximate" in exact.steps[0].reason
    with pytest.raises(dspsim.Error, match="made for another target"):
        dspsim.verify(program, inputs, log=log, target="generic+newlib", approximate=True)
    for damaged in (log.replace(b"outside=0 ok", b"outside=0", 1), log.replace(b"outside=0", b"outside=7", 1)):
        assert "is damaged" in dspsim.verify(program, inputs, log=damaged, approximate=True).failure
