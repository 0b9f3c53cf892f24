"""Lays out an epilogue's parameters so that several rows of sums are requantized in one run.

A row is often a vector or two wide, and starting a run costs as much as that.
"""

from typing import NamedTuple

import numpy as np

from dspsim.kernels._isa import Epilogue

_RUN = 1024  # sums: their parameters stay in the first-level cache


class Runs(NamedTuple):
    epilogue: Epilogue | None
    rows: int = 0  # in one run, or 0 for any number


def in_runs(epilogue: Epilogue | None, groups: int, columns: int, block_columns: int, block_rows: int) -> Runs:
    """The `columns` of each group come in blocks. A block's parameters are repeated for each row of a run.

    So those of the block that begins with channel c begin at c * rows.
    """
    if epilogue is None or not epilogue.per_channel:
        return Runs(epilogue)
    rows = max(min(block_rows, _RUN // block_columns), 1)
    rows = -(-block_rows // -(-block_rows // rows))  # runs of equal length
    blocks = [np.arange(first, min(first + block_columns, columns)) for first in range(0, columns, block_columns)]
    of_one_group = np.concatenate([np.tile(block, rows) for block in blocks])
    return Runs(epilogue.reordered((np.arange(groups)[:, None] * columns + of_one_group).ravel()), rows)
