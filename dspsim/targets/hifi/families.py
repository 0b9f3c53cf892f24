"""The groups of overloads that share HiFi code, and the facts about a call that several tables ask for."""

import numpy as np

from dspsim.ops.common.quantized import float32, read_bytes_as
from dspsim.program.dtypes import INT8, Array, DType
from dspsim.runtime.tensor import Tensor
from dspsim.targets.groups import LINEAR_LAYERS, MATMUL, QUANTIZE, UNTYPED_FULLY_CONNECTED, Selection, named
from dspsim.targets.rules import Code, Invocation

LIBRARY = Code("the integer library", vendor=True)  # Cadence's NNLib


def _typed(title: str, stems: str, second: str) -> Selection:
    """The int8 and uint8 overloads. `second` says how the second operand is quantized."""
    suffixes = [f"asym8{sign}x{second}8{sign}_asym8{sign}.per_tensor_out" for sign in "su"]
    return named(title, cadence=" ".join(f"{stem}_{suffix}" for stem in stems.split() for suffix in suffixes))


def _conv2d(title: str, layout: str) -> Selection:
    """With the names of ExecuTorch 1.0, which says conv."""
    names = (
        f"quantized_{conv}_{layout}.{overload}" for conv in ("conv2d", "conv") for overload in ("out", "per_tensor_out")
    )
    return named(title, cadence=" ".join(names))


def _typed_conv2d(title: str, kind: str) -> Selection:
    return _typed(title, f"quantized_conv2d_{kind} quantized_conv_{kind}", "sym")


FULLY_CONNECTED = UNTYPED_FULLY_CONNECTED + _typed("typed fully_connected", "quantized_fully_connected", "asym")
PRODUCTS = LINEAR_LAYERS + MATMUL

NCHW = _conv2d("NCHW conv", "nchw")
NHWC = _conv2d("NHWC conv", "nhwc")
TYPED_NHWC = _typed_conv2d("typed NHWC conv", "nhwc")
TYPED_NCHW = _typed_conv2d("typed NCHW conv", "nchw")
TYPED_PLAIN = TYPED_NCHW + TYPED_NHWC
_TYPED_DEPTHWISE_NHWC = _typed_conv2d("typed depthwise NHWC conv", "nhwc_depthwise")
TYPED_DEPTHWISE_NCHW = _typed_conv2d("typed depthwise NCHW conv", "nchw_depthwise")
TYPED_DEPTHWISE = TYPED_DEPTHWISE_NCHW + _TYPED_DEPTHWISE_NHWC
TYPED_DILATED_NHWC = _typed_conv2d("typed dilated NHWC conv", "nhwc_dilated")
TYPED_DILATED = _typed_conv2d("typed dilated NCHW conv", "nchw_dilated") + TYPED_DILATED_NHWC
NCL = named("NCL conv", cadence="quantized_conv1d_ncl.per_tensor_out")
NLC = named("NLC conv", cadence="quantized_conv1d_nlc.per_tensor_out")
DEPTHWISE_NLC = named("depthwise NLC conv", cadence="quantized_depthwise_conv1d_nlc.per_tensor_out")
TYPED_CONV1D = _typed(
    "typed conv1d", "quantized_conv1d_ncl quantized_conv1d_nlc quantized_conv1d_nchw quantized_conv1d_nhwc", "sym"
)
TYPED_NCL = _typed("typed NCL conv", "quantized_conv1d_ncl quantized_conv1d_nchw", "sym")
ALWAYS_SIGNED = TYPED_PLAIN + TYPED_DEPTHWISE + DEPTHWISE_NLC  # they call the int8 function for either type
CONVOLUTIONS = NCHW + NHWC + NCL + NLC + ALWAYS_SIGNED

UNTYPED_RELU = named(
    "untyped relu", cadence="quantized_relu.out quantized_relu.per_tensor_out quantized_relu_per_tensor.out"
)
QUANTIZE_INT8 = named("quantize to int8", cadence="quantize_per_tensor_asym8s.out")
QUANTIZE_UINT16 = named("quantize to uint16", cadence="quantize_per_tensor_asym16u.out")
DEQUANTIZE_INT8 = named("dequantize from int8", cadence="dequantize_per_tensor_asym8s.out")
DEQUANTIZE_INT32 = named("dequantize from int32", cadence="dequantize_per_tensor_asym32s.out")
TYPED_ADD = _typed("typed add", "quantized_add", "asym")
MAX_POOL = named("NHWC max pool", cadence="quantized_max_pool2d_nhwc.out")


def in_library(invocation: Invocation) -> bool:
    return invocation.route.runs is LIBRARY


def library_dtype(invocation: Invocation) -> DType:
    """The 8-bit type of the library function that is called."""
    return INT8 if invocation.is_one_of(ALWAYS_SIGNED + QUANTIZE) else invocation.dtype


def parameter_values(invocation: Invocation, name: str, dtype: DType) -> Array:
    """Those of a parameter that is a number, a tensor of this type, or absent. Nothing has checked it yet."""
    given = invocation[name]
    if not isinstance(given, Tensor):
        return np.array([given or 0])
    return read_bytes_as(invocation.ctx, given, dtype, max(given.size if given.dtype == dtype else 1, 1))


def conv_scale(invocation: Invocation) -> float:
    """bias_scale times the reciprocal of out_scale, all in float32."""
    requantization = invocation.kernel.requantization
    return float32(requantization.prescale * requantization.scale)


def matmul_sizes(invocation: Invocation) -> tuple[int, int, int]:
    """M, K and N."""
    return invocation["X"].shape[-2], invocation["X"].shape[-1], invocation.call.outputs[0].shape[-1]
