from collections.abc import Sequence

from dspsim.kernels._kernel import RowStep
from dspsim.program.dtypes import Array

class ResolveStep(RowStep):
    def __init__(
        self,
        out: Array,
        index: Array,
        outer: Array,
        lowest: int,
        length: int,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...

class IndexedStep(RowStep):
    def __init__(
        self,
        out: Array,
        source: Array,
        positions: Array,
        itemsize: int,
        pitch: int,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
    ) -> None: ...

class GatherStep(IndexedStep): ...

class GatherRunsStep(IndexedStep):
    def __init__(
        self,
        out: Array,
        source: Array,
        positions: Array,
        itemsize: int,
        pitch: int,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
        run: int,
    ) -> None: ...

class ScatterStep(IndexedStep):
    def __init__(
        self,
        out: Array,
        source: Array,
        positions: Array,
        itemsize: int,
        pitch: int,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
        codes: tuple[int, int] | None,
    ) -> None: ...
