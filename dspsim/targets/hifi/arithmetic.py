"""HiFi's ways to compute, each as a rewrite of the host kernel's call. docs/arithmetic.md has the formulas."""

from math import log
from typing import Any

from dspsim.kernels.gemm.encoding import wrapped
from dspsim.kernels.quantize.requantization import Rounding
from dspsim.ops.common.quantized import float32, int32, inverse
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import FLOAT32, INT16, INT32, UINT8
from dspsim.targets.hifi.families import UNTYPED_RELU, conv_scale
from dspsim.targets.rules import Invocation


def product(rounding: Rounding, invocation: Invocation) -> None:
    invocation.change_requantization(rounding=rounding)
    invocation.emit()


def convolution(rounding: Rounding, invocation: Invocation) -> None:
    """The program's multiplier and shift are ignored."""
    multiplier = int(min(conv_scale(invocation) * 2**31, 2**31 - 1))
    invocation.change(float_sum=None)
    invocation.change_requantization(multiplier=multiplier, shift=0, zero_point=int32(invocation["out_zero_point"]))
    product(rounding, invocation)


def first_channel_only(invocation: Invocation) -> dict[str, Any]:
    """HiFi's convolutions read one scale and one weight zero point, also where they pass them to the generic kernel."""
    return {"overload": invocation["overload"]._replace(by_channel=False)}


def any_weight_zero_point(invocation: Invocation) -> dict[str, Any]:
    """Only the generic kernel insists that it fit int8."""
    return {"overload": first_channel_only(invocation)["overload"]._replace(byte_weight_zero=False)}


def last_elements(invocation: Invocation) -> dict[str, Any]:
    """Only the generic kernel of a typed conv1d takes the first elements of its lists."""
    return {"overload": invocation["overload"]._replace(typed_1d=False)}


def relu(rounding: Rounding, invocation: Invocation) -> None:
    invocation.change(rectifies=False)
    invocation.change_requantization(rounding=rounding)
    invocation.emit()


def relu_arguments(invocation: Invocation) -> dict[str, Any]:
    """The zero points are narrowed to the library's types, but the difference from the input never is."""
    dtype = UINT8 if invocation.dtype == UINT8 and invocation.is_one_of(UNTYPED_RELU) else INT32
    names = [name for name in ("X_zero_point", "out_zero_point") if isinstance(invocation[name], int)]
    changed = {name: wrapped(invocation[name], dtype) for name in names}
    return {**changed, "narrows": False} if "narrows" in invocation.arguments else changed


def quantize_int8(invocation: Invocation) -> None:
    invocation.change_requantization(rounding=Rounding.HALF_AWAY_THEN_ZERO, scale=inverse(float32(invocation["scale"])))
    invocation.emit()


def local(invocation: Invocation) -> None:
    """The rounding of HiFi's own float loops. A DSP may fuse their multiply-add, which this does not."""
    invocation.change_requantization(rounding=Rounding.ZERO_THEN_HALF_AWAY)
    invocation.emit()


def dequantize_in_pairs(invocation: Invocation) -> None:
    """A pair is converted to float32 before the subtraction, and an odd last element after it."""
    source, out = (operand.reshape((operand.size,)) for operand in (*invocation.call.inputs, *invocation.call.outputs))
    if source.dtype.itemsize < 4 and abs(invocation.kernel.zero_point) < 2**23:  # both orders are exact
        return invocation.emit()
    paired = source.size & ~1
    values = Term(source.narrow(0, 0, paired)).to(FLOAT32)
    ((values - invocation.kernel.zero_point) * invocation.kernel.scale).store(invocation.ctx, out.narrow(0, 0, paired))
    if paired < source.size:
        invocation.ctx.emit(invocation.kernel, [source.narrow(0, paired, 1)], [out.narrow(0, paired, 1)])


def log2(invocation: Invocation) -> None:
    """The natural logarithm, times the reciprocal of ln 2."""
    (source,), (out,) = invocation.call.inputs, invocation.call.outputs
    (Term(source).unary("log") * (1 / log(2))).store(invocation.ctx, out)


def layer_norm(invocation: Invocation) -> None:
    """All in float32. The reciprocal and the square root are correctly rounded here, which a DSP's may not be."""
    invocation.change(in_float32=True, exact_sums=invocation.dtype == INT16)
    invocation.change_requantization(scale=inverse(float32(invocation["output_scale"])))
    local(invocation)
