"""Mistakes that a kernel can make with its arguments and its layouts."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import in_memory_order
from dspsim.analysis.diagnose.arithmetic import with_number
from dspsim.analysis.diagnose.case import Case, Hypothesis
from dspsim.analysis.diagnose.trial import Results, Trial, tensor_holding
from dspsim.program.dtypes import Array
from dspsim.program.records import Shape
from dspsim.runtime.tensor import Tensor

_MOST_PERMUTED_DIMENSIONS = 4


def changed_arguments(case: Case) -> Iterator[Hypothesis]:
    trial = case.trial
    zero_points = {name: value for name, value in _zero_points(trial).items() if _nonzero(value)}
    for name, value in zero_points.items():
        named = name if isinstance(value, Tensor) else f"{name} ({value})"
        yield Hypothesis("zero-point", f"{named} is left out", trial.run({name: _zeroed(value)}))
        yield Hypothesis("zero-point", f"{named} has the wrong sign", _run_negated(trial, name))
    if len(zero_points) > 1:
        zeros = {name: _zeroed(value) for name, value in zero_points.items()}
        yield Hypothesis("zero-point", "all zero points are left out", trial.run(zeros))
    if _nonzero(bias := trial.inputs.get(trial.roles.bias)):
        yield Hypothesis("bias", "the bias is left out", trial.run({trial.roles.bias: _zeroed(bias)}))
    if _nonzero(folded := trial.inputs.get(trial.roles.folded_bias)):
        name = trial.roles.folded_bias
        yield Hypothesis("bias", f"{name}, which holds the bias, is left out", trial.run({name: _zeroed(folded)}))
        text = f"{name}, which holds the bias, is ignored, as on a core that the program was not exported for"
        yield Hypothesis("bias", text, trial.run({name: None}))
    yield from _padded_with_zeros(case)


def _zero_points(trial: Trial) -> dict[str, Any]:
    return {name: value for name, value in trial.arguments.items() if name in trial.roles.zero_points}


def _nonzero(value: Any) -> bool:
    return bool(value.view.array().any() if isinstance(value, Tensor) else value)


def _zeroed(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value * 0
    return tensor_holding(np.zeros_like(value.view.array()), value.dim_order)


def _run_negated(trial: Trial, name: str) -> Results | None:
    value = trial.arguments[name]
    if not isinstance(value, Tensor):
        return with_number(trial, name, -value)
    array = value.view.array()
    return None if array.dtype == bool else trial.run({name: tensor_holding(np.negative(array), value.dim_order)})


def _padded_with_zeros(case: Case) -> Iterator[Hypothesis]:
    trial, roles = case.trial, case.trial.roles
    source = trial.inputs.get(roles.input)
    padding, zero_point = trial.arguments.get(roles.padding), trial.arguments.get(roles.input_zero_point)
    if source is None or not isinstance(padding, list) or not any(padding) or not _nonzero(zero_point):
        return
    spatial = trial.operator.traits.input_axes(trial.arguments, source.rank).spatial
    before, after = (padding[:2], padding[2:]) if len(padding) == 4 else (padding, padding)
    widths = {dim: pair for dim, *pair in zip(spatial[::-1], before[::-1], after[::-1], strict=False)}
    if all(0 <= width <= source.shape[dim] + 64 for dim, pair in widths.items() for width in pair):
        padded = np.pad(source.view.array(), [widths.get(dim, (0, 0)) for dim in range(source.rank)])
        results = trial.run({roles.input: tensor_holding(padded, source.dim_order), roles.padding: [0] * len(padding)})
        yield Hypothesis("padding", "the borders are padded with 0 instead of the input's zero point", results)


def other_layouts(case: Case) -> Iterator[Hypothesis]:
    trial = case.trial
    for index, result in enumerate(case.simulated):
        for order in other_orders(result.shape, case.dim_orders[index]):
            written = reinterpreted(result, order, case.dim_orders[index])
            yield Hypothesis("layout", f"the output is written {order_words(order)}", case.with_result(index, written))
    for name, tensor in list(trial.inputs.items())[:3]:
        for order in other_orders(tensor.shape, tensor.dim_order):
            read = tensor_holding(reinterpreted(tensor.view.array(), tensor.dim_order, order), tensor.dim_order)
            results = trial.run({name: read})
            yield Hypothesis("layout", f"{name} is read {order_words(order)}", results)
            if results and len(results) == 1 and results[0].ndim == len(order):
                both = [reinterpreted(results[0], order, case.dim_orders[0])]
                yield Hypothesis("layout", f"{name} is read and the output written {order_words(order)}", both)


def other_orders(shape: Shape, own: Shape) -> Iterator[Shape]:
    """Each other way to lay the tensor out. Dimensions of size 1 stay where they are."""
    moving = [dim for dim in own if shape[dim] > 1][-_MOST_PERMUTED_DIMENSIONS:]
    for permuted in list(permutations(moving))[1:]:
        moves = dict(zip(moving, permuted, strict=True))
        yield tuple(moves.get(dim, dim) for dim in own)


def reinterpreted(array: Array, written: Shape, read: Shape) -> Array:
    memory = in_memory_order(array, written)
    return memory.reshape([array.shape[dim] for dim in read]).transpose(np.argsort(read))


def order_words(order: Shape) -> str:
    rank = len(order)
    if order == tuple(range(rank)):
        return "as if it were contiguous"
    if rank > 3 and order == (0, *range(2, rank), 1):
        return "channels-last"
    if order == (*range(rank - 2), rank - 1, rank - 2):
        return "transposed"
    return f"in dim order {list(order)}"
