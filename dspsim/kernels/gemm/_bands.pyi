from dspsim.kernels._isa import InstructionSet
from dspsim.kernels.gemm.encoding import Encoding
from dspsim.kernels.operand import Operand

class Stager:
    def __init__(
        self,
        isa: InstructionSet,
        image: Operand,
        encoding: Encoding,
        padding: tuple[int, int],
        phases: int,
        phase_pixels: int,
    ) -> None: ...
