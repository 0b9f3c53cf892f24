from collections.abc import Sequence

from dspsim.kernels.elementwise._tile import TileStep
from dspsim.program.dtypes import Array

class BinaryStep(TileStep):
    def __init__(
        self, name: str, arrays: Sequence[Array], shape: Sequence[int], strides: Sequence[Sequence[int]]
    ) -> None: ...
