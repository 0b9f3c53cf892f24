from collections.abc import Sequence

from dspsim.kernels._kernel import RowStep
from dspsim.program.dtypes import Array

class TileStep(RowStep): ...

class SelectStep(TileStep):
    def __init__(self, arrays: Sequence[Array], shape: Sequence[int], strides: Sequence[Sequence[int]]) -> None: ...
