"""Activation functions that are more than one step of arithmetic."""

from math import inf, pi, sqrt

from dspsim.ops.common.promotion import (
    ALL_TYPES,
    FLOATS,
    NUMBERS,
    check_kernel_type,
    check_no_overflow,
    check_type,
    compute_type,
    fits,
    floating,
    is_short_float,
    truncated,
)
from dspsim.ops.common.terms import Term, number
from dspsim.ops.portable._elementwise import load_alike, load_as, note_if_scrambled
from dspsim.ops.portable._traits import ELEMENTWISE, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


@op("aten::sigmoid.out", traits=ELEMENTWISE, upstream=portable_file("op_sigmoid.cpp"), maths=True)
def sigmoid(ctx: KernelRuntimeContext, self: Tensor, *, out: Tensor) -> None:
    common = floating(self.dtype)
    check_type(ctx, out, FLOATS)
    allowed = ALL_TYPES if ctx.target.release.sigmoid_takes_bool else NUMBERS
    (x,) = load_as(ctx, compute_type(common), [self], out, common, allowed)
    x.maths(ctx, "sigmoid").store(ctx, out.raw)


@op("aten::gelu.out", traits=ELEMENTWISE, upstream=portable_file("op_gelu.cpp"), maths=True, contracts=True)
def gelu(ctx: KernelRuntimeContext, self: Tensor, approximate: str = "none", *, out: Tensor) -> None:
    ctx.check(approximate in ("none", "tanh"), f"approximate must be 'none' or 'tanh', found {approximate[:80]!r}")
    x = load_alike(ctx, self, out, FLOATS)
    (x.maths(ctx, "gelu") if approximate == "none" else _gelu_by_tanh(ctx, x)).store(ctx, out.raw)


def _gelu_by_tanh(ctx: KernelRuntimeContext, x: Term) -> Term:
    kappa = number(0.044715, FLOAT32).to(x.dtype)
    tanh = (x.plus_product(ctx, kappa, x * x * x) * sqrt(2 / pi)).maths(ctx, "tanh")
    gate = tanh.to(FLOAT64) + 1 if ctx.target.release.gelu_adds_one_in_float64 else (tanh + 1).to(FLOAT64)
    return (x.to(FLOAT64) * 0.5 * gate).to(x.dtype).where(x.compare("ne", -inf), 0)


def _check_bound(ctx: KernelRuntimeContext, name: str, bound: Scalar, dtype: DType) -> None:
    """A bound less than 1 above an integer type's maximum is truncated. If the release refuses it, `check` says so."""
    release, whole = ctx.target.release, truncated(bound, dtype)
    if fits(bound, dtype) or not fits(whole, dtype):
        check_no_overflow(ctx, name, bound, dtype)
    elif release.checks_scalar_overflow and not release.fractions_fit_up_to_next_integer:
        ctx.note_oddity("refused", f"ExecuTorch {release.name} refuses {name}, {bound}; dspsim takes it as {whole}")


@op("aten::hardtanh.out", traits=ELEMENTWISE, upstream=portable_file("op_hardtanh.cpp"))
def hardtanh(
    ctx: KernelRuntimeContext, self: Tensor, min_val: Scalar = -1, max_val: Scalar = 1, *, out: Tensor
) -> None:
    x = load_alike(ctx, self, out, NUMBERS)
    _check_bound(ctx, "min_val", min_val, x.dtype)
    _check_bound(ctx, "max_val", max_val, x.dtype)
    low, high = number(min_val, x.dtype), number(max_val, x.dtype)
    if is_short_float(x.dtype):  # for these types, a zero that equals a bound takes the bound's sign
        high.binary("minimum", low.binary("maximum", x)).store(ctx, out.raw)
    else:
        x.clamp(low, high).store(ctx, out.raw)


@op("aten::leaky_relu.out", traits=ELEMENTWISE, upstream=portable_file("op_leaky_relu.cpp"))
def leaky_relu(ctx: KernelRuntimeContext, self: Tensor, negative_slope: Scalar = 0.01, *, out: Tensor) -> None:
    x = load_alike(ctx, self, out, FLOATS)
    check_no_overflow(ctx, "negative_slope", negative_slope, x.dtype)
    x.where(x.compare("ge", 0), x * negative_slope).store(ctx, out.raw)


@op("aten::elu.out", traits=ELEMENTWISE, upstream=portable_file("op_elu.cpp"), maths=True)
def elu(
    ctx: KernelRuntimeContext,
    self: Tensor,
    alpha: Scalar = 1,
    scale: Scalar = 1,
    input_scale: Scalar = 1,
    *,
    out: Tensor,
) -> None:
    x = load_alike(ctx, self, out, FLOATS).to(compute_type(self.dtype))
    negative = (x * input_scale).maths(ctx, "expm1") * (number(alpha, x.dtype) * scale)
    negative.where(x.compare("le", 0), x * scale).store(ctx, out.raw)


@op("aten::glu.out", traits=ELEMENTWISE, upstream=portable_file("op_glu.cpp"), maths=True)
def glu(ctx: KernelRuntimeContext, self: Tensor, dim: int = -1, *, out: Tensor) -> None:
    ctx.check(-self.rank <= dim < self.rank, f"dim must be a dimension of {self}, found {dim}")
    dim %= self.rank
    half, odd = divmod(self.shape[dim], 2)
    ctx.check(not odd, f"dimension {dim} of {self} must have an even size")
    for tensor in (self, out):
        check_kernel_type(ctx, tensor, FLOATS)
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, (*self.shape[:dim], half, *self.shape[dim + 1 :]), self.dtype)
    note_if_scrambled(ctx, out, [self])
    source = self.view if ctx.target.release.glu_follows_strides else self.raw
    value, gate = (Term(source.narrow(dim, start, half)) for start in (0, half))
    if ctx.target.release.glu_sigmoid_in_float64:
        exponential = (-gate.to(out.dtype)).maths(ctx, "exp").to(FLOAT64)
        result = value.to(out.dtype) * (1 / (exponential + 1)).to(out.dtype)
    else:
        result = value * (1 / ((-gate).maths(ctx, "exp") + 1))
    result.store(ctx, out.raw)
