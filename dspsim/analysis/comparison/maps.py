"""Small pictures of where in a tensor the differences lie."""

from typing import NamedTuple

import numpy as np

from dspsim.program.dtypes import Array
from dspsim.runtime.traits import Axes

_ROWS, _COLUMNS = 64, 128
HIGHER, LOWER = 1, 2  # a cell's flags: it covers an observed element that is too high, or too low


class DifferenceMap(NamedTuple):
    rows: str  # captions, with the number of elements that each side spans
    columns: str
    cells: Array  # uint8, of HIGHER and LOWER


def difference_maps(simulated: Array, observed: Array, mask: Array, axes: Axes) -> tuple[DifferenceMap, ...]:
    """Channels against all positions, and for an image also its rows against its columns."""
    with np.errstate(all="ignore"):
        cells = np.atleast_1d(observed > simulated).view(np.uint8)
    np.subtract(np.uint8(LOWER), cells, out=cells)  # HIGHER is one less
    cells *= mask
    axis = axes.channel
    if axis is None:
        axis = 1 if axes.spatial and cells.shape[1] > 1 else cells.ndim - 1
    table = np.moveaxis(cells, axis, -1).reshape(-1, cells.shape[axis])
    name = f"dimension {axis}" if axes.channel is None else "channel"
    maps = [_map("position", name, table) if axis == cells.ndim - 1 else _map(name, "position", table.T)]
    if len(axes.spatial) == 2 and min(cells.shape[dim] for dim in axes.spatial) > 1:
        others = tuple(dim for dim in range(cells.ndim) if dim not in axes.spatial)
        maps.append(_map("row", "column", np.bitwise_or.reduce(cells, others)))
    return tuple(maps)


def _map(rows: str, columns: str, cells: Array) -> DifferenceMap:
    """A cell of a large tensor stands for a block, and shows a single difference anywhere in it."""
    height, width = cells.shape
    for axis, most in enumerate((_ROWS, _COLUMNS)):
        size = cells.shape[axis]
        cells = _merged(cells, -(-size // most), axis)
    return DifferenceMap(f"{rows} ({height:,})", f"{columns} ({width:,})", cells)


def _merged(cells: Array, step: int, axis: int) -> Array:
    """Each run of `step` cells becomes one. NumPy's `reduceat` would take a large table an element at a time."""
    if cells.size < 1 << 16:
        return np.bitwise_or.reduceat(cells, np.arange(0, cells.shape[axis], step), axis)
    if step == 1:
        return cells
    runs = np.split(cells, range(step, cells.shape[axis], step), axis)
    return np.stack([np.bitwise_or.reduce(run, axis) for run in runs], axis)
