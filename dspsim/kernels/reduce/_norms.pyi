from collections.abc import Sequence

from dspsim.kernels._kernel import Step
from dspsim.program.dtypes import Array

class MomentsStep(Step):
    def __init__(
        self, first: Array, second: Array, source: Array, doubles: bool, fused: bool, rows: int, length: int
    ) -> None: ...

class NormStep(MomentsStep):
    def __init__(
        self,
        outputs: list[Array],
        inputs: list[Array],
        doubles: bool,
        fused: bool,
        shape: Sequence[int],
        eps: float,
        widths: tuple[bool, bool],
        groups: int,
    ) -> None: ...
