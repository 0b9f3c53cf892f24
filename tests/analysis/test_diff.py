import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from support.faulty_device import DEVICE
from support.small_programs import linear, linear_chain, program_of


def test_each_instruction_is_measured_alone_and_accumulated():
    program, inputs = linear_chain(5)
    ours, theirs = (program.load_method(target=name).trace(inputs) for name in ("generic", "reference"))
    verdict = dspsim.diff(program, inputs, against="reference")
    constants = {name: value for name, value in zip("wb", _constants(program), strict=True)}
    layer = program_of(linear("x", "y"), inputs={"x": {"dtype": "int8", "shape": [16, 32]}}, constants=constants)
    sources = [inputs[0], *(step.outputs[0] for step in theirs)]
    for step, mine, other, source in zip(verdict.steps, ours, theirs, sources, strict=False):
        own = int((layer.load_method().execute([source])[0] != other.outputs[0]).sum())
        assert (step.difference.count if step.difference else 0) == own
        assert (step.drift.count if step.drift else 0) == (mine.outputs[0] != other.outputs[0]).sum()
    gaps = ours[-1].outputs[0].astype(int) - theirs[-1].outputs[0]
    drift = verdict.outputs[0].drift
    assert (drift.steps, drift.rms) == (abs(gaps).max(), pytest.approx(np.sqrt(np.mean(gaps**2))))
    assert verdict.mismatches == [step for step in verdict.steps if step.difference]
    assert {(step.difference.steps, step.explanation.cause) for step in verdict.mismatches} == {(1, "rounding")}


def _constants(program):
    specs = [
        value for value in executable_of(program).spec.methods[0].values if getattr(value, "data", None) is not None
    ]
    return [spec.logical(spec.data) for spec in specs]


def test_differences_within_the_tolerance_may_add_up_to_a_mismatch():
    program, inputs = linear_chain(12, rows=64)
    verdict = dspsim.diff(program, inputs, against="reference", lsb=1)
    assert verdict.counts["mismatch"] == 0 and verdict.outputs[0].drift.steps > 1
    assert [(item.output, item.explanation.cause) for item in verdict.mismatches] == [(0, "accumulated")]
    assert dspsim.diff(program, inputs, against="reference", lsb=255)


def test_a_target_equals_itself(command):
    status, text = command("diff", DEVICE / "mlp.pte", "--against", "generic")
    assert status == 0 and "agree in every bit" in text and "random, seed 0" in text


def test_an_unknown_target_is_unusable(command):
    status, found = command("diff", DEVICE / "mlp.pte", "--against", "hifi9", "--json")
    assert status == 2 and "unknown target 'hifi9'" in found["error"]["message"]
