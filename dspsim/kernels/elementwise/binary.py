"""Elementwise arithmetic on two operands of one type, and clamping, which has three."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._binary import BinaryStep
from dspsim.kernels.elementwise.tile import Elementwise, tile_arguments
from dspsim.kernels.kernel import Operands


class Binary(Elementwise):
    """`add`, `sub`, `mul`, `maximum` or `minimum`, and more that depend on the type.

    Integers, which wrap, have `and`, `or`, `xor`, `left_shift` and `right_shift`.
    Floats have `div`, `floor_divide`, `remainder`, `fmod`, and the host library's `pow` and `atan2`.
    """

    function: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BinaryStep(self.function, *tile_arguments(inputs, outputs))]


class IntegerDivision(Elementwise):
    """`div` and `remainder` as C has them, or `floor_divide`."""

    function: str

    @property
    def can_fail(self) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BinaryStep(self.function, *tile_arguments(inputs, outputs))]


class Clamp(Elementwise):
    """The `minimum` of the third input and the `maximum` of the first two."""

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BinaryStep("clamp", *tile_arguments(inputs, outputs))]
