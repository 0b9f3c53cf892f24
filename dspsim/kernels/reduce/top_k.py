"""The kernel behind `topk`."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.reduce._top_k import TopKStep
from dspsim.program.dtypes import FLOAT64


class TopPositions(Kernel):
    """Where the last dimension of a float64 or int64 input has its extremes: as many as the output has room for."""

    largest: bool
    ordered: bool

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, source = outputs[0], inputs[0]
        sizes = source.shape[-1], out.shape[-1]
        return [TopKStep(out.flat(), source.bytes(), source.dtype == FLOAT64, *sizes, self.largest, self.ordered)]
