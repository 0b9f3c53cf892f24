from collections.abc import Sequence

from dspsim.kernels._kernel import RowStep
from dspsim.program.dtypes import Array

class CopyStep(RowStep):
    def __init__(
        self, destination: Array, source: Array, itemsize: int, shape: Sequence[int], strides: Sequence[Sequence[int]]
    ) -> None: ...

class TransposeStep(RowStep):
    def __init__(
        self,
        destination: Array,
        source: Array,
        itemsize: int,
        matrix: tuple[int, int, int, int],
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...

class ShortRunsStep(RowStep):
    def __init__(
        self, destination: Array, source: Array, run_bytes: int, shape: Sequence[int], strides: Sequence[Sequence[int]]
    ) -> None: ...
