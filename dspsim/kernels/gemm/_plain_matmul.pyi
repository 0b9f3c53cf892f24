from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand

class PlainMatmulStep(Step):
    def __init__(
        self, out: Operand, rows: Operand, matrices: Operand, bias: Operand, codes: tuple[int, int]
    ) -> None: ...
