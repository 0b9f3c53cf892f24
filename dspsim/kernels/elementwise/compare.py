"""Elementwise comparison of two operands of one type."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._compare import CompareStep
from dspsim.kernels.elementwise.tile import Elementwise, tile_arguments
from dspsim.kernels.kernel import Operands


class Compare(Elementwise):
    """`eq`, `ne`, `lt`, `le`, `gt` or `ge`, as a bool. The inputs may also be bool or uint8."""

    relation: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [CompareStep(self.relation, *tile_arguments(inputs, outputs))]
