from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand
from dspsim.kernels.spatial.taps import Taps

class ByteAveragePoolStep(Step):
    def __init__(self, out: Operand, source: Operand, rows: Taps, columns: Taps) -> None: ...
