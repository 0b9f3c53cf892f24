"""The groups of overloads that share HiFi code, and the facts about a call that several tables ask for."""

from dspsim.ops.common.quantized import float32
from dspsim.program.dtypes import INT8, DType
from dspsim.targets.rules import Invocation

LIBRARY = "the integer library"  # Cadence's NNLib
LOOP = "HiFi's float loop"

UNTYPED_LINEAR = ("quantized_linear.*",)
UNTYPED_FULLY_CONNECTED = ("quantized_fully_connected.*",)
LINEAR = ("quantized_linear*",)
FULLY_CONNECTED = ("quantized_fully_connected*",)
MATMUL = ("quantized_matmul*",)
PRODUCTS = LINEAR + FULLY_CONNECTED + MATMUL

NCHW = ("quantized_conv2d_nchw.*",)
NHWC = ("quantized_conv2d_nhwc.*",)
TYPED_NHWC = ("quantized_conv2d_nhwc_asym*",)
TYPED_PLAIN = ("quantized_conv2d_nchw_asym*", *TYPED_NHWC)
TYPED_DEPTHWISE = ("quantized_conv2d_*_depthwise_asym*",)
TYPED_DILATED = ("quantized_conv2d_*_dilated_asym*",)
NCL = ("quantized_conv1d_ncl.per_tensor_out",)
NLC = ("quantized_conv1d_nlc.per_tensor_out",)
DEPTHWISE_NLC = ("quantized_depthwise_conv1d_nlc.*",)
ALWAYS_SIGNED = TYPED_PLAIN + TYPED_DEPTHWISE + DEPTHWISE_NLC
CONVOLUTIONS = NCHW + NHWC + NCL + NLC + ALWAYS_SIGNED

UNTYPED_RELU = ("quantized_relu.*", "quantized_relu_per_tensor.*")
RELU = ("quantized_relu*",)
QUANTIZE = ("quantize_per_tensor*",)
DEQUANTIZE = ("dequantize_per_tensor*",)
TYPED_ADD = ("quantized_add_asym*",)
LAYER_NORM = ("quantized_layer_norm.*",)
MAX_POOL = ("quantized_max_pool2d_nhwc.*",)


def in_library(case: Invocation) -> bool:
    return case.row.runs == LIBRARY


def library_dtype(case: Invocation) -> DType:
    """The 8-bit type of the library function that is called."""
    return INT8 if case.is_one_of(ALWAYS_SIGNED + QUANTIZE) else case.dtype


def conv_scale(case: Invocation) -> float:
    """bias_scale times the reciprocal of out_scale, all in float32."""
    requantization = case.kernel.requantization
    return float32(requantization.prescale * requantization.scale)


def matmul_sizes(case: Invocation) -> tuple[int, int, int]:
    """M, K and N."""
    return case["X"].shape[-2], case["X"].shape[-1], case.call.outputs[0].shape[-1]
