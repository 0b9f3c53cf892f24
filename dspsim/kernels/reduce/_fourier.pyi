from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand

class FourierStep(Step):
    def __init__(self, out: Operand, lines: Operand, roots: Operand, scale: float) -> None: ...
