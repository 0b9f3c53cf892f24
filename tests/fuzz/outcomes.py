"""What counts as a right answer. An exercise returns "ran" or "refused", and any exception from it is a finding."""

import json

import numpy as np

import dspsim
from support.bits import assert_same_bits
from support.command_line import command

# Under these, no case has a reason to come near the caps on time and memory.
_LOWERED = {
    "FILE_BYTES": 1 << 22,
    "ARENA_BYTES": 1 << 19,
    "SCRATCH_BYTES": 1 << 23,
    "TRACE_BYTES": 1 << 24,
    "ETRECORD_BYTES": 1 << 22,
    "VALUES": 5000,
    "EXECUTED": 200,
    "ONEDNN_BYTES": 1 << 20,
    "ONEDNN_PROBLEMS": 200,
    "ONEDNN_INCLUDES": 20,
}
LIMITS = {f"DSPSIM_MAX_{name}": str(value) for name, value in _LOWERED.items()}


class DisagreementError(Exception):
    """Two ways to the same result gave different ones. The first argument is the same for one fault."""


def attempt(function, *args, **kwargs):
    """The result, or the refusal. Running out of memory under the fuzzer's small limits means that one is missing."""
    try:
        return function(*args, **kwargs)
    except dspsim.Error as error:
        if error.code == dspsim.ErrorCode.MemoryAllocationFailed:
            raise
        str(error).encode()
        return error


def is_refusal(result):
    return isinstance(result, dspsim.Error)


def outcome_of(result):
    return "refused" if is_refusal(result) else "ran"


def agree(subject, first, second):
    """Limits apply to memory, which two ways use differently."""
    errors = [result for result in (first, second) if is_refusal(result)]
    if len(errors) == 1 and errors[0].code != dspsim.ErrorCode.OutOfResources:
        raise DisagreementError(f"only one run of {subject} is refused", errors[0])
    if not errors and (difference := difference_of(first, second)):
        raise DisagreementError(f"two runs of {subject} differ", difference)


def difference_of(first, second):
    """None if they have the same bits."""
    try:
        _assert_same(first, second)
    except AssertionError as error:
        return error
    return None


def _assert_same(first, second):
    if isinstance(first, list):
        assert len(first) == len(second)
        for pair in zip(first, second, strict=True):
            _assert_same(*pair)
    elif isinstance(first, np.ndarray):
        with np.errstate(invalid="ignore"):
            assert_same_bits(first, second)
    else:
        assert repr(first) == repr(second)


def show(rng, report):
    """Words a verdict or another report in one of its three forms."""
    if not is_refusal(report):
        rng.choice([str, str, lambda it: json.dumps(it.to_dict()), lambda it: it.to_html()])(report).encode()
    return outcome_of(report)


def run_command(rng, *arguments):
    as_json = rng.random() < 0.4
    status, out, err = command(*arguments, *["--json"] * as_json)
    assert status in (0, 1, 2), (arguments, status, err)
    assert "out of memory" not in err, (arguments, err)
    assert (out + err).replace("\n", "").isprintable(), (arguments, out, err)
    assert not as_json or isinstance(json.loads(out), dict), (arguments, out)
    return "refused" if status == 2 else "ran"
