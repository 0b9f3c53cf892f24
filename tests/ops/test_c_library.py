"""The rule by which a recording is skipped on another C library, tried with kernels that are made to differ."""

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.ops.common.terms import Term
from dspsim.program.records import OperatorCall
from dspsim.runtime.operator import Operator
from support import c_library
from support.recordings import Recording, recordings

TAN, SIGMOID = "aten::tan.out", "aten::sigmoid.out"
LAST_BIT, LARGE = 1 + 2**-23, 1 + 2**-16


def operators_of(recording):
    instructions = executable_of(recording.program).method(recording.case["method"]).instructions
    return {call.operator for call in instructions if isinstance(call, OperatorCall)}


def single(operator):
    """A recording of one instruction with a float32 result."""
    for recording in recordings():
        if "error" not in recording.case and not recording.is_network and operators_of(recording) == {operator}:
            (out,) = recording.arrays(0, "output")
            if out.dtype == np.float32 and out.size > 8:
                return recording
    raise LookupError(operator)


NETWORK = next(recording for recording in recordings() if recording.path.stem == "vad_lstm")
RECORDING = single(TAN)


@pytest.fixture(autouse=True)
def another_library(monkeypatch):
    monkeypatch.setattr(c_library, "SAME_C_LIBRARY", False)


@pytest.fixture
def scale(monkeypatch):
    """Multiplies an operator's results by a factor."""

    def plant(name, factor):
        prepare = Operator.prepare

        def faulty(operator, ctx, given):
            outputs = prepare(operator, ctx, given)
            if operator.name == name:
                (Term(outputs[0].raw) * factor).store(ctx, outputs[0].raw)
            return outputs

        monkeypatch.setattr(Operator, "prepare", faulty)

    return plant


def outcome(recording):
    """A skip is caught, or else it would skip the test that wants a failure."""
    try:
        recording.check()
    except pytest.skip.Exception:
        return "skipped"
    except AssertionError:
        return "failed"
    return "passed"


def test_last_bits_of_the_library_are_skipped(scale):
    scale(TAN, LAST_BIT)
    assert outcome(RECORDING) == "skipped"


def test_last_bits_fail_on_the_library_of_the_recordings(scale, monkeypatch):
    monkeypatch.setattr(c_library, "SAME_C_LIBRARY", True)
    scale(TAN, LAST_BIT)
    assert outcome(RECORDING) == "failed"


@pytest.mark.parametrize("factor", [LARGE, -1.0, np.inf, np.nan])
def test_a_large_difference_fails(scale, factor):
    scale(TAN, factor)
    assert outcome(RECORDING) == "failed"


@pytest.mark.parametrize("own", [single(SIGMOID), NETWORK], ids=["one instruction", "network"])
def test_a_last_bit_of_a_function_of_our_own_fails(own, scale):
    scale(SIGMOID, LAST_BIT)
    assert outcome(own) == "failed"


@pytest.mark.parametrize("change", [lambda array: array[None], lambda array: array.astype(np.float64)])
def test_a_wrong_shape_or_dtype_fails(scale, change, monkeypatch):
    arrays = Recording.arrays

    def changed(self, run, role):
        return [change(array) if role == "output" else array for array in arrays(self, run, role)]

    monkeypatch.setattr(Recording, "arrays", changed)
    scale(TAN, LAST_BIT)
    assert outcome(RECORDING) == "failed"


def test_a_wrong_error_fails():
    refusal = next(recording for recording in recordings() if recording.case.get("error") == "InvalidArgument")
    assert outcome(refusal._replace(case={**refusal.case, "error": "Internal"})) == "failed"


def test_a_fault_of_execute_alone_fails(scale, monkeypatch):
    execute = dspsim.Method.execute
    monkeypatch.setattr(dspsim.Method, "execute", lambda self, inputs: [-out for out in execute(self, inputs)])
    scale(TAN, LAST_BIT)
    assert outcome(RECORDING) == "failed"
