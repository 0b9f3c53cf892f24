from collections.abc import Sequence

from dspsim.kernels._kernel import RowStep, Step
from dspsim.program.dtypes import Array

class ReduceStep(RowStep):
    def __init__(
        self,
        out: Array,
        source: Array,
        codes: tuple[int, int],
        fold: int,
        initial: Array,
        divisor: float | None,
        results: tuple[list[int], list[list[int]]],
        terms: tuple[list[int], list[list[int]]],
    ) -> None: ...

class ExtremePositionStep(Step):
    def __init__(self, out: Array, source: Array, kind: int, length: int, largest: bool) -> None: ...

class RunningSumStep(Step):
    def __init__(self, out: Array, source: Array, codes: tuple[int, int], shape: Sequence[int]) -> None: ...
