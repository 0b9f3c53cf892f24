"""The sum of two quantized tensors."""

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Combine, Quantize
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from dspsim.ops.common.affine import resize_as_input
from dspsim.ops.common.arguments import check_shape
from dspsim.ops.common.clamping import emit_clamped
from dspsim.ops.common.moves import computed, store
from dspsim.ops.common.quantized import BYTES, float32, int32, inverse
from dspsim.ops.common.terms import Term
from dspsim.ops.quantized_decomposed._common import quantized_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT16, INT32, INT64, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Roles, Traits, Values

_ROLES = Roles(
    "a",
    input_scale="a_scale",
    input_zero_point="a_zero_point",
    other="b",
    other_scale="b_scale",
    other_zero_point="b_zero_point",
    output_scale="out_scale",
    output_zero_point="out_zero_point",
)
_TRAITS = Traits(Family.ELEMENTWISE, roles=_ROLES, values=Values.QUANTIZED, upstream=quantized_file("op_add"))


@op("quantized_decomposed::add.out", traits=_TRAITS)
def add(
    ctx: KernelRuntimeContext,
    a: Tensor,
    a_scale: float,
    a_zero_point: int,
    a_quant_min: int,
    a_quant_max: int,
    b: Tensor,
    b_scale: float,
    b_zero_point: int,
    b_quant_min: int,
    b_quant_max: int,
    out_scale: float,
    out_zero_point: int,
    out_quant_min: int,
    out_quant_max: int,
    *,
    out: Tensor,
) -> None:
    """The limits are those of uint8 whatever the type, so an int8 result above 127 wraps."""
    ctx.check_dtype(a, (*BYTES, INT16, INT32, INT64))
    for tensor in (b, out):
        ctx.check_dtype(tensor, [a.dtype])
        check_shape(ctx, tensor, a.shape)
    limits = {"a": (a_quant_min, a_quant_max), "b": (b_quant_min, b_quant_max), "out": (out_quant_min, out_quant_max)}
    for name, (low, high) in limits.items():
        cause = f"{name}_quant_min and {name}_quant_max must be in order and from 0 to 255, found {low} and {high}"
        ctx.check(0 <= low <= high <= 255, cause)
    resize_as_input(ctx, a, out, a.dtype)
    scales, zeros = (float32(a_scale), float32(b_scale)), (int32(a_zero_point), int32(b_zero_point))
    last_step = Requantization(Rounding.HALF_EVEN_THEN_ZERO, inverse(float32(out_scale)), int32(out_zero_point))
    fits = a.dtype in BYTES and out_quant_max <= integer_range(a.dtype)[1]
    if fits and max(map(abs, zeros)) <= 2**23:  # a float32 product then equals upstream's narrowed double one
        return emit_clamped(ctx, Combine(last_step, scales, zeros, False), [a.raw, b.raw], out.raw, limits["out"])
    x, y = (
        ((Term(tensor.raw).to(INT64) - zero).to(FLOAT64) * scale).to(FLOAT32)
        for tensor, scale, zero in zip((a, b), scales, zeros, strict=True)
    )
    codes = Operand.temporary(UINT8, a.shape)
    emit_clamped(ctx, Quantize(last_step), [computed(ctx, x + y)], codes, limits["out"])
    store(ctx, codes, out.raw)
