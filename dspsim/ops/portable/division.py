"""Quotients and remainders."""

from dspsim.ops.common.promotion import check_castable, common_type, compute_type, floating
from dspsim.ops.common.terms import Term
from dspsim.ops.portable._elementwise import load_as
from dspsim.ops.portable._traits import BINARY, ELEMENTWISE, portable_file
from dspsim.ops.portable.arithmetic import numeric_common_type, through_floats
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT64, INT64, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


@op("aten::div.out", traits=BINARY, upstream=portable_file("op_div.cpp"))
def div(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor) -> None:
    common = floating(common_type(self, other))
    check_castable(ctx, common, out)
    a, b = load_as(ctx, compute_type(common), [self, other], out, common)
    (a / b).store(ctx, out.raw)


@op("aten::div.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_div.cpp"))
def div_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, *, out: Tensor) -> None:
    common = floating(self.dtype)
    ctx.check_dtype(out, [common])
    a, b = load_as(ctx, compute_type(common), [self, other], out, common)
    (a / b).store(ctx, out.raw)


def _check_divisor(ctx: KernelRuntimeContext, self: Tensor, other: Tensor | Scalar) -> None:
    ctx.check(other != 0 or is_floating(common_type(self, other)), "other must not be 0 in an integer division")


def _operands(ctx: KernelRuntimeContext, self: Tensor, other: Tensor | Scalar, out: Tensor) -> list[Term]:
    common = numeric_common_type(ctx, self, other, out)
    _check_divisor(ctx, self, other)
    return load_as(ctx, compute_type(common), [self, other], out, common)


def _floored_as_in_pytorch(a: Term, b: Term) -> Term:
    """The nearest whole number to the older quotient. Over zero, and where it is zero, the sign is that of a / b."""
    near, plain = a.binary("floor_divide", b), a / b
    below = near.unary("floor")
    whole = (below + 1).where((near - below).compare("gt", 0.5), below)
    signed_zero = (1 / plain).where(plain.compare("eq", 0), plain).clamp(-1, 1) * 0
    return plain.where(b.compare("eq", 0), signed_zero.where(near.compare("eq", 0), whole))


def _rounded_quotient(ctx: KernelRuntimeContext, self: Tensor, other: Tensor | Scalar, mode: str, out: Tensor) -> None:
    ctx.check(mode in ("trunc", "floor"), f"rounding_mode must be 'trunc', 'floor' or None, found {mode[:80]!r}")
    a, b = _operands(ctx, self, other, out)
    if mode == "floor" and is_floating(a.dtype) and ctx.target.release.floor_divide_as_pytorch:
        quotient = _floored_as_in_pytorch(a, b)
    elif mode == "floor":
        quotient = a.binary("floor_divide", b)
    elif is_floating(a.dtype):
        quotient = (a / b).unary("trunc")
    else:  # upstream truncates integers too, in double, which costs an int64 its low bits
        quotient = (a / b).to(FLOAT64).to(INT64) if a.dtype == INT64 else a / b
    quotient.store(ctx, out.raw)


@op("aten::div.out_mode", traits=BINARY, upstream=portable_file("op_div.cpp"))
def div_mode(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, rounding_mode: str | None, *, out: Tensor) -> None:
    if rounding_mode is None:
        return div(ctx, self, other, out=out)
    _rounded_quotient(ctx, self, other, rounding_mode, out)


@op("aten::div.Scalar_mode_out", traits=ELEMENTWISE, upstream=portable_file("op_div.cpp"))
def div_scalar_mode(
    ctx: KernelRuntimeContext, self: Tensor, other: Scalar, rounding_mode: str | None, *, out: Tensor
) -> None:
    if rounding_mode is None:
        return div_scalar(ctx, self, other, out=out)
    _rounded_quotient(ctx, self, other, rounding_mode, out)


@op("aten::floor_divide.out", traits=BINARY, upstream=portable_file("op_floor_divide.cpp"))
def floor_divide(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor) -> None:
    _rounded_quotient(ctx, self, other, "floor", out)


@op("aten::remainder.Tensor_out", traits=BINARY, upstream=portable_file("op_remainder.cpp"))
def remainder(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor) -> None:
    """An integer remainder has the dividend's sign, unlike PyTorch's."""
    a, b = _operands(ctx, self, other, out)
    a.binary("remainder", b).store(ctx, out.raw)


@op("aten::remainder.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_remainder.cpp"))
def remainder_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, *, out: Tensor) -> None:
    a, b = _operands(ctx, self, other, out)
    a.binary("remainder", b).store(ctx, out.raw)


@op("aten::fmod.Tensor_out", traits=BINARY, upstream=portable_file("op_fmod.cpp"))
def fmod(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor) -> None:
    """An integer divisor of 0 is no error: it gives NaN, which is then cast."""
    through_floats(ctx, "fmod", self, other, out)


@op("aten::fmod.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_fmod.cpp"))
def fmod_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, *, out: Tensor) -> None:
    _check_divisor(ctx, self, other)
    through_floats(ctx, "fmod", self, other, out)
