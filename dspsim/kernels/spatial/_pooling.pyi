from collections.abc import Sequence

from dspsim.kernels._kernel import Step
from dspsim.kernels.spatial.taps import Taps
from dspsim.program.dtypes import Array

class AverageStep(Step):
    def __init__(
        self,
        out: Array,
        source: Array,
        codes: tuple[int, int],
        shape: Sequence[int],
        rows: Taps,
        columns: Taps,
        average: tuple[Array, Array, float, int, bool, int, int],
    ) -> None: ...

class MaximumStep(Step):
    def __init__(
        self,
        out: Array,
        source: Array,
        codes: tuple[int, int],
        shape: Sequence[int],
        rows: Taps,
        columns: Taps,
        gives_positions: bool,
    ) -> None: ...
