from collections.abc import Sequence

from dspsim.kernels._kernel import Step
from dspsim.program.dtypes import Array

class ResampleStep(Step):
    def __init__(
        self,
        out: Array,
        source: Array,
        doubles: bool,
        shape: Sequence[int],
        rows: tuple[Array, Array],
        columns: tuple[Array, Array],
        accumulation: tuple[int, bool] | None,
        fused: bool,
    ) -> None: ...
