from dspsim.formats.dtypes import Array
from dspsim.kernels._step import Step

class SvdStep(Step):
    def __init__(self, u: Array, values: Array, vh: Array, matrices: Array) -> None: ...

class BoxStep(Step):
    def __init__(self, out: Array, boxes: Array, height: int, width: int, aligned: bool) -> None: ...
