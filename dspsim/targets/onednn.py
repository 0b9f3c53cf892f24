"""Quantize, dequantize, linear and matmul in the arithmetic of oneDNN v3.0's reorder and OpenCL matmul references."""

from dataclasses import replace

import numpy as np

from dspsim.kernels.gemm.products import zero_bias
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Quantize
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from dspsim.ops.common.quantized import float32
from dspsim.ops.common.terms import Term
from dspsim.program.dtypes import FLOAT32, INT32
from dspsim.targets import groups
from dspsim.targets.rules import GENERIC_KERNEL, Code, Invocation, Route, Rules, When
from dspsim.targets.target import Label

_LARGEST_FLOAT_IN_INT32 = 2147483520.0


def _store_rounded(invocation: Invocation, values: Term) -> None:
    """Adds the zero point, clamps, and rounds half to even."""
    reals = Operand.temporary(FLOAT32, invocation.call.outputs[0].shape)
    values.store(invocation.ctx, reals)
    requantization = Requantization(Rounding.ZERO_THEN_HALF_EVEN, 1.0, invocation.kernel.requantization.zero_point)
    invocation.ctx.emit(Quantize(requantization), [reals], invocation.call.outputs)


def _quantize(invocation: Invocation) -> None:
    """It divides by the scale. NaN becomes the type's minimum."""
    values = Term(invocation.call.inputs[0]) / float32(invocation["scale"])
    values = values.where(values.compare("eq", values), -np.inf)
    if invocation.call.outputs[0].dtype == INT32:  # the top comes after the zero point
        values = (values + invocation.kernel.requantization.zero_point).binary("minimum", _LARGEST_FLOAT_IN_INT32)
        invocation.change_requantization(zero_point=0)
    _store_rounded(invocation, values)


def _dequantize(invocation: Invocation) -> None:
    """The subtraction is in float32, and -0 becomes +0."""
    values = Term(invocation.call.inputs[0]).to(FLOAT32) - invocation.kernel.zero_point
    (values * invocation.kernel.scale + 0.0).store(invocation.ctx, invocation.call.outputs[0])


def _linear(invocation: Invocation) -> None:
    """oneDNN adds a float bias after scaling, so the program's int32 bias is scaled by itself."""
    (source, weights, bias), out = invocation.call.inputs, invocation.call.outputs[0]
    sums, scale = Operand.temporary(INT32, out.shape), invocation.kernel.requantization.scale
    scales = Term(Operand.of(np.asarray(scale, FLOAT32)))
    invocation.ctx.emit(
        replace(invocation.kernel, requantization=None), [source, weights, zero_bias(INT32, bias.size)], [sums]
    )
    _store_rounded(invocation, Term(sums).to(FLOAT32) * scales + Term(bias).to(FLOAT32) * scales)


def _matmul(invocation: Invocation) -> None:
    invocation.change_requantization(rounding=Rounding.ZERO_THEN_HALF_EVEN)
    invocation.emit()


def _has_16_bits(invocation: Invocation) -> bool:
    quantized = invocation.source.dtype
    if quantized == FLOAT32 and "dtype" in invocation.arguments:
        quantized = invocation["out"].dtype if invocation["out"].declared else invocation["dtype"]
    return quantized.itemsize == 2


_REORDER = Code("oneDNN's reorder")
_MATMUL = Code("oneDNN's matmul")
_UNTYPED = (
    groups.UNTYPED_QUANTIZE
    + groups.UNTYPED_DEQUANTIZE
    + groups.UNTYPED_LINEAR
    + groups.UNTYPED_FULLY_CONNECTED
    + groups.UNTYPED_MATMUL
)
_TYPED_16_BITS = groups.named(
    "16-bit quantize and dequantize",
    cadence="""
        quantize_per_tensor_asym16s.out quantize_per_tensor_asym16u.out dequantize_per_tensor_asym16s.out
        dequantize_per_tensor_asym16u.out
    """,
)

RULES = Rules(
    (
        # oneDNN has no 16-bit integers.
        Route(operators=_UNTYPED, when=When("the type has 16 bits", _has_16_bits), runs=GENERIC_KERNEL),
        Route(operators=_TYPED_16_BITS, runs=GENERIC_KERNEL),
        Route(operators=groups.QUANTIZE, runs=_REORDER, label=Label.MODELLED, rewrite=_quantize),
        Route(operators=groups.DEQUANTIZE, runs=_REORDER, label=Label.MODELLED, rewrite=_dequantize),
        Route(operators=groups.LINEAR_LAYERS, runs=_MATMUL, label=Label.MODELLED, rewrite=_linear),
        Route(operators=groups.MATMUL, runs=_MATMUL, label=Label.MODELLED, rewrite=_matmul),
    )
)
