"""Decides whether a recording fails only because this C library rounds `exp` and the like differently.

The program runs an instruction at a time. Each result of an operator that calls the C library must be within the last
bits of the recorded one, which then replaces it. From there on, every bit must be as recorded again.

A network's recording has only CRCs of those results, so tests/data/recorded/libm.npz keeps their values. To write it
after adding a network, on the C library of the recordings:

PYTHONPATH=tests python -m support.c_library
"""

import platform
from functools import cache

import numpy as np

from dspsim.api.method import interpreter_of
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.traits import Family
from dspsim.runtime.values import snapshot
from support import DATA
from support.bits import assert_same_bits

SAME_C_LIBRARY = (platform.machine(), platform.libc_ver()) == ("x86_64", ("glibc", "2.36"))
KEPT_RESULTS = DATA / "recorded" / "libm.npz"

# In units of the last place. A library's result may be off by one, and an operator may round a few times after it.
_LAST_BITS = 4
_LAST_BITS_OF_SOFTMAX = 16  # it sums a whole row of such results
# These subtract numbers near 1, so a small result has the absolute error of a large one.
_CANCELLING = {"aten::gelu.out", "aten::_log_softmax.out", "cadence::linalg_svd.out"}


def assert_only_last_bits_differ(recording, load):
    """`load` gives a fresh method. Fails unless the C library's last bits account for all that differs."""
    _assert_execute_equals_walk(recording, load)
    assert replay_with_recorded_results(recording, load()), "no result of the C library differs from the recorded one"


def replay_with_recorded_results(recording, method):
    """Returns how many results of the C library had to be replaced by other bits."""
    replaced = 0
    for run in range(recording.case["runs"]):
        recorded, results = iter(_recorded_results(recording, run)), {}
        for prepared in _walk(method, recording.arrays(run, "input")):
            for tensor in prepared.outputs if prepared.operator.libm else ():
                expected = next(recorded, None)
                assert expected is not None, f"{KEPT_RESULTS.name} lacks results of {recording}; see {__name__}"
                replaced += _replace(tensor.view.array(), expected, prepared.operator)
            results[prepared.instruction] = prepared.operator.name, snapshot(prepared.outputs)
        recording.check_crcs(run, results)
        recording.check_outputs(run, _outputs(method))
    return replaced


def _replace(found, expected, operator):
    """Returns whether they differed."""
    if found.dtype.name == "bfloat16" and expected.dtype.itemsize == 2:  # an .npz holds only its bits
        expected = expected.view(found.dtype)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), operator.name
    with np.errstate(all="ignore"):
        ours, theirs = found.astype(np.float64), expected.astype(np.float64)
        both_nan = np.isnan(ours) & np.isnan(theirs)
        same = both_nan | ((ours == theirs) & (np.signbit(ours) == np.signbit(theirs)))
        near = (ours != theirs) & np.isfinite(theirs) & (abs(ours - theirs) <= _allowance(expected, operator))
    far = ~(same | near)
    assert not far.any(), f"{operator.name} gives {found[far][:5]}, more than last bits from {expected[far][:5]}"
    differed = bool(((found != expected) & ~both_nan).any())
    np.copyto(found, expected)
    return differed


def _allowance(expected, operator):
    if expected.dtype.kind in "iu":
        return 1  # a last bit can tip the rounding or truncation to an integer
    if expected.dtype.kind == "b":
        return 0
    size = np.maximum(abs(expected), expected.dtype.type(1 if operator.name in _CANCELLING else 0))
    units = _LAST_BITS_OF_SOFTMAX if operator.traits.family is Family.SOFTMAX else _LAST_BITS
    return units * np.spacing(size).astype(np.float64)


def _assert_execute_equals_walk(recording, load):
    """The replay does not go through the optimiser, so this holds the optimiser to it."""
    executed, walked = load(), load()
    for run in range(recording.case["runs"]):
        inputs = recording.arrays(run, "input")
        for _ in _walk(walked, inputs):
            pass
        for found, expected in zip(executed.execute(inputs), _outputs(walked), strict=True):
            assert_same_bits(found, expected)


def _walk(method, inputs):
    """Yields each instruction once it has run, while its results can still be changed."""
    interpreter = interpreter_of(method)
    for prepared in interpreter.walk(checked_inputs(interpreter.spec, inputs)):
        interpreter.run(prepared)
        yield prepared


def _outputs(method):
    return snapshot(interpreter_of(method).outputs())


@cache
def _kept_results():
    return dict(np.load(KEPT_RESULTS))


def _recorded_results(recording, run):
    """Of the operators that call the C library, in the order in which they run."""
    if not recording.is_network:
        return recording.arrays(run, "output")
    return [array for name, array in _kept_results().items() if name.startswith(f"{recording}/{run}/")]


def _write_kept_results(recordings):
    kept = {}
    for recording in recordings:
        if recording.is_network and "error" not in recording.case:
            recording.check_exactly()  # so the values below are those that upstream's CRCs and outputs came from
            method = recording.load()
            for run in range(recording.case["runs"]):
                steps = _walk(method, recording.arrays(run, "input"))
                results = [array for step in steps if step.operator.libm for array in snapshot(step.outputs)]
                kept.update({f"{recording}/{run}/{number}": array for number, array in enumerate(results)})
    np.savez_compressed(KEPT_RESULTS, **kept)


if __name__ == "__main__":
    from support.recordings import recordings

    _write_kept_results(recordings())
