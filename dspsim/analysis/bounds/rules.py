"""Which calls may differ with another compiler or library, and by how much. docs/tolerances.md has each reason."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import Interval
from dspsim.analysis.diagnose.trial import Results, Trial, tensor_holding
from dspsim.ops.table import OperatorTable
from dspsim.program.dtypes import FLOAT32, FLOAT64, Array, DType, is_floating
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Values
from dspsim.targets.demands import demand_of
from dspsim.targets.target import FMA, LIBRARY_TRAITS, Label

_FUNCTION = 16  # epsilons, for a maths function and the few operations around it
# Of a quantized value. Terms that cancel may be as large as the type's range, so a wider type needs more.
_NEAR_TIE, _NEAR_WIDE_TIE = 2.0**-8, 2.0**-4
_WIDEST = 2.0**-6  # of a magnitude. An analysis that allows more would pass real faults, so it is cut off here


class Bound(NamedTuple):
    name: str  # of the rule, as in the manual
    intervals: list[Interval]  # for each result


_Rule = Callable[[Trial, Results], list[Interval]]


def bound_of(prepared: Prepared, table: OperatorTable) -> Bound | None:
    """Of an instruction that is about to run. None if it must be exact."""
    if (name := _rule_for(prepared)) is None:
        return None
    trial = Trial(prepared, table)
    if (results := trial.run()) is None:
        return None
    intervals = RULES[name](trial, results)
    return Bound(name, intervals) if any((low < high).any() for low, high in intervals) else None


def _rule_for(prepared: Prepared) -> str | None:
    context, operator = prepared.context, prepared.operator
    family, calls_library = operator.traits.family, operator.libm or context.libm or context.changed_by & LIBRARY_TRAITS
    is_unmodelled = calls_library or context.label is Label.APPROXIMATE
    if not (is_unmodelled or FMA in context.changed_by) or not context.calls or context.label is Label.USER:
        return None
    if operator.traits.values is Values.QUANTIZED:
        if is_unmodelled and (
            not operator.traits.roles.output_scale or demand_of(prepared, context.target).code.vendor
        ):
            return "step"
        return "tie" if is_unmodelled or family is Family.NORMALIZATION else "fusing"
    if not all(is_floating(result.dtype) for result in prepared.outputs):
        return None
    if family is Family.ELEMENTWISE and FMA in context.changed_by and not calls_library:
        return "fusing"
    if family is Family.NORMALIZATION and not all(result.size for result in prepared.outputs):
        return "fusing"  # it has no statistics of its own to return, and so sums nothing
    return _BY_OPERATOR.get(operator.name) or _BY_FAMILY.get(family)


def _fusing(trial: Trial, results: Results) -> list[Interval]:
    other = trial.run(target=trial.target._replace(build_traits=trial.target.build_traits ^ {FMA})) or results
    return [Interval(np.minimum(*pair), np.maximum(*pair)) for pair in zip(results, other, strict=True)]


def _step(trial: Trial, results: Results) -> list[Interval]:
    """A 32-bit integer has more digits than the float32 that it comes from."""
    return [_around(values, 1 + np.floor(_share(4, FLOAT32) * _magnitude(values))) for values in results]


def _tie(trial: Trial, results: Results) -> list[Interval]:
    """A float error moves only an element that is near a tie, and only across it. Another scale finds those."""
    (values,), (widest,), (fusing,) = results, _step(trial, results), _fusing(trial, results)
    name, share = trial.roles.output_scale, _NEAR_TIE if values.itemsize == 1 else _NEAR_WIDE_TIE
    ends = [*fusing]
    for factor in (1 - share, 1 + share):
        moved = trial.run({name: _scaled(trial.arguments[name], factor)}) or widest
        ends += [np.clip(end, *widest) for end in moved]
    return [Interval(np.minimum.reduce(ends), np.maximum.reduce(ends))]


def _scaled(value: Any, factor: float) -> Any:
    return tensor_holding(np.asarray(value.view.array() * factor)) if isinstance(value, Tensor) else value * factor


def _function(trial: Trial, results: Results) -> list[Interval]:
    return [_around(values, _share(_FUNCTION, values.dtype) * _magnitude(values)) for values in results]


def _gate(trial: Trial, results: Results) -> list[Interval]:
    (values,) = results
    return [_around(values, _share(_FUNCTION, values.dtype) * _magnitude(_source(trial).view.array()))]


def _sum(trial: Trial, results: Results) -> list[Interval]:
    """The same call on absolute values gives the sum of the terms' magnitudes."""
    factors = {*trial.inputs, "alpha", "beta"}
    absolute = {name: _absolute(value) for name, value in trial.arguments.items() if name in factors}
    magnitudes, count = trial.run(absolute) or results, _terms(trial, results[0])
    return [
        _around(values, _share(count + 4, values.dtype) * np.maximum(_magnitude(values), _magnitude(other)))
        for values, other in zip(results, magnitudes, strict=True)
    ]


def _absolute(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return abs(value)
    array = value.view.array()
    if array.dtype.kind == "i":
        array = np.maximum(array, -np.iinfo(array.dtype).max)
    return tensor_holding(np.asarray(np.abs(array)), value.dim_order)


def _terms(trial: Trial, result: Array) -> int:
    traits, source = trial.operator.traits, _source(trial)
    if traits.family in (Family.CONVOLUTION, Family.TRANSPOSED_CONVOLUTION):
        channel = traits.result_axes(trial.arguments, result.ndim).channel
        return trial.inputs[trial.roles.weight].size // max(result.shape[channel or 0], 1)
    if traits.family is Family.REDUCTION and trial.operator.name not in _DISTANCES:
        return source.size // max(result.size, 1)
    return prod(source.shape[-1:])


def _softmax(trial: Trial, results: Results) -> list[Interval]:
    (values,) = results
    return [_around(values, _softmax_share(trial, values) * _magnitude(values))]


def _log_softmax(trial: Trial, results: Results) -> list[Interval]:
    (values,) = results
    return [_around(values, _softmax_share(trial, values) * (1 + _magnitude(values)))]


def _softmax_share(trial: Trial, values: Array) -> Array:
    return _share((values.shape or (1,))[trial.arguments["dim"]] + 2 * _FUNCTION, values.dtype)


def _norm(trial: Trial, results: Results) -> list[Interval]:
    """The variance is the mean square less the squared mean, so its relative error grows with their ratio."""
    values, means, scales = results
    count = 2 * (values.size // means.size) + _FUNCTION
    conditioning = 1 + np.square(_magnitude(means) * _magnitude(scales))
    shares = _share(count * conditioning, values.dtype)
    if means.ndim == 1 and values.ndim > 1:  # a batch norm's, by channel
        spread = shares.reshape(-1, *[1] * (values.ndim - 2))
    else:
        spread = np.repeat(shares.reshape(-1), values.size // means.size).reshape(values.shape)
    affine = _affine(trial, trial.roles.weight, 1.0) + _affine(trial, trial.roles.bias, 0.0)
    return [
        _around(values, spread * (_magnitude(values) + affine)),
        _around(means, _share(count, means.dtype) * (_magnitude(means) + 1 / _magnitude(scales))),
        _around(scales, shares * _magnitude(scales)),
    ]


def _affine(trial: Trial, name: str, absent: float) -> Array:
    """The magnitudes of a norm's weight or bias, shaped to broadcast against its result."""
    if name not in trial.inputs:
        return np.array(absent)
    shape = trial.arguments.get("normalized_shape") or [-1, *[1] * (_source(trial).rank - 2)]
    return _magnitude(trial.inputs[name].view.array()).reshape(shape)


def _interpolation(trial: Trial, results: Results) -> list[Interval]:
    source = _source(trial)
    count = _FUNCTION + 4 * max(source.shape[2:], default=0)
    return [_around(values, _share(count, values.dtype) * _largest(source)) for values in results]


def _rotation(trial: Trial, results: Results) -> list[Interval]:
    return [_around(values, _share(4, values.dtype) * _largest(_source(trial))) for values in results]


def _source(trial: Trial) -> Tensor:
    return trial.inputs[trial.roles.input]


def _magnitude(values: Array) -> Array:
    return np.asarray(np.abs(values.astype(np.float64)))


def _largest(tensor: Tensor) -> float:
    magnitudes = _magnitude(tensor.view.array())
    return float(magnitudes[np.isfinite(magnitudes)].max(initial=0))


def _share(epsilons: float | Array, dtype: DType) -> Array:
    """A 16-bit float is computed in float32, and then rounded once."""
    working = FLOAT64 if dtype == FLOAT64 else FLOAT32
    return np.asarray(np.minimum(epsilons * _epsilon(working) + (_epsilon(dtype) if dtype != working else 0), _WIDEST))


def _epsilon(dtype: DType) -> float:
    return float(np.nextafter(dtype.type(1), dtype.type(2))) - 1


def _around(values: Array, distance: Array) -> Interval:
    """What is not finite stays exact. Any float may be off by the smallest normal number, since DSPs flush the rest."""
    centre = values.astype(np.float64)
    if is_floating(values.dtype):
        distance = distance + float(np.finfo(FLOAT64 if values.dtype == FLOAT64 else FLOAT32).tiny)
        ends = [np.asarray(end).astype(values.dtype) for end in (centre - distance, centre + distance)]
        return Interval(*(np.where(np.isfinite(end), end, values) for end in ends))
    limits = np.iinfo(values.dtype)
    ends = [np.clip(end, limits.min, limits.max) for end in (centre - distance, centre + distance)]
    return Interval(*(np.asarray(end).astype(values.dtype) for end in ends))


RULES: dict[str, _Rule] = {
    "fusing": _fusing,
    "tie": _tie,
    "step": _step,
    "function": _function,
    "gate": _gate,
    "sum": _sum,
    "softmax": _softmax,
    "log-softmax": _log_softmax,
    "norm": _norm,
    "interpolation": _interpolation,
    "rotation": _rotation,
}
_DISTANCES = ("aten::_cdist_forward.out", "aten::_pdist_forward.out")
_BY_OPERATOR = {
    "aten::gelu.out": "gate",
    "aten::_log_softmax.out": "log-softmax",
    "cadence::rope.out": "rotation",
    "cadence::rope_rotate_stacked_halves.out": "rotation",
}
_BY_FAMILY = {
    Family.ELEMENTWISE: "function",
    Family.FILL: "function",
    Family.CONVOLUTION: "sum",
    Family.TRANSPOSED_CONVOLUTION: "sum",
    Family.LINEAR: "sum",
    Family.MATMUL: "sum",
    Family.REDUCTION: "sum",
    Family.SOFTMAX: "softmax",
    Family.NORMALIZATION: "norm",
    Family.RESAMPLING: "interpolation",
}
