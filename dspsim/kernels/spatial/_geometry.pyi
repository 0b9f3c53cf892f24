from dspsim.kernels._kernel import Step
from dspsim.program.dtypes import Array

class SvdStep(Step):
    def __init__(self, u: Array, values: Array, vh: Array, matrices: Array) -> None: ...

class BoxStep(Step):
    def __init__(self, out: Array, boxes: Array, height: int, width: int, aligned: bool) -> None: ...
