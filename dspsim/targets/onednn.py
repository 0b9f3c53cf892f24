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
from dspsim.targets.rules import GENERIC_KERNEL, Invocation, Overrides, Route
from dspsim.targets.target import Label

_LARGEST_FLOAT_IN_INT32 = 2147483520.0


def _store_rounded(case: Invocation, values: Term) -> None:
    """Adds the zero point, clamps, and rounds half to even."""
    reals = Operand.temporary(FLOAT32, case.call.outputs[0].shape)
    values.store(case.ctx, reals)
    requantization = Requantization(Rounding.ZERO_THEN_HALF_EVEN, 1.0, case.kernel.requantization.zero_point)
    case.ctx.emit(Quantize(requantization), [reals], case.call.outputs)


def _quantize(case: Invocation) -> None:
    """It divides by the scale. NaN becomes the type's minimum."""
    values = Term(case.call.inputs[0]) / float32(case["scale"])
    values = values.where(values.compare("eq", values), -np.inf)
    if case.call.outputs[0].dtype == INT32:  # the top comes after the zero point
        values = (values + case.kernel.requantization.zero_point).binary("minimum", _LARGEST_FLOAT_IN_INT32)
        case.change_requantization(zero_point=0)
    _store_rounded(case, values)


def _dequantize(case: Invocation) -> None:
    """The subtraction is in float32, and -0 becomes +0."""
    values = Term(case.call.inputs[0]).to(FLOAT32) - case.kernel.zero_point
    (values * case.kernel.scale + 0.0).store(case.ctx, case.call.outputs[0])


def _linear(case: Invocation) -> None:
    """oneDNN adds a float bias after scaling, so the program's int32 bias is scaled by itself."""
    (source, weights, bias), out = case.call.inputs, case.call.outputs[0]
    sums, scale = Operand.temporary(INT32, out.shape), case.kernel.requantization.scale
    scales = Term(Operand.of(np.asarray(scale, FLOAT32)))
    case.ctx.emit(replace(case.kernel, requantization=None), [source, weights, zero_bias(INT32, bias.size)], [sums])
    _store_rounded(case, Term(sums).to(FLOAT32) * scales + Term(bias).to(FLOAT32) * scales)


def _matmul(case: Invocation) -> None:
    case.change_requantization(rounding=Rounding.ZERO_THEN_HALF_EVEN)
    case.emit()


def _has_16_bits(case: Invocation) -> bool:
    quantized = case.source.dtype
    if quantized == FLOAT32 and "dtype" in case.arguments:
        quantized = case["out"].dtype if case["out"].declared else case["dtype"]
    return quantized.itemsize == 2


_QUANTIZE, _DEQUANTIZE = (
    tuple(f"{verb}_per_tensor{suffix}.*" for suffix in ("", "_asym8?", "_asym32s"))
    for verb in ("quantize", "dequantize")
)
_UNTYPED = ("*quantize_per_tensor.*", "quantized_linear.*", "quantized_fully_connected.*", "quantized_matmul.*")
_LINEAR = ("quantized_linear*", "quantized_fully_connected*")

OVERRIDES = Overrides(
    (
        Route(_UNTYPED, "the type has 16 bits", _has_16_bits, GENERIC_KERNEL),  # oneDNN has no such integers
        Route(_QUANTIZE, "", None, "oneDNN's reorder", "reorder", Label.MODELLED, _quantize),
        Route(_DEQUANTIZE, "", None, "oneDNN's reorder", "", Label.MODELLED, _dequantize),
        Route(_LINEAR, "", None, "oneDNN's matmul", "matmul", Label.MODELLED, _linear),
        Route(("quantized_matmul*",), "", None, "oneDNN's matmul", "matmul", Label.MODELLED, _matmul),
    )
)
