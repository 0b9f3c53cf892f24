from collections.abc import Sequence

from dspsim.kernels._kernel import Step
from dspsim.program.dtypes import Array

class GridSampleStep(Step):
    def __init__(
        self,
        out: Array,
        source: Array,
        grid: Array,
        doubles: bool,
        shape: Sequence[int],
        points: int,
        modes: tuple[int, int, bool, bool],
    ) -> None: ...
