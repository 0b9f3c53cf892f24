from collections.abc import Sequence

from dspsim.formats.dtypes import Array
from dspsim.kernels._step import RowStep

class TileStep(RowStep): ...

class SelectStep(TileStep):
    def __init__(self, arrays: Sequence[Array], shape: Sequence[int], strides: Sequence[Sequence[int]]) -> None: ...
