from collections.abc import Sequence

from dspsim.formats.dtypes import Array
from dspsim.kernels._step import Step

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
    ) -> None: ...
