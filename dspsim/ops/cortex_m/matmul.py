"""The fully connected layer and the batched matrix product. An input's offset is its negated zero point."""

from dataclasses import replace
from math import prod

from dspsim.kernels.gemm.products import IntegerProduct, as_product, zero_bias
from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import check_min_rank, check_shape
from dspsim.ops.common.clamping import emit_clamped
from dspsim.ops.common.quantized import first_elements, int32
from dspsim.ops.cortex_m._common import ScratchBytes, check_int8, check_scratch, cortex_m_file, requantizer, unresized
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT32
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values

_LINEAR_ROLES = Roles(
    "input",
    input_zero_point="input_offset",
    weight="weights",
    weight_zero_point="filter_offset",
    bias="bias",
    folded_bias="kernel_sum",
    output_zero_point="output_offset",
)
_MATMUL_ROLES = Roles(
    "lhs",
    input_zero_point="lhs_zero_point",
    other="rhs_transposed",
    other_zero_point="rhs_zero_point",
    output_zero_point="output_zero_point",
    multiplier="output_multiplier",
    shift="output_shift",
)
_LINEAR = Traits(Family.LINEAR, Layout.FEATURES_LAST, _LINEAR_ROLES, Values.QUANTIZED)
_MATMUL = Traits(Family.MATMUL, Layout.FEATURES_LAST, _MATMUL_ROLES, Values.QUANTIZED, unread=("scratch",))


@op("cortex_m::quantized_linear.out", traits=_LINEAR, upstream=cortex_m_file("quantized_linear"))
def quantized_linear(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    kernel_sum: Tensor | None,
    input_offset: int,
    filter_offset: int,
    output_offset: int,
    requantize_multipliers: list[int],
    requantize_shifts: list[int],
    activation_max: int,
    activation_min: int,
    *,
    out: Tensor,
) -> None:
    """`kernel_sum` holds the bias and all that `input_offset` adds. With it, this computes what Helium does."""
    check_int8(ctx, input, weights)
    check_min_rank(ctx, input, 1)
    check_min_rank(ctx, out if out.declared else weights, 1)
    ctx.check(requantize_multipliers and requantize_shifts, "requantize_multipliers and requantize_shifts are empty")
    depth, columns = input.shape[-1], out.shape[-1] if out.declared else weights.shape[0]
    if weights.size != columns * depth or not weights.size:
        ctx.fail(f"weights must be [{columns}, {depth}] and not empty, found {weights}")
    if len(set(requantize_multipliers)) > 1 or len(set(requantize_shifts)) > 1:
        ctx.note_oddity("ignored-argument", "the first multiplier and shift are used for every channel")
    if kernel_sum is not None and bias is None:
        cause = "the bias is folded into kernel_sum, which only Helium reads, so any other core silently loses it"
        ctx.note_oddity("wrong-without-helium", f"{cause}; export for the core that you use")
    start = bias if kernel_sum is None else kernel_sum
    rows = prod(input.shape[:-1])
    inputs, (result,) = as_product(
        input.raw.reshape((rows, depth)),
        weights.raw.reshape((columns, depth)),
        zero_bias(INT32, columns) if start is None else first_elements(ctx, start, INT32, columns),
        unresized(ctx, out, (*input.shape[:-1], columns)).reshape((rows, columns)),
    )
    offsets = input_offset if kernel_sum is None else 0, filter_offset
    kernel = _product(ctx, inputs, offsets, requantize_multipliers[0], requantize_shifts[0], output_offset)
    emit_clamped(ctx, kernel, inputs, result, (int32(activation_min), int32(activation_max)))


@op("cortex_m::quantized_batch_matmul.out", traits=_MATMUL, upstream=cortex_m_file("quantized_batch_matmul"))
def quantized_batch_matmul(
    ctx: KernelRuntimeContext,
    lhs: Tensor,
    lhs_zero_point: int,
    rhs_transposed: Tensor,
    rhs_zero_point: int,
    output_zero_point: int,
    output_multiplier: int,
    output_shift: int,
    scratch: Tensor | None = None,
    *,
    out: Tensor,
) -> None:
    """Despite their names, the inputs' zero points are offsets."""
    check_int8(ctx, lhs, rhs_transposed)
    ctx.check_rank(lhs, 3)
    ctx.check_rank(rhs_transposed, 3)
    (batch, rows, depth), columns = lhs.shape, rhs_transposed.shape[1]
    check_shape(ctx, rhs_transposed, (batch, columns, depth))
    check_shape(ctx, out, (batch, rows, columns))
    check_scratch(ctx, scratch, ScratchBytes(0, 0, 4 * columns))
    result = unresized(ctx, out, (batch, rows, columns))
    if result.size:
        inputs, outputs = as_product(lhs.raw, rhs_transposed.raw, zero_bias(INT32, columns), result)
        offsets = lhs_zero_point, rhs_zero_point
        ctx.emit(_product(ctx, inputs, offsets, output_multiplier, output_shift, output_zero_point), inputs, outputs)


def _product(
    ctx: KernelRuntimeContext, inputs: list[Operand], offsets: tuple[int, int], multiplier: int, shift: int, zero: int
) -> IntegerProduct:
    sums = IntegerProduct(None, int32(-offsets[0]), int32(-offsets[1]))
    last_step = requantizer(ctx, int32(multiplier), int32(shift), zero, lambda: sums.sum_bound(inputs))
    return replace(sums, requantization=last_step)
