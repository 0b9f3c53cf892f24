"""HiFi's ways to compute, each as a rewrite of the host kernel's call. docs/arithmetic.md has the formulas."""

from typing import Any

from dspsim.kernels.gemm.encoding import wrapped
from dspsim.kernels.quantize.requantization import Rounding
from dspsim.ops.common.quantized import float32, int32, inverse
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import FLOAT32, INT32, UINT8
from dspsim.targets.hifi.families import UNTYPED_RELU, conv_scale
from dspsim.targets.rules import Invocation


def product(case: Invocation) -> None:
    case.change_requantization(rounding=case.ctx.target.product_rounding)
    case.emit()


def convolution(case: Invocation) -> None:
    """The program's multiplier and shift are ignored."""
    multiplier = int(min(conv_scale(case) * 2**31, 2**31 - 1))
    case.change(float_sum=None)
    case.change_requantization(multiplier=multiplier, shift=0, zero_point=int32(case["out_zero_point"]))
    product(case)


def any_weight_zero_point(case: Invocation) -> dict[str, Any]:
    """Only the generic kernel insists that it fit int8."""
    return {"overload": case["overload"]._replace(byte_weight_zero=False)}


def relu(case: Invocation) -> None:
    case.ctx.oddities = [remark for remark in case.ctx.oddities if remark.rule != "wrapping-relu"]
    case.change(rectifies=False, wraps=False)
    case.change_requantization(rounding=case.ctx.target.relu_rounding)
    case.emit()


def narrowed_zero_points(case: Invocation) -> dict[str, Any]:
    dtype = UINT8 if case.dtype == UINT8 and case.is_one_of(UNTYPED_RELU) else INT32
    names = [name for name in ("X_zero_point", "out_zero_point") if isinstance(case[name], int)]
    return {name: wrapped(case[name], dtype) for name in names}


def quantize_int8(case: Invocation) -> None:
    case.change_requantization(rounding=Rounding.HALF_AWAY_THEN_ZERO, scale=inverse(float32(case["scale"])))
    case.emit()


def local(case: Invocation) -> None:
    """With no multiply-add fused."""
    case.change_requantization(rounding=Rounding.ZERO_THEN_HALF_AWAY)
    case.emit()


def dequantize_in_pairs(case: Invocation) -> None:
    """A pair is converted to float32 before the subtraction, and an odd last element after it."""
    source, out = (operand.reshape((operand.size,)) for operand in (*case.call.inputs, *case.call.outputs))
    if source.dtype.itemsize < 4 and abs(case.kernel.zero_point) < 2**23:  # both orders are exact
        return case.emit()
    paired = source.size & ~1
    values = Term(source.narrow(0, 0, paired)).to(FLOAT32)
    ((values - case.kernel.zero_point) * case.kernel.scale).store(case.ctx, out.narrow(0, 0, paired))
    if paired < source.size:
        case.ctx.emit(case.kernel, [source.narrow(0, paired, 1)], [out.narrow(0, paired, 1)])


def layer_norm(case: Invocation) -> None:
    """With the reciprocal and the square root correctly rounded."""
    case.change(in_float32=True)
    case.change_requantization(scale=inverse(float32(case["output_scale"])))
    local(case)
