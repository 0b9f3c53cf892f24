from collections.abc import Sequence

from dspsim.kernels._isa import InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.spatial.taps import Taps
from dspsim.program.dtypes import Array

class ConvolutionStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        memory: Sequence[Array],
        codes: tuple[int, int],
        source_shape: Sequence[int],
        weight_shape: Sequence[int],
        filters: int,
        taps: Sequence[Taps],
        tiles: Array,
        flags: tuple[bool, bool, bool, bool],
    ) -> None: ...
