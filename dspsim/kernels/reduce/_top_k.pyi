from dspsim.kernels._kernel import Step
from dspsim.program.dtypes import Array

class TopKStep(Step):
    def __init__(
        self, out: Array, source: Array, floating: bool, length: int, k: int, largest: bool, ordered: bool
    ) -> None: ...
