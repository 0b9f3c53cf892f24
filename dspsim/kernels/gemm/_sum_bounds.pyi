from dspsim.kernels._isa import InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array

def signed_sums(weights: Array, zero: int, squares: bool, sums: Array) -> None: ...

class EnergyStep(Step):
    def __init__(
        self, isa: InstructionSet, image: Operand, lines: Array, zero: int, limit: int, within: Array
    ) -> None: ...

class GuardedStep(Step):
    def __init__(self, step: Step, flag: Array, wanted: bool) -> None: ...
