from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand

class FixedSoftmaxStep(Step):
    def __init__(self, out: Operand, source: Operand, multiplier: int, shift: int, lowest_difference: int) -> None: ...
