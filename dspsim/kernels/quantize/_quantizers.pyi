from collections.abc import Sequence
from typing import TypeAlias

from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels.elementwise._tile import TileStep
from dspsim.program.dtypes import Array, DType

_Layout: TypeAlias = tuple[list[Array], list[int], list[list[int]]]

class QuantizeStep(TileStep):
    def __init__(self, isa: InstructionSet, layout: _Layout, epilogue: Epilogue) -> None: ...

class DequantizeStep(TileStep):
    def __init__(self, isa: InstructionSet, layout: _Layout, dtype: DType, scale: float, zero: int) -> None: ...

class CombineStep(TileStep):
    def __init__(
        self,
        isa: InstructionSet,
        layout: _Layout,
        dtype: DType,
        scales: Sequence[float],
        zeros: Sequence[int],
        multiply: bool,
        epilogue: Epilogue,
    ) -> None: ...

class LookUpStep(TileStep):
    def __init__(self, isa: InstructionSet, layout: _Layout, dtype: DType, entries: Array) -> None: ...

class PairLookUpStep(TileStep):
    def __init__(self, isa: InstructionSet, layout: _Layout, entries: Array) -> None: ...
