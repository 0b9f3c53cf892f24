from dspsim.kernels._isa import Epilogue, InstructionSet
from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array

class SoftmaxStep(Step):
    def __init__(
        self, isa: InstructionSet, out: Operand, source: Operand, logarithm: bool, rounding: int, library: int
    ) -> None: ...

class QuantizedSoftmaxStep(Step):
    def __init__(
        self,
        isa: InstructionSet,
        out: Operand,
        source: Operand,
        position: Array,
        scale: float,
        zero: int,
        epilogue: Epilogue,
        library: int,
    ) -> None: ...

class ByteSoftmaxStep(Step):
    def __init__(
        self, isa: InstructionSet, out: Operand, source: Operand, reals: Array, epilogue: Epilogue | None, library: int
    ) -> None: ...

class MaskedSoftmaxStep(ByteSoftmaxStep):
    def __init__(
        self,
        isa: InstructionSet,
        out: Operand,
        source: Operand,
        reals: Array,
        epilogue: Epilogue | None,
        library: int,
        mask: Array,
        starts: Array,
        replaces: bool,
    ) -> None: ...
