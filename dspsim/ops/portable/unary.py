"""Mathematical functions of one tensor."""

from dspsim.kernels.maths.functions import FUNCTIONS
from dspsim.ops.common.moves import selected
from dspsim.ops.common.promotion import ALL_TYPES, C_FLOATS, FLOATS, NUMBERS, check_type, floating
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._complex import parts
from dspsim.ops.portable._elementwise import load, load_alike
from dspsim.ops.portable._traits import ELEMENTWISE, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, COMPLEX64, FLOAT32, FLOAT64, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family

_TRIGONOMETRIC = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
_EXPONENTIAL = ("exp", "expm1", "log", "log10", "log1p", "log2", "erf")
_MAGNITUDE = ELEMENTWISE._replace(takes_complex=True)
_RELU = ELEMENTWISE._replace(family=Family.RELU)


def _library_argument(ctx: KernelRuntimeContext, x: Term) -> Term:
    """`x` in the type of the C function that upstream calls: `exp` or `expf`, for example."""
    return x.to(FLOAT64 if x.dtype == FLOAT64 or ctx.target.release.math_in_float64 else FLOAT32)


def _real_argument(ctx: KernelRuntimeContext, self: Tensor, out: Tensor) -> Term:
    check_type(ctx, out, FLOATS)
    (x,) = load(ctx, [self], out, floating(self.dtype))
    return _library_argument(ctx, x.to(out.dtype) if ctx.target.release.math_casts_input_to_output_type else x)


@op("aten::sqrt.out", traits=ELEMENTWISE, upstream=portable_file("op_sqrt.cpp"), fixed={"function": "sqrt"})
def real_function(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor, function: str) -> None:
    x = _real_argument(ctx, self, out)
    (x.maths(ctx, function) if function in FUNCTIONS else x.unary(function)).store(ctx, out.raw)


for _name in _TRIGONOMETRIC + _EXPONENTIAL:
    op(
        f"aten::{_name}.out",
        traits=ELEMENTWISE,
        upstream=portable_file(f"op_{_name}.cpp"),
        fixed={"function": _name},
        libm=_name not in FUNCTIONS,
        maths=_name in FUNCTIONS,
    )(real_function)


@op("aten::reciprocal.out", traits=ELEMENTWISE, upstream=portable_file("op_reciprocal.cpp"))
def reciprocal(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    (1 / _real_argument(ctx, self, out)).store(ctx, out.raw)


@op("aten::rsqrt.out", traits=ELEMENTWISE, upstream=portable_file("op_rsqrt.cpp"))
def rsqrt(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    (1 / _real_argument(ctx, self, out).unary("sqrt")).store(ctx, out.raw)


@op("aten::ceil.out", traits=ELEMENTWISE, upstream=portable_file("op_ceil.cpp"), fixed={"function": "ceil"})
@op("aten::floor.out", traits=ELEMENTWISE, upstream=portable_file("op_floor.cpp"), fixed={"function": "floor"})
@op("aten::trunc.out", traits=ELEMENTWISE, upstream=portable_file("op_trunc.cpp"), fixed={"function": "trunc"})
def whole_part(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor, function: str) -> None:
    """Upstream casts integers to float and back, so large ones lose their low bits."""
    x = load_alike(ctx, self, out, NUMBERS)
    _library_argument(ctx, x).unary(function).store(ctx, out.raw)


@op("aten::round.out", traits=ELEMENTWISE, upstream=portable_file("op_round.cpp"))
def round_half_even(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    x = load_alike(ctx, self, out, NUMBERS)
    (x.unary("rint") if is_floating(x.dtype) else x).store(ctx, out.raw)


@op("aten::abs.out", traits=_MAGNITUDE, upstream=portable_file("op_abs.cpp"), contracts=True)
def magnitude(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    """The squares of a complex number's parts are float32, so they can overflow."""
    if self.dtype != COMPLEX64:
        return by_sign(ctx, self, out=out, function="abs")
    ctx.check_dtype(out, [FLOAT32])
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, self.shape, FLOAT32)
    real, imaginary = (Term(selected(parts(self), self.rank, index)) for index in range(2))
    (imaginary * imaginary).plus_product(ctx, real, real).unary("sqrt").store(ctx, out.raw)


@op("aten::neg.out", traits=ELEMENTWISE, upstream=portable_file("op_neg.cpp"), fixed={"function": "neg"})
@op("aten::relu.out", traits=_RELU, upstream=portable_file("op_relu.cpp"), fixed={"function": "relu"})
def by_sign(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor, function: str) -> None:
    load_alike(ctx, self, out, NUMBERS).unary(function).store(ctx, out.raw)


@op("aten::sign.out", traits=ELEMENTWISE, upstream=portable_file("op_sign.cpp"))
def sign(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    x = load_alike(ctx, self, out, ALL_TYPES)
    (x if x.dtype == BOOL else x.unary("sign")).store(ctx, out.raw)


@op("aten::logit.out", traits=ELEMENTWISE, upstream=portable_file("op_logit.cpp"), maths=True)
def logit(ctx: KernelRuntimeContext, self: Tensor, eps: float | None = None, *, out: Tensor) -> None:
    (x,) = load(ctx, [self], out, FLOAT64 if self.dtype == FLOAT64 else FLOAT32)
    check_type(ctx, out, C_FLOATS)
    x = x.to(out.dtype)
    if eps is not None:
        wide = x.to(FLOAT64)
        capped = number(1 - eps, x.dtype).where(wide.compare("gt", 1 - eps), x)
        x = number(eps, x.dtype).where(wide.compare("lt", eps), capped)
    odds = x / (1 - x)
    (odds.to(FLOAT64) if ctx.target.release.logit_log_in_float64 else odds).maths(ctx, "log").store(ctx, out.raw)
