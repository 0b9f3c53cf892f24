"""A small part of a large instruction. A mistake in the arithmetic that does not fit the part cannot fit the whole."""

from dataclasses import replace

import numpy as np

from dspsim.analysis.diagnose.case import Case
from dspsim.analysis.diagnose.trial import tensor_holding
from dspsim.errors import Error
from dspsim.program.dtypes import Array

_AIM, _MOST = 1 << 14, 1 << 18  # elements of the result


def excerpt_of(case: Case) -> Case | None:
    """The same mismatch on some slices of the result and its inputs. None if the instruction mixes its slices."""
    if not case.excerpts:
        case.excerpts.append(_excerpt(case))
    return case.excerpts[0]


def _excerpt(case: Case) -> Case | None:
    if case.focus is None or len(case.simulated) > 1 or case.trial.operator.mutates:
        return None
    whole = case
    for axis in np.argsort(case.simulated[0].shape)[::-1]:
        if case.simulated[0].size > _AIM:
            case = _cut(case, int(axis)) or case
    return case if case is not whole and case.simulated[0].size <= _MOST else None


def _cut(case: Case, axis: int) -> Case | None:
    """Half of the slices that it keeps have a difference. It is believed only if it computes what the whole did."""
    assert case.focus is not None
    trial, mask = case.trial, case.focus.mask
    length, count = mask.shape[axis], max(mask.shape[axis] * _AIM // mask.size // 2, 1)
    if length <= 2 * count:
        return None
    kept = np.union1d(np.linspace(0, length - 1, count).astype(int), _some_with_differences(mask, axis, count))
    simulated, observed, stale = (
        np.take(a, kept, axis) for a in (case.simulated[0], case.focus.observed, case.stale[0])
    )
    changed = {trial.operator.result_names[0]: tensor_holding(stale, case.dim_orders[0])}
    for name, tensor in trial.inputs.items():
        own_axis = axis - mask.ndim + tensor.rank
        is_parameter = tensor.raw.constant and tensor.shape != mask.shape
        if own_axis >= 0 and tensor.shape[own_axis] == length and not is_parameter:
            changed[name] = tensor_holding(np.take(tensor.view.array(), kept, own_axis), tensor.dim_order)
    try:
        part = replace(case, trial=trial.on(changed), simulated=[simulated], observed=[simulated], stale=[stale])
    except Error:
        return None
    return replace(part, observed=[observed], leads=[]) if part.reproduced_by(part.trial.run()) else None


def _some_with_differences(mask: Array, axis: int, count: int) -> Array:
    """The first such slice in each of `count` equal runs."""
    differs = np.asarray(mask.any(tuple(dim for dim in range(mask.ndim) if dim != axis)))
    step = -(-len(differs) // count)
    firsts = (start + int(differs[start : start + step].argmax()) for start in range(0, len(differs), step))
    return np.array([index for index in firsts if differs[index]], int)
