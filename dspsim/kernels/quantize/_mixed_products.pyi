from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand

class MixedProductStep(Step):
    def __init__(
        self,
        out: Operand,
        rows: Operand,
        weights: Operand,
        scales: Operand,
        group: int,
        product_rounding: int,
        sum_rounding: int,
        fused: bool,
    ) -> None: ...
