"""Decides whether a recording fails only because this C library rounds `tan`, `atan2` and the like differently.

That can excuse only a recording of one instruction, which calls the host's library. A network must match anywhere.
"""

import platform

import numpy as np

from dspsim.api.method import interpreter_of
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.traits import Family

SAME_C_LIBRARY = (platform.machine(), platform.libc_ver()) == ("x86_64", ("glibc", "2.36"))

# In units of the last place. A library's result may be off by one, and an operator may round a few times after it.
_LAST_BITS = 4
_LAST_BITS_OF_SOFTMAX = 16  # it sums a whole row of such results
# These subtract numbers near 1, so a small result has the absolute error of a large one.
_CANCELLING = {"aten::gelu.out", "aten::_log_softmax.out", "cadence::linalg_svd.out"}


def assert_only_last_bits_differ(recording, load):
    """`load` gives a fresh method. Fails unless the C library's last bits account for all that differs."""
    assert not recording.is_network, "a network's bits must not depend on the host"
    interpreter, method = interpreter_of(load()), load()
    prepared = next(iter(interpreter.walk(checked_inputs(interpreter.spec, recording.arrays(0, "input")))))
    assert prepared.operator.libm or prepared.context.libm, "it does not call the host's library"
    for run in range(recording.case["runs"]):
        outputs = method.execute(recording.arrays(run, "input"))
        for found, expected in zip(outputs, recording.arrays(run, "output"), strict=True):
            _assert_near(found, expected, prepared.operator)


def _assert_near(found, expected, operator):
    if found.dtype.name == "bfloat16" and expected.dtype.itemsize == 2:  # an .npz holds only its bits
        expected = expected.view(found.dtype)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), operator.name
    with np.errstate(all="ignore"):
        ours, theirs = found.astype(np.float64), expected.astype(np.float64)
        same = (np.isnan(ours) & np.isnan(theirs)) | ((ours == theirs) & (np.signbit(ours) == np.signbit(theirs)))
        near = (ours != theirs) & np.isfinite(theirs) & (abs(ours - theirs) <= _allowance(expected, operator))
    far = ~(same | near)
    assert not far.any(), f"{operator.name} gives {found[far][:5]}, more than last bits from {expected[far][:5]}"


def _allowance(expected, operator):
    if expected.dtype.kind in "iu":
        return 1  # a last bit can tip the rounding or truncation to an integer
    if expected.dtype.kind == "b":
        return 0
    size = np.maximum(abs(expected), expected.dtype.type(1 if operator.name in _CANCELLING else 0))
    units = _LAST_BITS_OF_SOFTMAX if operator.traits.family is Family.SOFTMAX else _LAST_BITS
    return units * np.spacing(size).astype(np.float64)
