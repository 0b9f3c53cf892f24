from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm.bands import Pair, Window
from dspsim.kernels.operand import Operand

class ByteMaxPoolStep(Step):
    def __init__(self, out: Operand, source: Operand, taps: Pair, window: Window) -> None: ...
