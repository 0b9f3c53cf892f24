from collections.abc import Sequence

from dspsim.kernels._kernel import RowStep
from dspsim.program.dtypes import Array

class CastStep(RowStep):
    def __init__(
        self,
        out: Array,
        source: Array,
        codes: Sequence[int],
        itemsizes: Sequence[int],
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...
