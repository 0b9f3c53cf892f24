"""A convolution, linear layer or matmul as a linear map, from which a wrong operand can be estimated.

The estimates only say what to try. Whether that gives the bits is decided by running the instruction.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from dspsim.analysis.diagnose.element_maps import ElementMap
from dspsim.analysis.diagnose.places import Stretch
from dspsim.analysis.diagnose.roundings import LastStep, real_scale, requantization_of
from dspsim.analysis.diagnose.trial import Trial, tensor_holding
from dspsim.errors import Error
from dspsim.kernels.gemm.products import FloatProduct, IntegerProduct
from dspsim.kernels.kernel import Call
from dspsim.program.dtypes import Array

Product = IntegerProduct | FloatProduct
_MOST_PATCH_ELEMENTS, _WORK_PER_PATCH_ELEMENT = 4_000_000, 25
_LARGEST_SCALE = 2**16  # beyond it any change saturates a result, which then says nothing of its size
_EQUATIONS, _NEAR = 320, 12  # in the exact search for a stretch: results, and elements by which an end is moved


def product_of(calls: list[Call]) -> tuple[int, Product] | None:
    """The position and kernel of the only product."""
    found = [(at, call.kernel) for at, call in enumerate(calls) if isinstance(call.kernel, Product)]
    return found[0] if len(found) == 1 else None


def channel_axes(trial: Trial, count: int, is_spatial: bool) -> dict[str, int]:
    """The axis of the channels, in each parameter that has them."""
    parameters = dict(trial.inputs)
    source = parameters.pop(trial.roles.input)
    axes = {}
    for name, tensor in parameters.items():
        # A bias has its channels last, and so has a depthwise weight that has lost a dimension.
        axis = trial.operator.traits.weight_channel_axis
        if name != trial.roles.weight or (is_spatial and tensor.rank < source.rank):
            axis = tensor.rank - 1
        if tensor.rank and tensor.shape[axis] == count:
            axes[name] = axis
    return axes


@dataclass
class Factor:
    """One operand of a product, as rows of terms. Each result sums a row of it times a row of the other operand."""

    elements: Array  # [groups, rows, terms]: which of the tensor's elements, in memory order, or -1 for padding
    factors: Array  # [groups, other rows, terms]: the other operand, less its zero point
    results: Array  # [groups, rows, other rows]: which element of the result, in row-major order
    scales: Array  # as `results`: what a unit of the sum adds to it
    size: int  # of the tensor
    sums: Array  # for each result, its place among the kernel's sums

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The first and the last element of each row."""
        return self.elements.min(-1, where=self.elements >= 0, initial=self.size), self.elements.max(-1)

    def feeding(self, chosen: Array) -> Stretch:
        """The shortest stretch of elements that holds all the terms of the chosen results."""
        firsts, lasts = (bound[chosen[self.results].any(-1)] for bound in self.bounds)
        return int(firsts.min(initial=self.size)), int(lasts.max(initial=-1)) + 1

    def reach(self, start: int, end: int) -> Array:
        """The results that have a term in this stretch."""
        return np.asarray(self.results[self._rows_in(start, end)].reshape(-1))

    def _rows_in(self, start: int, end: int) -> Array:
        rows = (self.bounds[0] < end) & (self.bounds[1] >= start)
        terms = self.elements[rows]
        rows[rows] = ((terms >= start) & (terms < end)).any(-1)
        return np.asarray(rows)

    def correlation(self, gaps: Array) -> Array:
        """For each element: its effect on the results, times these gaps."""
        return self._by_element((gaps[self.results] * self.scales) @ self.factors)

    def energy(self, usable: Array) -> Array:
        """For each element: the sum of the squares of its effects on the usable results."""
        return self._by_element((usable[self.results] * self.scales**2) @ self.factors**2)

    def _by_element(self, terms: Array) -> Array:
        return np.bincount(self.elements.reshape(-1) + 1, terms.reshape(-1), self.size + 1)[1:]

    def best_stretch(
        self, changes: Array, gaps: Array, usable: Array, wrong: Array, window: Stretch
    ) -> tuple[float, Stretch]:
        """The elements whose `changes` do most to close the gaps, and the share of their squares that this closes."""
        start, end = window
        kinds = [usable & wrong, usable & ~wrong]
        effects, results = self.effects(start, end, kinds, [_EQUATIONS // 2] * 2)
        sums, wanted = np.zeros((len(results), end - start + 1), np.float32), gaps[results]
        np.cumsum(effects * changes[start:end], axis=1, out=sums[:, 1:])
        # The squared gap that a stretch from a to b leaves is |sums[b] - sums[a] - wanted|^2.
        gram, along = sums.T @ sums, 2 * wanted @ sums
        closed = np.triu(2 * gram + (along - gram.diagonal()) - (along + gram.diagonal())[:, None], 1)
        a, b = divmod(int(np.argmax(closed)), len(closed))
        # Where rounding hides much of the effect, a neighbour may be the one that stays within half a step.
        starts, ends = (np.arange(max(at - _NEAR, 0), min(at + _NEAR + 1, len(closed))) for at in (a, b))
        is_within = abs(sums[:, None, ends] - sums[:, starts, None] - wanted[:, None, None]).max(0, initial=0) <= 0.5
        if is_within.any():
            near = np.argmax(np.where(is_within, closed[np.ix_(starts, ends)], -np.inf))
            a, b = int(starts[near // len(ends)]), int(ends[near % len(ends)])
        return float(closed[a, b] / max(wanted @ wanted, 1e-30)), (start + a, start + b)

    def effects(self, start: int, end: int, kinds: list[Array], counts: list[int]) -> tuple[Array, Array]:
        """Picks up to so many results of each kind that the stretch reaches. Gives each element's effect, and them."""
        random, (groups, rows) = np.random.default_rng(0), np.nonzero(self._rows_in(start, end))
        reached = [np.flatnonzero(kind[self.results[groups, rows]]) for kind in kinds]
        picked = [
            random.choice(found, min(len(found), most), False) for found, most in zip(reached, counts, strict=True)
        ]
        number, other = np.divmod(np.concatenate(picked), self.results.shape[-1])
        group, row, _ = at = groups[number], rows[number], other
        columns = self.elements[group, row] - start
        columns[(columns < 0) | (columns >= end - start)] = end - start
        effects = np.zeros((len(row), end - start + 1), np.float32)
        np.put_along_axis(effects, columns, self.factors[group, other] * self.scales[at][:, None], 1)
        return effects[:, :-1], self.results[at]


def sides_of(trial: Trial, wrong: Array) -> dict[str, Factor]:
    """By argument, those that could spoil the `wrong` results and spare the others.

    Empty if the instruction is not one product of its tensors as they are, is too large, or has an absurd scale.
    """
    names = [trial.roles.input, trial.roles.weight or trial.roles.other]
    if not (product_of(trial.calls) and all(name in trial.inputs and trial.inputs[name].size for name in names)):
        return {}
    tensors = [tensor_holding(trial.inputs[name].view.array(), trial.inputs[name].dim_order) for name in names]
    try:
        context, outputs = trial.prepare(dict(zip(names, tensors, strict=True)))
    except Error:
        return {}
    if (found := product_of(context.calls)) is None:
        return {}
    (at, kernel), calls = found, context.calls
    call, out = calls[at], calls[at].outputs[0]
    image, weights = (ElementMap(tensors[i].raw).through(calls[:at]).at(call.inputs[i]) for i in (0, 1))
    sources = ElementMap(out).through(calls[at + 1 :]).at(outputs[0].view)
    if image is None or weights is None or sources is None or sources.size != out.size:
        return {}
    patch_elements = prod(out.shape[:-1]) * kernel.groups * prod(weights.shape[-3:]) + weights.size
    if patch_elements > _MOST_PATCH_ELEMENTS:
        return {}
    trial.work += _WORK_PER_PATCH_ELEMENT * patch_elements
    patches, rows, sums = _grouped(kernel, image, weights, out.shape)
    results = np.empty(out.size, np.int32)
    results[sources.reshape(-1)] = np.arange(out.size)
    requantization = requantization_of(call)
    scale = np.broadcast_to(real_scale(requantization) if requantization else 1, out.shape[-1:])
    if not (abs(scale) <= _LARGEST_SCALE).all():
        return {}
    results, scales = results[sums], scale.astype(np.float32)[sums % out.shape[-1]]
    zeros = (kernel.input_zero, kernel.weight_zero) if isinstance(kernel, IntegerProduct) else (0, 0)
    sides = {}
    for own, elements, others in ((0, patches, rows), (1, rows, patches)):
        hits = wrong.reshape(-1)[results]
        # An element has an effect with every row of the other operand, so many hits do not keep to a few of those.
        if hits.sum() < 16 or hits.any(1).sum() > hits.any((1, 2)).sum() * hits.shape[2] / 32:
            values = tensors[1 - own].raw.array().reshape(-1).astype(np.float32) - np.float32(zeros[1 - own])
            factors = np.append(values, np.float32(0))[others]
            sides[names[own]] = Factor(elements, factors, results, scales, tensors[own].size, sources)
        results, scales = results.swapaxes(1, 2), scales.swapaxes(1, 2)
    return sides


def unrounded_results(trial: Trial, side: Factor) -> Array | None:
    """In row-major order, if the product is one of integers."""
    if (step := LastStep.of(trial)) is None or (sums := step.sums()) is None:
        return None
    scaled = sums * real_scale(step.requantization) + step.requantization.zero_point
    return np.asarray(scaled.reshape(-1)[side.sums].reshape(-1))


def _grouped(kernel: Product, image: Array, weights: Array, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The patches [groups, positions, terms], the weights [groups, channels, terms], and the numbers of their sums."""
    batch, (height, width, channels), groups, window = shape[:-3], shape[-3:], kernel.groups, kernel.window
    image = np.broadcast_to(image, (*batch, *image.shape[-3:])).reshape(-1, *image.shape[-3:])
    taps, terms = weights.shape[-3:-1], prod(weights.shape[-3:])
    places = []  # [outputs, taps] for each axis; -1 is the padding, which is put last
    for axis, count in enumerate((height, width)):
        at = np.add.outer(np.arange(count) * window.stride[axis], np.arange(taps[axis]) * window.dilation[axis])
        at -= window.padding[axis]
        places.append(np.where((at >= 0) & (at < image.shape[1 + axis]), at, -1))
    padded = np.pad(image, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=-1)
    seen = padded[:, places[0][:, None, :, None], places[1][None, :, None, :]]
    seen = seen.reshape(len(image), height * width, prod(taps), groups, -1)
    patches = seen.transpose(0, 3, 1, 2, 4).reshape(-1, height * width, terms)
    rows = np.broadcast_to(weights, (*batch, *weights.shape[-4:])).reshape(-1, channels // groups, terms)
    sums = np.arange(prod(shape)).reshape(len(image), height * width, groups, -1).swapaxes(1, 2)
    return patches, rows, sums.reshape(len(rows), height * width, -1)
