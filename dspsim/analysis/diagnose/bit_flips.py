"""Searches for one flipped bit in the weights or the bias of the only channel that differs."""

import zlib
from collections.abc import Iterator

import numpy as np

from dspsim.analysis.comparison.differences import Checksum, compare
from dspsim.analysis.diagnose.case import Case, Focus, Hypothesis, indices_along
from dspsim.analysis.diagnose.layer import channel_axes
from dspsim.analysis.diagnose.trial import Results, Trial, tensor_holding
from dspsim.kernels.gemm.products import IntegerProduct
from dspsim.program.dtypes import Array
from dspsim.text.words import listed

_FEWEST_ELEMENTS = 3  # of those that differ by one step; fewer are as likely to be rounding
_MOST_TRIALS, _MOST_OPERATIONS = 2000, 2 * 10**10
_MOST_CHECKSUMS, _MOST_CHECKSUMMED_BYTES = 200_000, 10**9  # so a wrong bit fits a CRC-32 once in 20,000 searches


def flipped_bit(case: Case) -> Iterator[Hypothesis]:
    """One hypothesis, which names every bit that gives the observed results."""
    trial = case.trial
    searched = [
        name for name in (trial.roles.weight, trial.roles.bias, trial.roles.folded_bias) if name in trial.inputs
    ]
    if trial.roles.weight not in searched or case.simulated[0].dtype.kind not in "iu":
        return
    if (values := _values_behind_checksum(case, searched)) is not None:
        case = case.knowing(case.with_result(0, values))
    if (focus := case.focus) is None or focus.axes.channel is None:
        return
    channels, difference = indices_along(focus.mask, focus.axes.channel), compare(focus.simulated, focus.observed, ())
    assert difference is not None
    if len(channels) != 1 or (focus.mask.sum() < _FEWEST_ELEMENTS and difference.steps == 1):
        return
    search = _Search(trial, focus, channels[0], searched)
    found = [(name, *place) for name in searched for place in search.fitting_bits(name)]
    if not found:
        return
    flips = [(name, search.position(name, element), bit) for name, element, bit in found]
    bits = tuple(f"bit {bit} of {name}{list(position)}" for name, position, bit in flips)
    name, position, bit = flips[0]
    values = trial.inputs[name].raw.array().copy()
    before = values[position]
    unsigned = np.dtype(f"u{values.itemsize}")
    values.view(unsigned)[position] ^= unsigned.type(1 << bit)  # NumPy 1 cannot mix a uint64 with an int
    text = f"{bits[0]} is flipped, so it is {values[position]} instead of {before}"
    if len(bits) > 1:
        text = f"only channel {channels[0]} differs, as if one of these bits were flipped: {listed(bits)}"
    # With one result a channel, some bit nearly always fits. A freedom above 0 lets the freer causes be its rivals.
    freedom = int(focus.mask.size == focus.mask.shape[focus.axes.channel])
    yield Hypothesis("flipped-bit", text, trial.run({name: tensor_holding(values)}), bits, freedom)


def _values_behind_checksum(case: Case, searched: list[str]) -> Array | None:
    """The result that has the observed checksum, if one flipped bit gives it. A run flips a bit in every channel."""
    trial, ours, observed, order = case.trial, case.simulated[0], case.observed[0], case.dim_orders[0]
    channel_axis, spatial = trial.operator.traits.result_axes(trial.arguments, ours.ndim)
    if not isinstance(observed, Checksum) or channel_axis is None or not ours.size:
        return None
    count = ours.shape[channel_axis]
    axes = channel_axes(trial, count, bool(spatial))
    checksums = sum(8 * trial.inputs[name].nbytes for name in searched)
    is_affordable = checksums <= _MOST_CHECKSUMS and checksums * ours.nbytes <= _MOST_CHECKSUMMED_BYTES
    if not (set(searched) <= axes.keys() and is_affordable and _can_afford(trial, checksums / count)):
        return None
    memory = ours.transpose(order).copy(order="C")
    candidate = memory.transpose(np.argsort(order))
    channels, own = np.moveaxis(candidate, channel_axis, 0), np.moveaxis(ours, channel_axis, 0)
    for name in searched:
        for damaged in _with_each_bit_flipped(trial.inputs[name].raw.array(), axes[name]):
            if not (results := trial.run({name: tensor_holding(damaged)})):
                continue
            theirs = np.moveaxis(results[0], channel_axis, 0)
            for channel in indices_along(theirs != own, 0):
                channels[channel] = theirs[channel]
                if zlib.crc32(memory.data) == observed.value:
                    return candidate
                channels[channel] = own[channel]
    return None


def _with_each_bit_flipped(values: Array, axis: int) -> Iterator[Array]:
    """In all channels at once. Each array is valid until the next is asked for."""
    rows = np.moveaxis(values, axis, 0).copy(order="C")
    for column in rows.reshape(len(rows), -1).view(np.uint8).T:
        for bit in range(8):
            column ^= 1 << bit
            yield np.moveaxis(rows, 0, axis)
            column ^= 1 << bit


def _can_afford(trial: Trial, runs: float) -> bool:
    operations = sum(call.kernel.operations(call.inputs, call.outputs) for call in trial.calls)
    return runs <= _MOST_TRIALS and runs * operations <= _MOST_OPERATIONS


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
        self._channel, self.axes = channel, channel_axes(trial, count, bool(focus.axes.spatial))
        self._copies = {
            name: np.take(trial.inputs[name].raw.array(), [channel] * count, axis) for name, axis in self.axes.items()
        }
        bits = sum(8 * self._copies[name].nbytes // count for name in searched if name in self.axes)
        self.complete = set(searched) <= self.axes.keys() and _can_afford(trial, bits / width)

    def position(self, name: str, element: int) -> tuple[int, ...]:
        """In the whole tensor, of an element of the channel."""
        axis = self.axes[name]
        inner = [int(i) for i in np.unravel_index(element, np.moveaxis(self._copies[name], axis, 0).shape[1:])]
        return (*inner[:axis], self._channel, *inner[axis:])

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
