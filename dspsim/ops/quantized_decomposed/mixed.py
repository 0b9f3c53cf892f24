"""Matrix products of floats and int8 weights."""

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.quantize.mixed_products import MixedProduct
from dspsim.ops.common.arguments import check_shape, resize_like
from dspsim.ops.common.moves import converted, store
from dspsim.ops.quantized_decomposed._common import REAL_TYPES, quantized_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT16, FLOAT32, INT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_TRAITS = Traits(Family.LINEAR, Layout.FEATURES_LAST, Roles("input", weight="weight", weight_scale="weight_scales"))


@op("quantized_decomposed::mixed_mm.out", traits=_TRAITS, upstream=quantized_file("op_mixed_mm"), contracts=True)
def mixed_mm(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    weight_scales: Tensor,
    weight_zero_points: Tensor | None,
    *,
    out: Tensor,
) -> None:
    """The weight is [K, N], and has a scale for each of its K rows."""
    _check(ctx, input, weight, weight_scales, weight_zero_points)
    check_shape(ctx, weight, (input.shape[1], weight.shape[1]))
    check_shape(ctx, weight_scales, weight.shape[:1])
    resize_like(ctx, out, (input.shape[0], weight.shape[1]), input)
    _multiply(ctx, input, weight.raw, weight_scales.raw, 0, out)


@op(
    "quantized_decomposed::mixed_linear.out", traits=_TRAITS, upstream=quantized_file("op_mixed_linear"), contracts=True
)
def mixed_linear(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    weight_scales: Tensor,
    weight_zero_points: Tensor | None,
    dtype: ScalarType | None = None,
    *,
    out: Tensor,
) -> None:
    """The weight is [N, K], and has a scale for each of its N rows, or for each group of a row."""
    _check(ctx, input, weight, weight_scales, weight_zero_points)
    ctx.check_rank(weight_scales, 1, 2)
    columns, depth = weight.shape[0], input.shape[1]
    check_shape(ctx, weight, (columns, depth))
    check_shape(ctx, weight_scales, (columns, *weight_scales.shape[1:]))
    groups = weight_scales.shape[1] if weight_scales.rank == 2 else 1
    ctx.check(groups and depth, f"neither the rows of weight, {weight}, nor those of weight_scales may be empty")
    ctx.resize(out, (input.shape[0], columns), input.dtype if dtype is None else dtype)
    ctx.check_dtype(out, REAL_TYPES if dtype is None else (FLOAT32, FLOAT16))
    if dtype is not None:
        ctx.check_dtype(out, [dtype])
    group = -(-depth // groups)
    used = -(-depth // group)  # upstream takes this for the length of a row of scales
    if used != groups and columns > 1:
        cause = f"{depth} columns make {used} groups of {group}, so weight_scales, {weight_scales}, is misread"
        ctx.note_oddity("reinterpreted-argument", cause)
    scales = weight_scales.raw.strided((used, columns), (1, used))
    _multiply(ctx, input, weight.raw.permute([1, 0]), scales, group, out)


def _check(ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, scales: Tensor, zeros: Tensor | None) -> None:
    ctx.check_rank(input, 2)
    ctx.check_rank(weight, 2)
    ctx.check_dtype(input, [FLOAT32, FLOAT16])
    ctx.check_dtype(weight, [INT8])
    ctx.check_dtype(scales, [input.dtype])
    ctx.check(zeros is None, "upstream's kernel takes no weight_zero_points")


def _multiply(
    ctx: KernelRuntimeContext, input: Tensor, weights: Operand, scales: Operand, group: int, out: Tensor
) -> None:
    working = working_dtype(out.dtype)
    sums = out.raw if out.dtype == working else Operand.temporary(working, out.shape)
    inputs = [converted(ctx, input.raw, FLOAT32), weights, converted(ctx, scales, FLOAT32)]
    precisions = (FLOAT32, working) if ctx.target.release.mixed_products_widen_float16 else (input.dtype, out.dtype)
    fused = all(map(ctx.fuses, precisions))
    ctx.emit(MixedProduct(group, precisions[0], precisions[1], fused), inputs, [sums])
    if out.dtype != working:
        store(ctx, sums, out.raw)
