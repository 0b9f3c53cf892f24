"""A small part of a costly instruction. A mistake in the arithmetic that does not fit the part cannot fit the whole."""

from dataclasses import replace

import numpy as np

from dspsim.analysis.diagnose.case import Case, any_along
from dspsim.analysis.diagnose.layer import channel_axes
from dspsim.analysis.diagnose.trial import tensor_holding
from dspsim.errors import Error
from dspsim.program.dtypes import Array

_AIM, _MOST = 1 << 14, 1 << 18  # elements of the result
_COSTLY = 2 * 10**6  # the work of one run of a layer
_CHANNELS = 4  # of a layer: so many with differences, and so many spread evenly
_TELLING = 32  # differing elements. With fewer, a search may pass over a value that fits the whole


def excerpt_of(case: Case) -> Case | None:
    """The same mismatch on some slices of the result. None if it is small and cheap, or cannot be cut."""
    if not case.excerpts:
        case.excerpts.append(_excerpt(case))
    return case.excerpts[0]


def _excerpt(case: Case) -> Case | None:
    if case.focus is None or len(case.simulated) > 1 or case.trial.operator.mutates:
        return None
    if case.is_large:
        return _of_slices(case) or _of_channels(case)
    return _of_channels(case) if case.trial.work_per_run >= _COSTLY else None


def _of_slices(whole: Case) -> Case | None:
    case = whole
    for axis in np.argsort(whole.simulated[0].shape)[::-1]:
        result = case.simulated[0]
        if result.size > _AIM:
            count = max(result.shape[axis] * _AIM // result.size // 2, 1)
            case = _cut(case, int(axis), count, _inputs_along(case, int(axis))) or case
    return case if case is not whole and case.simulated[0].size <= _MOST else None


def _inputs_along(case: Case, axis: int) -> dict[str, int]:
    """Those that have this axis of the result, as broadcasting aligns them, and where."""
    result, found = case.simulated[0], {}
    for name, tensor in case.trial.inputs.items():
        own_axis = axis - result.ndim + tensor.rank
        is_parameter = tensor.raw.constant and tensor.shape != result.shape
        if own_axis >= 0 and tensor.shape[own_axis] == result.shape[axis] and not is_parameter:
            found[name] = own_axis
    return found


def _of_channels(case: Case) -> Case | None:
    assert case.focus is not None
    trial, mask, (axis, spatial) = case.trial, case.focus.mask, case.focus.axes
    if axis is None or not trial.operator.traits.is_weighted_layer:
        return None
    part = _cut(case, axis, _CHANNELS, channel_axes(trial, mask.shape[axis], bool(spatial)))
    if part is None or part.is_large or part.focus is None:
        return None
    return part if np.count_nonzero(part.focus.mask) >= min(int(np.count_nonzero(mask)), _TELLING) else None


def _cut(case: Case, axis: int, count: int, input_axes: dict[str, int]) -> Case | None:
    """Keeps `count` slices that are spread evenly, and as many that differ. None unless it computes them as before."""
    assert case.focus is not None
    trial, mask = case.trial, case.focus.mask
    if (length := mask.shape[axis]) <= 2 * count:
        return None
    kept = np.union1d(np.linspace(0, length - 1, count).astype(int), _some_with_differences(mask, axis, count))
    simulated, observed, stale = (
        np.take(array, kept, axis) for array in (case.simulated[0], case.focus.observed, case.stale[0])
    )
    changed = {trial.operator.result_names[0]: tensor_holding(stale, case.dim_orders[0])}
    for name, own_axis in input_axes.items():
        tensor = trial.inputs[name]
        changed[name] = tensor_holding(np.take(tensor.view.array(), kept, own_axis), tensor.dim_order)
    try:
        part = replace(case, trial=trial.on(changed), simulated=[simulated], observed=[simulated], stale=[stale])
    except Error:
        return None
    return replace(part, observed=[observed], leads=[]) if part.reproduced_by(part.trial.run()) else None


def _some_with_differences(mask: Array, axis: int, count: int) -> Array:
    """The first such slice in each of `count` equal runs."""
    differs = any_along(mask, axis)
    step = -(-len(differs) // count)
    firsts = (start + int(differs[start : start + step].argmax()) for start in range(0, len(differs), step))
    return np.array([index for index in firsts if differs[index]], int)
