from dspsim.formats.dtypes import Array
from dspsim.kernels._step import Step

class TopKStep(Step):
    def __init__(
        self, out: Array, source: Array, floating: bool, length: int, k: int, largest: bool, ordered: bool
    ) -> None: ...
