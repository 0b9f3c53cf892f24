from dspsim.kernels._isa import InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm.encoding import Encoding
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array

class PackStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        weights: Operand,
        starts: Array,
        bias: Array,
        encoding: Encoding,
        run: int,
        panels: Array,
        terms: Array,
    ) -> None: ...

class DepthwisePackStep(Step):
    def __init__(self, weights: Operand, bias: Array, zero: int, packed: Array, terms: Array) -> None: ...
