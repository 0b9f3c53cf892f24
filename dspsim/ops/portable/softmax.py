"""Softmax of floats."""

from math import prod

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.reduce.softmax import Softmax
from dspsim.ops.common.moves import compute, converted
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, DType, is_floating
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits

_SOFTMAX = Traits(Family.SOFTMAX, roles=Roles(input="self"))


def _emit(ctx: KernelRuntimeContext, tensor: Tensor, dim: int, out: Operand, logarithm: bool, precision: DType) -> None:
    """Upstream sees the memory as [sizes before `dim`, size of `dim`, stride of `dim`], whatever the dim order."""
    shape, strides = tensor.shape or (1,), tensor.view.strides or (1,)
    ctx.check(-len(shape) <= dim < len(shape), f"dim must be a dimension of {tensor}, found {dim}")
    blocks = (prod(shape[: dim % len(shape)]), shape[dim], strides[dim])
    if not tensor.size:
        return
    if prod(blocks) != tensor.size:
        ctx.fail(f"upstream's kernel misses or overruns memory along dimension {dim} of a channels-last tensor")
    source, out = (operand.reshape(blocks).permute([0, 2, 1]) for operand in (tensor.raw, out))
    working = working_dtype(tensor.dtype)
    compute(ctx, Softmax(logarithm, precision, ctx.maths_library(working)), [converted(ctx, source, working)], out)


@op(
    "aten::_softmax.out",
    traits=_SOFTMAX,
    upstream=portable_file("op_softmax.cpp"),
    fixed={"logarithm": False},
    maths=True,
)
@op(
    "aten::_log_softmax.out",
    traits=_SOFTMAX,
    upstream=portable_file("op_log_softmax.cpp"),
    fixed={"logarithm": True},
    maths=True,
)
def softmax(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, half_to_float: bool = False, *, out: Tensor, logarithm: bool
) -> None:
    ctx.check(not half_to_float, "half_to_float must be false")
    ctx.check_dtype(out, [self.dtype])
    ctx.check_same_dim_order(self, out)
    ctx.resize(out, self.shape, self.dtype)
    ctx.check(is_floating(self.dtype), f"self must be a floating-point tensor, found {self}")
    precision = working_dtype(self.dtype) if ctx.target.release.softmax_widens_short_floats else self.dtype
    _emit(ctx, self, dim, out.raw, logarithm, precision)


@op(
    "cadence::_softmax_f32_f32.out",
    traits=_SOFTMAX,
    upstream="backends/cadence/generic/operators/op_softmax.cpp",
    maths=True,
)
def softmax_f32(
    ctx: KernelRuntimeContext, self: Tensor, dim: int, half_to_float: bool | None = None, *, out: Tensor
) -> None:
    ctx.check_dtype(self, [FLOAT32])
    _emit(ctx, self, dim, ctx.expect(out, self.shape, FLOAT32), False, FLOAT32)
