"""Small pictures of where in a tensor the differences lie."""

from typing import NamedTuple

import numpy as np

from dspsim.program.dtypes import Array

_ROWS, _COLUMNS = 64, 128
HIGHER, LOWER = 1, 2  # bits of a cell: an observed element lies above the simulated one, or does not


class Axes(NamedTuple):
    """What the dimensions of an instruction's result mean."""

    channel: int | None
    spatial: tuple[int, ...]


class DifferenceMap(NamedTuple):
    rows: str  # captions, with the number of elements that each side spans
    columns: str
    cells: Array  # uint8, of HIGHER and LOWER


def axes_of(operator: str, rank: int) -> Axes:
    windowed = any(word in operator for word in ("conv1d", "conv2d", "convolution", "quantized_conv", "pool"))
    if rank >= 3 and windowed and ("nhwc" in operator or "nlc" in operator):
        return Axes(rank - 1, tuple(range(1, rank - 1)))
    if rank >= 3 and windowed:
        return Axes(1, tuple(range(2, rank)))
    if rank and any(word in operator for word in ("linear", "fully_connected", "matmul", "mm.", "layer_norm")):
        return Axes(rank - 1, ())
    return Axes(None, (2, 3) if rank == 4 else ())


def difference_maps(simulated: Array, observed: Array, mask: Array, axes: Axes) -> tuple[DifferenceMap, ...]:
    """Channels against all positions, and for an image also its rows against its columns."""
    with np.errstate(all="ignore"):
        cells = np.atleast_1d(np.where(observed > simulated, HIGHER, LOWER).astype(np.uint8) * mask)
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
        cells = np.bitwise_or.reduceat(cells, np.arange(0, size, -(-size // most)), axis)
    return DifferenceMap(f"{rows} ({height:,})", f"{columns} ({width:,})", cells)
