from dspsim.kernels._isa import InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.gemm._bands import Stager
from dspsim.kernels.gemm.bands import Bands
from dspsim.kernels.gemm.driver import Blocks, Packed
from dspsim.kernels.gemm.encoding import Encoding
from dspsim.kernels.gemm.runs import Runs
from dspsim.program.dtypes import Array

class ProductStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        stager: Stager,
        runs: Runs,
        out: Array,
        bands: Bands,
        blocks: Blocks,
        packed: Packed,
        encoding: Encoding,
    ) -> None: ...

class DepthwiseStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        stager: Stager,
        runs: Runs,
        out: Array,
        bands: Bands,
        merged: int,
        taps: Array,
        weights: Array,
        bias: Array,
    ) -> None: ...
