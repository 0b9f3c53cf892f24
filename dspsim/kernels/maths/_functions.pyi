from collections.abc import Sequence

from dspsim.kernels._isa import InstructionSet
from dspsim.kernels.elementwise._tile import TileStep
from dspsim.program.dtypes import Array

class MathsStep(TileStep):
    def __init__(
        self,
        isa: InstructionSet,
        function: int,
        library: int,
        arrays: Sequence[Array],
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...

class PowerStep(TileStep):
    def __init__(
        self,
        isa: InstructionSet,
        library: int,
        arrays: Sequence[Array],
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...

class MultiplyAddStep(TileStep):
    def __init__(
        self, isa: InstructionSet, arrays: Sequence[Array], shape: Sequence[int], strides: Sequence[Sequence[int]]
    ) -> None: ...
