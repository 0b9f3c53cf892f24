"""Operators that take each element from one of their operands."""

from dspsim.ops.common.promotion import check_castable, check_kernel_type, common_type, compute_type, fits
from dspsim.ops.common.terms import number
from dspsim.ops.portable._elementwise import load, load_as
from dspsim.ops.portable._traits import BINARY, ELEMENTWISE, portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import BOOL, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor


@op("aten::where.self_out", traits=BINARY, upstream=portable_file("op_where.cpp"))
def where(ctx: KernelRuntimeContext, condition: Tensor, self: Tensor, other: Tensor, *, out: Tensor) -> None:
    common = common_type(self, other)
    ctx.check_dtype(condition, [BOOL, UINT8])
    ctx.check_dtype(out, [common])
    a, b, chosen = load(ctx, [self, other, condition], out, common)
    a.to(common).where(chosen, b.to(common)).store(ctx, out.raw)


@op("aten::masked_fill.Scalar_out", traits=ELEMENTWISE, upstream=portable_file("op_masked_fill.cpp"))
def masked_fill(ctx: KernelRuntimeContext, self: Tensor, mask: Tensor, value: Scalar, *, out: Tensor) -> None:
    ctx.check_dtype(mask, [BOOL])
    ctx.check_dtype(out, [self.dtype])
    x, masked = load(ctx, [self, mask], out, self.dtype)
    number(value, x.dtype).where(masked, x).store(ctx, out.raw)


def _clamp(
    ctx: KernelRuntimeContext, self: Tensor, low: Tensor | Scalar | None, high: Tensor | Scalar | None, out: Tensor
) -> None:
    bounds = [bound for bound in (low, high) if bound is not None]
    ctx.check(bounds, "min and max must not both be None")
    common = common_type(self, *bounds)
    check_castable(ctx, common, out)
    x, *limits = load_as(ctx, compute_type(common), [self, *bounds], out, common)
    result = x.clamp(*limits) if len(limits) == 2 else x.binary("minimum" if low is None else "maximum", limits[0])
    result.store(ctx, out.raw)


@op("aten::clamp.out", traits=ELEMENTWISE, upstream=portable_file("op_clamp.cpp"))
def clamp(
    ctx: KernelRuntimeContext, self: Tensor, min: Scalar | None = None, max: Scalar | None = None, *, out: Tensor
) -> None:
    bounds = {name: bound for name, bound in (("min", min), ("max", max)) if bound is not None}
    common = common_type(self, *bounds.values())
    check_kernel_type(ctx, self)
    ctx.check_dtype(out, [common])
    for name, bound in bounds.items():
        ctx.check(fits(bound, common), f"{name} must fit in {common.name}, found {bound}")
    _clamp(ctx, self, min, max, out)


@op("aten::clamp.Tensor_out", traits=ELEMENTWISE, upstream=portable_file("op_clamp.cpp"))
def clamp_by_tensors(
    ctx: KernelRuntimeContext, self: Tensor, min: Tensor | None = None, max: Tensor | None = None, *, out: Tensor
) -> None:
    _clamp(ctx, self, min, max, out)
