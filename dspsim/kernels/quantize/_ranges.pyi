from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand

class ChooseParametersStep(Step):
    def __init__(self, scales: Operand, zero_points: Operand, source: Operand, lowest: int, highest: int) -> None: ...
