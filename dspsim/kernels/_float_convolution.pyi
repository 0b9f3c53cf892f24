from collections.abc import Sequence

from dspsim.formats.dtypes import Array
from dspsim.kernels._step import Step
from dspsim.kernels.taps import Taps

class ConvolutionStep(Step):
    def __init__(
        self,
        memory: Sequence[Array],
        codes: tuple[int, int],
        source_shape: Sequence[int],
        weight_shape: Sequence[int],
        filters: int,
        taps: Sequence[Taps],
        tiles: Array,
        flags: tuple[bool, bool, bool],
    ) -> None: ...
