from collections.abc import Sequence

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._tile import TileStep
from dspsim.program.dtypes import Array

TILE_LENGTH: int
MOST_LINKS: int
SHORT_ROW: int

class PipelineStep(TileStep):
    def __init__(
        self,
        links: Sequence[tuple[Step, list[int]]],
        numbers: Sequence[Array],
        arrays: Sequence[Array],
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...
