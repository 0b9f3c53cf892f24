"""Elementwise formulas, written as upstream's C++ has them, that turn into kernel calls.

Every operation takes terms of one type and rounds or wraps its result to that type.
A Python number is first cast to the type of the term that it meets.
"""

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.kernels.elementwise.binary import Binary, Clamp, IntegerDivision
from dspsim.kernels.elementwise.casts import Cast
from dspsim.kernels.elementwise.compare import Compare
from dspsim.kernels.elementwise.tile import Select
from dspsim.kernels.elementwise.unary import Unary
from dspsim.kernels.engine.plan import evaluate
from dspsim.kernels.kernel import Call, Kernel
from dspsim.kernels.maths.functions import Maths, MultiplyAdd, Power
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.ops.common.promotion import is_short_float
from dspsim.program.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT8, DType, fits_int64, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar

_DIVISIONS = ("div", "floor_divide", "remainder")


class Term:
    """A node of a formula: an operand that exists, or a temporary that `kernel` will compute from `arguments`."""

    __slots__ = ("arguments", "kernel", "operand")

    def __init__(self, operand: Operand, kernel: Kernel | None = None, arguments: tuple["Term", ...] = ()) -> None:
        self.operand, self.kernel, self.arguments = operand, kernel, arguments

    @property
    def dtype(self) -> DType:
        return self.operand.dtype

    def to(self, dtype: DType) -> "Term":
        if dtype == self.dtype:
            return self
        # NumPy casts a single number sooner than a kernel. From float to integer it may differ from C, out of range.
        if self._is_number and not (is_floating(self.dtype) and dtype.kind in "iu"):
            value = self.operand.array()
            return Term(Operand.of((value.astype(FLOAT32) if is_short_float(dtype) else value).astype(dtype)))
        return _call(Cast(), dtype, self)

    def unary(self, function: str) -> "Term":
        return self._computed(Unary(function))

    def maths(self, ctx: KernelRuntimeContext, function: str) -> "Term":
        """One of the functions of the kernel `Maths`, from the build's library. In float64 it is the host's."""
        working = _arithmetic_type(self.dtype)
        library = ctx.maths_library(working)
        return self._computed(Maths(function, library) if working == FLOAT32 else Unary(function))

    def power(self, ctx: KernelRuntimeContext, exponent: "Term") -> "Term":
        """`pow`, from the library that `maths` takes."""
        working = _arithmetic_type(self.dtype)
        library = ctx.maths_library(working)
        return self._computed(Power(library) if working == FLOAT32 else Binary("pow"), exponent)

    def plus_product(self, ctx: KernelRuntimeContext, first: "Term", second: "Term | Scalar") -> "Term":
        """`self + first * second`, which a build may fuse. Of two products in a sum, GCC fuses the left one."""
        return first._computed(MultiplyAdd(), second, self) if ctx.fuses(self.dtype) else self + first * second

    def less_product(self, ctx: KernelRuntimeContext, first: "Term", second: "Term | Scalar") -> "Term":
        """`self - first * second`, which a build may fuse."""
        if ctx.fuses(self.dtype):
            return first._computed(MultiplyAdd(), -self._alike(second), self)
        return self - first * second

    def binary(self, function: str, other: "Term | Scalar") -> "Term":
        checks_divisor = function in _DIVISIONS and not is_floating(self.dtype)
        return self._computed(IntegerDivision(function) if checks_divisor else Binary(function), other)

    def clamp(self, low: "Term | Scalar", high: "Term | Scalar") -> "Term":
        return self._computed(Clamp(), low, high)

    def compare(self, relation: str, other: "Term | Scalar") -> "Term":
        working = self.dtype if self.dtype in (BOOL, UINT8) else _arithmetic_type(self.dtype)
        return _call(Compare(relation), BOOL, self.to(working), self._alike(other).to(working))

    def where(self, condition: "Term", otherwise: "Term | Scalar") -> "Term":
        """This term where `condition` holds, and `otherwise` elsewhere."""
        return _call(Select(), self.dtype, condition, self, self._alike(otherwise))

    def __neg__(self) -> "Term":
        return self.unary("neg")

    def __add__(self, other: "Term | Scalar") -> "Term":
        return self.binary("add", other)

    def __sub__(self, other: "Term | Scalar") -> "Term":
        return self.binary("sub", other)

    def __mul__(self, other: "Term | Scalar") -> "Term":
        return self.binary("mul", other)

    def __truediv__(self, other: "Term | Scalar") -> "Term":
        return self.binary("div", other)

    def __rsub__(self, other: Scalar) -> "Term":
        return self._alike(other) - self

    def __rtruediv__(self, other: Scalar) -> "Term":
        return self._alike(other) / self

    def store(self, ctx: KernelRuntimeContext, out: Operand) -> None:
        """Emits the calls that put this term into `out`, cast and broadcast. Only the last of them writes to it."""
        result = self.to(out.dtype)
        if result.kernel is None:
            result = Term(out, Copy(), (result,))
        result._emit(ctx, out, set())

    def _emit(self, ctx: KernelRuntimeContext, out: Operand, emitted: set["Term"]) -> None:
        if self.kernel is None or self in emitted:
            return
        emitted.add(self)
        for argument in self.arguments:
            argument._emit(ctx, argument.operand, emitted)
        ctx.emit(self.kernel, [argument.operand.broadcast_to(out.shape) for argument in self.arguments], [out])

    @property
    def _is_number(self) -> bool:
        return self.operand.constant and not self.operand.shape

    def _alike(self, other: "Term | Scalar") -> "Term":
        term = other if isinstance(other, Term) else number(other, self.dtype)
        assert term.dtype == self.dtype
        return term

    def _computed(self, kernel: Kernel, *others: "Term | Scalar") -> "Term":
        working = _arithmetic_type(self.dtype)
        return _call(kernel, working, self.to(working), *(self._alike(other).to(working) for other in others)).to(
            self.dtype
        )


def number(value: Scalar, dtype: DType) -> Term:
    """A program's bool, int64 or double after a `static_cast`."""
    if isinstance(value, float):
        return Term(Operand.of(np.array(value, FLOAT64))).to(dtype)
    if not fits_int64(value):
        raise Error(ErrorCode.InvalidArgument, "an integer argument must fit in int64")
    return Term(Operand.of(np.array(value, INT64))).to(dtype)


def _arithmetic_type(dtype: DType) -> DType:
    """C++ widens types of under 32 bits to int or float before it computes."""
    return dtype if dtype.itemsize >= 4 else FLOAT32 if is_floating(dtype) else INT32


def _call(kernel: Kernel, dtype: DType, *arguments: Term) -> Term:
    """A term for the kernel's result. If all arguments are single numbers, it is computed at once."""
    operands = tuple([argument.operand for argument in arguments])
    shapes = {operand.shape for operand in operands} - {()}
    result = Operand.temporary(dtype, np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ()))
    if not kernel.can_fail and all(argument._is_number for argument in arguments):
        return Term(evaluate(Call(kernel, operands, (result,)))[0])
    return Term(result, kernel, arguments)
