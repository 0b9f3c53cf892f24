"""Which inputs each position of a sliding window reads, along one axis."""

from math import gcd
from typing import NamedTuple

import numpy as np

from dspsim.program.dtypes import Array


class Taps(NamedTuple):
    """Output `o` reads `table[o, 1]` inputs, from input `table[o, 0]` and with the kernel's tap `table[o, 2]` on."""

    table: Array
    step: int = 1  # from one of those inputs to the next
    tap_step: int = 1

    @property
    def counts(self) -> Array:
        return self.table[:, 1]

    def reversed(self) -> "Taps":
        """The same inputs and taps, from the last to the first."""
        steps = np.maximum(self.counts - 1, 0)[:, None] * np.array([self.step, 0, self.tap_step])
        return Taps(self.table + steps, -self.step, -self.tap_step)


def taps_of(origins: Array, size: int, kernel: int, dilation: int = 1, spread: int = 1) -> Taps:
    """Tap `k` of output `o` lies at `origins[o] + k * dilation`, and input `i` at `i * spread`. Misses are left out."""
    common = gcd(dilation, spread)
    tap_step = spread // common
    first = np.maximum(-(origins // dilation), 0)
    last = np.minimum(((size - 1) * spread - origins) // dilation, kernel - 1)
    if spread > 1:
        aligned = -(origins // common) % tap_step * pow(dilation // common, -1, tap_step)
        first += (aligned - first) % tap_step
        last[origins % common != 0] = -1
    count = np.maximum((last - first) // tap_step + 1, 0)
    table = np.stack([(origins + first * dilation) // spread, count, first], 1)
    table[count == 0] = 0
    return Taps(table, dilation // common, tap_step)
