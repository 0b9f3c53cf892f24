from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array

class LayerNormStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        out: Array,
        source: Operand,
        weight: Array,
        bias: Array,
        scale: float,
        zero: int,
        eps: float,
        in_float32: bool,
        exact_sums: bool,
        fused: bool,
        epilogue: Epilogue,
    ) -> None: ...
