from collections.abc import Sequence

from dspsim.formats.dtypes import Array
from dspsim.kernels._tile import TileStep

class CompareStep(TileStep):
    def __init__(
        self, name: str, arrays: Sequence[Array], shape: Sequence[int], strides: Sequence[Sequence[int]]
    ) -> None: ...
