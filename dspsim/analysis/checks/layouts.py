"""Finds kernels that take a permuted tensor for a contiguous one, by trying them. No operator has to declare it."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from dspsim.analysis.diagnose.trial import Results, Trial
from dspsim.kernels.operand import Operand, Storage
from dspsim.ops.table import OperatorTable
from dspsim.program.dtypes import BOOL, Array, is_floating
from dspsim.program.records import Shape
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect, Family
from dspsim.text.words import listed

_RULE = "dim-order-ignored"
_SMALL, _REPEATS_IF_SMALL = 32, 4  # a few elements can come out right by chance
_Draw = Callable[[Tensor], Array]


def misread_layouts(
    prepared: Prepared, table: OperatorTable, is_known: Callable[[Operand], bool]
) -> Iterator[tuple[str, str]]:
    """Runs the instruction on the same values in their dim order and made contiguous. The results should agree."""
    tensors = [item for item in dict.fromkeys((*prepared.inputs, *prepared.outputs)) if isinstance(item, Tensor)]
    permuted = [tensor for tensor in tensors if not tensor.view.contiguous]
    if not permuted or not (prepared.context.calls or prepared.operator.traits.effect is Effect.VIEW):
        return
    trial = Trial(prepared, table)

    def run(values: dict[Tensor, Array], made_contiguous: Sequence[Tensor]) -> Results | None:
        """None if the kernel refuses the call, or says itself that it gets it wrong."""
        arguments = {name: _holding(given, values, made_contiguous) for name, given in trial.arguments.items()}
        results = trial.run(arguments, any_shape=True)  # it may depend on the values, as in nonzero
        return None if results and _RULE in dict(trial.prepare(arguments)[0].oddities) else results

    repeats = _REPEATS_IF_SMALL if min(tensor.size for tensor in permuted) < _SMALL else 1
    for draw in list(_draws(prepared)) * repeats:
        values = {tensor: tensor.view.array() if is_known(tensor.raw) else draw(tensor) for tensor in tensors}
        if not (ours := run(values, ())):
            continue
        # A kernel that demands channels-last images refuses the contiguous call, and may still misread its weight.
        for suspects in (permuted, *([tensor] for tensor in permuted if tensor in prepared.inputs)):
            plain = run(values, suspects)
            if plain and not all(map(_alike, ours, plain)):
                names = listed([f"{prepared.context.name(tensor)} {list(tensor.dim_order)}" for tensor in suspects])
                yield _RULE, f"the kernel ignores the dim order of {names}, and so mixes up the elements"
                return
            if plain and suspects is permuted:
                break


def _draws(prepared: Prepared) -> Iterator[_Draw]:
    """No one range suits all operators: indices must be small, a root needs positives, and isnan sees only NaNs.

    Quantized values must lie near their zero point for some scales, and far from it for others.
    """
    generator, roles = np.random.default_rng(0), prepared.operator.traits.roles
    arguments = prepared.context.arguments
    pairs = (
        (roles.input, roles.input_zero_point),
        (roles.other, roles.other_zero_point),
        (roles.weight, roles.weight_zero_point),
    )
    zeros = {
        arguments[name]: arguments[zero]
        for name, zero in pairs
        if isinstance(arguments.get(zero), int) and isinstance(arguments.get(name), Tensor)
    }

    def drawing(floats: Callable[[Shape], Array], low: int, high: int, keeps_parameters: bool = True) -> _Draw:
        def draw(tensor: Tensor) -> Array:
            is_wide = tensor.dtype.kind in "iu" and tensor.dtype.itemsize > 2
            if keeps_parameters and (tensor.size == 1 or (is_wide and tensor is not arguments.get(roles.input))):
                return tensor.view.array()
            if is_floating(tensor.dtype):
                return np.asarray(floats(tensor.shape)).astype(tensor.dtype)
            bounds = (0, 2) if tensor.dtype == BOOL else (low, high)
            values = generator.integers(*bounds, tensor.shape) + zeros.get(tensor, 0) % 2**32
            return np.asarray(values).astype(tensor.dtype)

        return draw

    yield drawing(lambda shape: generator.uniform(1, 100, shape), 1, 100)
    yield drawing(lambda shape: generator.uniform(-1, 1, shape), 0, 2, keeps_parameters=False)
    yield drawing(lambda shape: generator.normal(0, 10, shape), -3, 4)
    yield drawing(lambda shape: generator.choice([-1.0, 0.0, 1.0, np.inf, np.nan], shape), -(2**15), 2**15)
    if prepared.operator.traits.family is Family.QUANTIZE:  # whatever its parameters, some of these are not clamped
        yield drawing(lambda shape: generator.choice([-1, 1], shape) * 10 ** generator.uniform(-10, 10, shape), 1, 100)
    yield lambda tensor: tensor.view.array()  # during a run, the real values


def _holding(argument: Any, values: dict[Tensor, Array], made_contiguous: Sequence[Tensor]) -> Any:
    if isinstance(argument, list):
        return [_holding(item, values, made_contiguous) for item in argument]
    if not isinstance(argument, Tensor) or argument not in values:
        return argument
    tensor = copy(argument)
    tensor.storage, tensor.offset = Storage.allocated(tensor.capacity * tensor.dtype.itemsize), 0
    if argument in made_contiguous:
        tensor.dim_order = tuple(range(tensor.rank))
    np.copyto(tensor.view.array(), values[argument])
    return tensor


def _alike(first: Array, second: Array) -> bool:
    """Float sums may be taken in another order, which moves a result by a small part of the largest one."""
    if not is_floating(first.dtype) or first.shape != second.shape:
        return np.array_equal(first, second)
    first, second = first.astype(np.float64), second.astype(np.float64)
    largest = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, 0, largest / 64, equal_nan=True))
