"""Searches for one flipped bit in the weights or the bias of the only channel that differs."""

from collections.abc import Iterator

import numpy as np

from dspsim.analysis.diagnose.case import Case, Focus, Hypothesis
from dspsim.analysis.diagnose.patterns import indices_along
from dspsim.analysis.diagnose.trial import Results, Trial, tensor_holding
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.program.dtypes import Array

_FEWEST_ELEMENTS = 3  # among thousands of bits, some would fit fewer differences by chance
_MOST_TRIALS, _MOST_OPERATIONS = 2000, 2 * 10**10


def flipped_bit(case: Case) -> Iterator[Hypothesis]:
    """Yields it only if no other bit does as well."""
    focus, trial = case.focus, case.trial
    if focus is None or focus.axes.channel is None or focus.simulated.dtype.kind not in "iu":
        return
    channels = indices_along(focus.mask, focus.axes.channel)
    searched = [
        name for name in (trial.roles.weight, trial.roles.bias, trial.roles.folded_bias) if name in trial.inputs
    ]
    if len(channels) != 1 or focus.mask.sum() < _FEWEST_ELEMENTS or trial.roles.weight not in searched:
        return
    search = _Search(trial, focus, channels[0], searched)
    found = [(name, *place) for name in searched for place in search.fitting_bits(name)]
    if search.complete and len(found) == 1:
        name, element, bit = found[0]
        values, axis = trial.inputs[name].raw.array().copy(), search.axes[name]
        inner = [int(i) for i in np.unravel_index(element, np.moveaxis(values, axis, 0).shape[1:])]
        position = (*inner[:axis], channels[0], *inner[axis:])
        before = values[position]
        values.view(f"u{values.itemsize}")[position] ^= 1 << bit
        text = f"bit {bit} of {name}{list(position)} is flipped, so it is {values[position]} instead of {before}"
        yield Hypothesis("flipped-bit", text, trial.run({name: tensor_holding(values)}))


def _groups(trial: Trial) -> int:
    """Without an argument for them, they are those that the operator found in its shapes."""
    implied = (call.kernel.groups for call in trial.calls if isinstance(call.kernel, IntegerProduct))
    return int(trial.arguments.get(trial.roles.groups, next(implied, 1)))


class _Search:
    """Every channel of a group becomes a copy of the guilty one with another bit flipped, so one run tries many."""

    def __init__(self, trial: Trial, focus: Focus, channel: int, searched: list[str]) -> None:
        assert focus.axes.channel is not None
        self._trial, self._axis = trial, focus.axes.channel
        count = focus.simulated.shape[self._axis]
        self._wanted = np.take(focus.observed, channel, self._axis).reshape(-1)
        width = max(count // max(_groups(trial), 1), 1)
        self._slots = np.arange(width) + channel // width * width
        parameters = dict(trial.inputs)
        source = parameters.pop(trial.roles.input)
        self.axes: dict[str, int] = {}  # of the channels, in each tensor that has them
        self._copies: dict[str, Array] = {}
        for name, tensor in parameters.items():
            # A bias has its channels last, and so has a depthwise weight that has lost a dimension.
            axis = trial.operator.traits.weight_channel_axis
            if name != trial.roles.weight or (focus.axes.spatial and tensor.rank < source.rank):
                axis = tensor.rank - 1
            if tensor.rank and tensor.shape[axis] == count:
                self.axes[name] = axis
                self._copies[name] = np.take(tensor.raw.array(), [channel] * count, axis)
        operations = sum(call.kernel.operations(call.inputs, call.outputs) for call in trial.calls)
        bits = sum(8 * self._copies[name].nbytes // count for name in searched if name in self.axes)
        trials = bits / width
        self.complete = set(searched) <= self.axes.keys() and trials <= _MOST_TRIALS
        self.complete &= trials * operations <= _MOST_OPERATIONS

    def fitting_bits(self, name: str) -> Iterator[tuple[int, int]]:
        """Each is an element of the channel, and a bit of it."""
        if not self.complete:
            return
        rows = np.moveaxis(self._copies[name], self.axes[name], 0)
        width, unsigned = 8 * rows.itemsize, np.dtype(f"u{rows.itemsize}")
        total = rows[0].size * width
        for start in range(0, total, len(self._slots)):
            elements, bits = np.divmod(np.arange(start, min(start + len(self._slots), total)), width)
            slots, changed = self._slots[: len(bits)], rows.copy(order="C")
            changed.view(unsigned).reshape(len(rows), -1)[slots, elements] ^= (1 << bits).astype(unsigned)
            if results := self._run({**self._copies, name: np.moveaxis(changed, 0, self.axes[name])}):
                found = np.moveaxis(results[0], self._axis, 0)[slots].reshape(len(slots), -1)
                yield from ((int(elements[i]), int(bits[i])) for i in np.flatnonzero((found == self._wanted).all(1)))

    def _run(self, arrays: dict[str, Array]) -> Results | None:
        return self._trial.run({name: tensor_holding(array) for name, array in arrays.items()})
