"""Pointwise arithmetic. It is done in int32, int64, float32 or float64; other types are cast on the way in and out."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._binary import BinaryStep
from dspsim.kernels.elementwise._compare import CompareStep
from dspsim.kernels.elementwise._tile import SelectStep
from dspsim.kernels.elementwise._unary import UnaryStep
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand, merge_dimensions
from dspsim.program.dtypes import Array


def _walk(inputs: Operands, outputs: Operands) -> tuple[list[Array], list[int], list[list[int]]]:
    operands = [*outputs, *inputs]
    return [operand.flat() for operand in operands], *merge_dimensions(operands)


class _Elementwise(Kernel):
    pointwise = True

    def accepts(self, position: int, operand: Operand) -> bool:
        return True


class Unary(_Elementwise):
    """`neg`, `abs`, `sign` or `relu`; for floats also `sigmoid`, `gelu` or a C library function, named without `f`."""

    function: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [UnaryStep(self.function, *_walk(inputs, outputs))]


class Binary(_Elementwise):
    """`add`, `sub`, `mul`, `maximum` or `minimum`, and more that depend on the type.

    Integers, which wrap, have `and`, `or`, `xor`, `left_shift` and `right_shift`.
    Floats have `div`, `floor_divide`, `remainder`, `fmod`, `pow` and `atan2`.
    """

    function: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BinaryStep(self.function, *_walk(inputs, outputs))]


class IntegerDivision(_Elementwise):
    """`div` and `remainder` as C has them, or `floor_divide`."""

    function: str

    @property
    def can_fail(self) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BinaryStep(self.function, *_walk(inputs, outputs))]


class Clamp(_Elementwise):
    """The `minimum` of the third input and the `maximum` of the first two."""

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [BinaryStep("clamp", *_walk(inputs, outputs))]


class Compare(_Elementwise):
    """`eq`, `ne`, `lt`, `le`, `gt` or `ge`, as a bool. The inputs may also be bool or uint8."""

    relation: str

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [CompareStep(self.relation, *_walk(inputs, outputs))]


class Select(_Elementwise):
    """The second input where the first, of one byte, is not zero, and otherwise the third. They may have any type."""

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        return [SelectStep(*_walk(inputs, outputs))]
