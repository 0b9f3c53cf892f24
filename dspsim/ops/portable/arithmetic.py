"""Sums, differences, products, extremes and powers of two operands."""

from dspsim.ops.common.arguments import broadcast_shape
from dspsim.ops.common.promotion import (
    ALL_TYPES,
    NUMBERS,
    check_castable,
    common_type,
    compute_type,
    fits,
    floating,
)
from dspsim.ops.common.terms import Term
from dspsim.ops.portable._elementwise import lined_up, load_as
from dspsim.ops.portable._traits import BINARY, ELEMENTWISE, portable_file
from dspsim.ops.registry import op
from dspsim.program import dim_order
from dspsim.program.dtypes import BOOL, FLOAT32, FLOAT64, DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


def _promoted(
    ctx: KernelRuntimeContext, a: Tensor, b: Tensor | Scalar, out: Tensor, allowed: tuple[str, ...] = ALL_TYPES
) -> list[Term]:
    """Both operands in the type to compute in. If `b` is a number, `out` must have exactly the promoted type."""
    common = common_type(a, b)
    if isinstance(b, Tensor):
        check_castable(ctx, common, out)
    else:
        ctx.check_dtype(out, [common])
    return load_as(ctx, compute_type(common), [a, b], out, common, allowed)


def _plus_scaled(ctx: KernelRuntimeContext, a: Term, b: Term, alpha: Scalar, subtract: bool = False) -> Term:
    """`a + alpha * b`, or `a - alpha * b`."""
    _check_integer_alpha(ctx, alpha, b.dtype)
    if alpha == 1:
        return a - b if subtract else a + b
    return a.less_product(ctx, b, alpha) if subtract else a.plus_product(ctx, b, alpha)


def _scaled(ctx: KernelRuntimeContext, term: Term, alpha: Scalar) -> Term:
    """A number times alpha. Upstream rounds that before its loop, so no compiler fuses it."""
    _check_integer_alpha(ctx, alpha, term.dtype)
    return term if alpha == 1 else term * alpha


def _check_integer_alpha(ctx: KernelRuntimeContext, alpha: Scalar, dtype: DType) -> None:
    if isinstance(alpha, float) and not is_floating(dtype):
        ctx.fail(f"alpha must be an integer for {dtype.name} operands, found {alpha}")


def _check_alpha(ctx: KernelRuntimeContext, alpha: Scalar, dtype: DType) -> None:
    ctx.check(dtype == BOOL or not isinstance(alpha, bool), f"alpha must be a number, found {alpha}")


def _add(ctx: KernelRuntimeContext, self: Tensor, other: Tensor | Scalar, alpha: Scalar, out: Tensor) -> None:
    a, b = _promoted(ctx, self, other, out)
    result = _plus_scaled(ctx, a, b, alpha) if isinstance(other, Tensor) else a + _scaled(ctx, b, alpha)
    if ctx.target.release.add_checks_alpha:
        _check_alpha(ctx, alpha, a.dtype)
        ctx.check(fits(alpha, a.dtype), f"alpha must fit in {a.dtype.name}, found {alpha}")
    result.store(ctx, out.raw)


@op("aten::add.out", traits=BINARY, upstream=portable_file("op_add.cpp"), contracts=True)
def add(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, alpha: Scalar = 1, *, out: Tensor) -> None:
    if "aten::add.out" in ctx.target.release.replaced_by_cadence and _suits_cadence_add(ctx, self, other, alpha, out):
        if not dim_order.are_same([self.dim_order, other.dim_order, out.dim_order]):
            ctx.note_oddity(
                "dim-order-ignored", "the dim orders differ, but the elements are paired as they lie in memory"
            )
        a, b = lined_up(ctx, [self, other], out)
        _plus_scaled(ctx, a, b, alpha).store(ctx, out.raw)
    else:
        _add(ctx, self, other, alpha, out)


def _suits_cadence_add(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, alpha: Scalar, out: Tensor) -> bool:
    """Whether Cadence's narrower `add` can run this call. If not, the portable one does, and the oddity says so."""
    types = (self.dtype, other.dtype, out.dtype)
    if any(dtype != FLOAT32 for dtype in types) or isinstance(alpha, bool) or not fits(alpha, FLOAT32):
        ctx.note_oddity(
            "needs-portable-kernel", "the stock build's add aborts unless its tensors and alpha are float32"
        )
        return False
    if out.declared and out.shape != broadcast_shape(ctx, [self, other]):
        ctx.note_oddity("needs-portable-kernel", "the stock build's add does not resize its output")
        return False
    return out.declared


@op("aten::add.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_add.cpp"))
def add_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, alpha: Scalar = 1, *, out: Tensor) -> None:
    _add(ctx, self, other, alpha, out)


@op("aten::sub.out", traits=BINARY, upstream=portable_file("op_sub.cpp"), contracts=True)
def sub(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, alpha: Scalar = 1, *, out: Tensor) -> None:
    a, b = _promoted(ctx, self, other, out, NUMBERS)
    _check_alpha(ctx, alpha, a.dtype)
    _plus_scaled(ctx, a, b, alpha, subtract=True).store(ctx, out.raw)


@op("aten::sub.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_sub.cpp"), fixed={"reverse": False})
@op(
    "aten::rsub.Scalar_out",
    traits=ELEMENTWISE,
    upstream=portable_file("op_rsub.cpp"),
    fixed={"reverse": True},
    contracts=True,
)
def sub_scalar(
    ctx: KernelRuntimeContext, self: Tensor, other: Scalar, alpha: Scalar = 1, *, out: Tensor, reverse: bool
) -> None:
    a, b = _promoted(ctx, self, other, out, NUMBERS)
    _check_alpha(ctx, alpha, a.dtype)
    (_plus_scaled(ctx, b, a, alpha, subtract=True) if reverse else a - _scaled(ctx, b, alpha)).store(ctx, out.raw)


@op("aten::mul.out", traits=BINARY, upstream=portable_file("op_mul.cpp"), fixed={"function": "mul"})
@op("aten::maximum.out", traits=BINARY, upstream=portable_file("op_maximum.cpp"), fixed={"function": "maximum"})
@op("aten::minimum.out", traits=BINARY, upstream=portable_file("op_minimum.cpp"), fixed={"function": "minimum"})
def combine(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor, function: str) -> None:
    a, b = _promoted(ctx, self, other, out)
    a.binary(function, b).store(ctx, out.raw)


@op("aten::mul.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_mul.cpp"))
def mul_scalar(ctx: KernelRuntimeContext, self: Tensor, other: Scalar, *, out: Tensor) -> None:
    a, b = _promoted(ctx, self, other, out)
    (a * b).store(ctx, out.raw)


@op("aten::atan2.out", traits=BINARY, upstream=portable_file("op_atan2.cpp"), libm=True)
def atan2(ctx: KernelRuntimeContext, self: Tensor, other: Tensor, *, out: Tensor) -> None:
    common = floating(common_type(self, other))
    check_castable(ctx, common, out)
    a, b = load_as(ctx, compute_type(common), [self, other], out, common)
    a.binary("atan2", b).store(ctx, out.raw)


def numeric_common_type(ctx: KernelRuntimeContext, a: Tensor | Scalar, b: Tensor | Scalar, out: Tensor) -> DType:
    common = common_type(a, b)
    ctx.check(common != BOOL, "the operands must not both be bool")
    check_castable(ctx, common, out)
    return common


def through_floats(
    ctx: KernelRuntimeContext, function: str, first: Tensor | Scalar, second: Tensor | Scalar, out: Tensor
) -> None:
    """Applies a C function of two floats. Integers are computed in float64, then cast to the output's type."""
    common = numeric_common_type(ctx, first, second, out)
    a, b = load_as(ctx, FLOAT32 if compute_type(common) == FLOAT32 else FLOAT64, [first, second], out, common)
    (a.power(ctx, b) if function == "pow" else a.binary(function, b)).store(ctx, out.raw)


@op(
    "aten::pow.Tensor_Tensor_out",
    traits=ELEMENTWISE.with_roles(other="exponent"),
    upstream=portable_file("op_pow.cpp"),
    maths=True,
)
def power(ctx: KernelRuntimeContext, self: Tensor, exponent: Tensor, *, out: Tensor) -> None:
    through_floats(ctx, "pow", self, exponent, out)


@op("aten::pow.Tensor_Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_pow.cpp"), maths=True)
def power_by_scalar(ctx: KernelRuntimeContext, self: Tensor, exponent: Scalar, *, out: Tensor) -> None:
    through_floats(ctx, "pow", self, exponent, out)


@op(
    "aten::pow.Scalar_out",
    traits=ELEMENTWISE.with_roles(input="exponent"),
    upstream=portable_file("op_pow.cpp"),
    maths=True,
)
def power_of_scalar(ctx: KernelRuntimeContext, self: Scalar, exponent: Tensor, *, out: Tensor) -> None:
    through_floats(ctx, "pow", self, exponent, out)
