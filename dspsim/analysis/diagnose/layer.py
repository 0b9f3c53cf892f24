"""A convolution, linear layer or matmul as a linear map, from which a wrong operand can be estimated.

The estimates only say what to try. Whether that gives the bits is decided by running the instruction.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from dspsim.analysis.diagnose.element_maps import ElementMap
from dspsim.analysis.diagnose.places import Stretch
from dspsim.analysis.diagnose.roundings import real_scale, requantization_of
from dspsim.analysis.diagnose.trial import Trial, tensor_holding
from dspsim.errors import Error
from dspsim.kernels.gemm.products import FloatProduct, IntegerProduct
from dspsim.kernels.kernel import Call
from dspsim.program.dtypes import Array

Product = IntegerProduct | FloatProduct
_MOST_PATCH_ELEMENTS, _WORK_PER_PATCH_ELEMENT = 4_000_000, 100
_WINDOW, _EQUATIONS = 640, 320  # elements and results, in the exact search for a stretch


def product_of(calls: list[Call]) -> tuple[int, Product] | None:
    """The position and kernel of the only product."""
    found = [(at, call.kernel) for at, call in enumerate(calls) if isinstance(call.kernel, Product)]
    return found[0] if len(found) == 1 else None


class Factor(NamedTuple):
    """One operand of a product, as rows of terms. Each result sums a row of it times a row of the other operand."""

    elements: Array  # [groups, rows, terms]: which of the tensor's elements, in memory order, or -1 for padding
    factors: Array  # [groups, other rows, terms]: the other operand, less its zero point
    results: Array  # [groups, rows, other rows]: which element of the result, in row-major order
    scales: Array  # as `results`: what a unit of the sum adds to it
    size: int  # of the tensor

    def correlation(self, gaps: Array) -> Array:
        """For each element: its effect on the results, times these gaps."""
        return self._by_element((gaps[self.results] * self.scales) @ self.factors)

    def energy(self, usable: Array) -> Array:
        """For each element: the sum of the squares of its effects on the usable results."""
        return self._by_element((usable[self.results] * self.scales**2) @ self.factors**2)

    def _by_element(self, terms: Array) -> Array:
        return np.bincount(self.elements.reshape(-1) + 1, terms.reshape(-1), self.size + 1)[1:]

    def best_stretch(self, changes: Array, gaps: Array, usable: Array, gains: Array) -> tuple[float, Stretch]:
        """The elements whose `changes` do most to close the gaps, and the share of their squares that this closes.

        `gains` is what each change would close alone. That picks a window, in which all stretches are then compared.
        """
        totals = np.r_[0, np.cumsum(gains)]
        last = int(np.argmax(totals - np.minimum.accumulate(totals)))
        first = int(np.argmin(totals[: last + 1]))
        start = max(min((first + last - _WINDOW) // 2, self.size - _WINDOW), 0)
        end = min(start + _WINDOW, self.size)
        effects, wanted = self._equations(start, end, gaps, usable)
        sums = np.zeros((len(wanted), end - start + 1), np.float32)
        np.cumsum(effects * changes[start:end], axis=1, out=sums[:, 1:])
        # The squared gap that a stretch from a to b leaves is |sums[b] - sums[a] - wanted|^2.
        gram, along = sums.T @ sums, 2 * wanted @ sums
        closed = np.triu(2 * gram + (along - gram.diagonal()) - (along + gram.diagonal())[:, None], 1)
        a, b = np.unravel_index(np.argmax(closed), closed.shape)
        return float(closed[a, b] / max(wanted @ wanted, 1e-30)), (start + int(a), start + int(b))

    def _equations(self, start: int, end: int, gaps: Array, usable: Array) -> tuple[Array, Array]:
        """For some results that these elements reach, wrong and right ones: each element's effect, and the gap."""
        reached = ((self.elements >= start) & (self.elements < end)).any(-1, keepdims=True) & usable[self.results]
        wrong, random = gaps[self.results] != 0, np.random.default_rng(0)
        kinds = [np.flatnonzero(reached & kind) for kind in (wrong, ~wrong)]
        picked = [random.choice(kind, min(len(kind), _EQUATIONS // 2), replace=False) for kind in kinds]
        group, row, other = at = np.unravel_index(np.concatenate(picked), wrong.shape)
        columns = self.elements[group, row] - start
        columns[(columns < 0) | (columns >= end - start)] = end - start
        effects = np.zeros((len(row), end - start + 1), np.float32)
        np.put_along_axis(effects, columns, self.factors[group, other] * self.scales[at][:, None], 1)
        return effects[:, :-1], gaps[self.results[at]]


def sides_of(trial: Trial) -> dict[str, Factor]:
    """By argument. Empty if the instruction is not one product of its tensors as they are, or is too large."""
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
    results, scales = results[sums], scale.astype(np.float32)[sums % out.shape[-1]]
    zeros = (kernel.input_zero, kernel.weight_zero) if isinstance(kernel, IntegerProduct) else (0, 0)
    values = [
        np.append(tensor.raw.array().reshape(-1).astype(np.float32) - np.float32(zero), np.float32(0))[elements]
        for tensor, zero, elements in zip(tensors, zeros, (patches, rows), strict=True)
    ]
    return {
        names[0]: Factor(patches, values[1], results, scales, tensors[0].size),
        names[1]: Factor(rows, values[0], results.swapaxes(1, 2), scales.swapaxes(1, 2), tensors[1].size),
    }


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
