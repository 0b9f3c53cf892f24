from dspsim.kernels._isa import InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm._bands import Stager
from dspsim.kernels.gemm.bands import Bands
from dspsim.kernels.gemm.driver import Packed
from dspsim.kernels.gemm.runs import Runs
from dspsim.kernels.gemm.winograd import Tiling
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array

class WinogradStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        stager: Stager,
        runs: Runs,
        out: Array,
        bands: Bands,
        tiling: Tiling,
        packed: Packed,
        cycles: float,
    ) -> None: ...

class WinogradPackStep(Step):
    def __init__(
        self, isa: InstructionSet, weights: Operand, zero: int, units: int, padded_columns: int, panels: Array
    ) -> None: ...
