"""Between float32 and int8 or int16."""

from dspsim.kernels.quantize.quantizers import Dequantize, Quantize
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from dspsim.ops.common.affine import DEQUANTIZER, QUANTIZER, check_codes, check_limits, resize_as_input
from dspsim.ops.common.clamping import emit_clamped
from dspsim.ops.common.quantized import check_float_sum_zero_points, float32, int32, inverse
from dspsim.ops.cortex_m._common import cortex_m_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT8, INT16
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import ScalarType
from dspsim.runtime.tensor import Tensor


@op("cortex_m::quantize_per_tensor.out", traits=QUANTIZER, upstream=cortex_m_file("quantize_per_tensor"))
def quantize_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    """Upstream adds the zero point as an integer. A float32 sum is inexact only where both are clamped."""
    ctx.check_dtype(input, [FLOAT32])
    check_codes(ctx, out, dtype, [INT8, INT16])
    check_limits(ctx, (quant_min, quant_max), dtype)
    check_float_sum_zero_points(ctx, int32(zero_point))
    resize_as_input(ctx, input, out, dtype)
    kernel = Quantize(Requantization(Rounding.HALF_EVEN_THEN_ZERO, inverse(float32(scale)), int32(zero_point)))
    emit_clamped(ctx, kernel, [input.raw], out.raw, (quant_min, quant_max))


@op("cortex_m::dequantize_per_tensor.out", traits=DEQUANTIZER, upstream=cortex_m_file("dequantize_per_tensor"))
def dequantize_per_tensor(
    ctx: KernelRuntimeContext,
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: ScalarType,
    *,
    out: Tensor,
) -> None:
    check_codes(ctx, input, dtype, [INT8, INT16])
    check_limits(ctx, (quant_min, quant_max), dtype)
    ctx.check(
        quant_min <= zero_point <= quant_max, f"zero_point must be from {quant_min} to {quant_max}, found {zero_point}"
    )
    ctx.check_dtype(out, [FLOAT32])
    resize_as_input(ctx, input, out, FLOAT32)
    ctx.emit(Dequantize(float32(scale), zero_point), [input.raw], [out.raw])
