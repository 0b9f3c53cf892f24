from collections.abc import Sequence
from typing import TypeAlias

from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array

_Layout: TypeAlias = tuple[list[int], list[list[int]]]

class QuantizeStep(Step):
    def __init__(
        self, isa: InstructionSet, out: Operand, source: Operand, layout: _Layout, epilogue: Epilogue
    ) -> None: ...

class DequantizeStep(Step):
    def __init__(
        self, isa: InstructionSet, out: Operand, source: Operand, layout: _Layout, scale: float, zero: int
    ) -> None: ...

class CombineStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        out: Operand,
        sources: Sequence[Operand],
        layout: _Layout,
        scales: Sequence[float],
        zeros: Sequence[int],
        multiply: bool,
        epilogue: Epilogue,
    ) -> None: ...

class LookUpStep(Step):
    def __init__(self, isa: InstructionSet, out: Operand, source: Operand, layout: _Layout, entries: Array) -> None: ...

class PairLookUpStep(Step):
    def __init__(
        self, isa: InstructionSet, out: Operand, sources: Sequence[Operand], layout: _Layout, entries: Array
    ) -> None: ...
