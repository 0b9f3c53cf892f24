from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._staging import Stager
from dspsim.kernels._step import Step
from dspsim.kernels.bands import Bands
from dspsim.kernels.encoding import Encoding
from dspsim.kernels.gemm import Blocks, Packed
from dspsim.program.dtypes import Array

class ProductStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        stager: Stager,
        epilogue: Epilogue | None,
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
        epilogue: Epilogue | None,
        out: Array,
        bands: Bands,
        merged: int,
        taps: Array,
        weights: Array,
        bias: Array,
    ) -> None: ...
