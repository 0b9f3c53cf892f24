from collections.abc import Callable, Sequence

from dspsim.kernels._kernel import Step
from dspsim.program.dtypes import Array

class CallbackStep(Step):
    def __init__(
        self, compute: Callable[[Sequence[Array]], Sequence[Array]], inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> None: ...
    @property
    def results(self) -> Sequence[Array]: ...
    @property
    def exception(self) -> BaseException | None: ...
