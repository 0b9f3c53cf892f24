"""By core and release, the operators that a stock build registers, from ExecuTorch's backends/cadence/aot/."""

# At v1.4.1, in both functions.yaml and functions_hifi.yaml.
_SHARED_1_4 = """
    aten::_softmax.out aten::_to_copy.out aten::add.out aten::bmm.out aten::cat.out aten::clone.out aten::div.out
    aten::div.out_mode aten::embedding.out aten::exp.out aten::full.out aten::gelu.out aten::hardtanh.out
    aten::max_pool2d_with_indices.out aten::mean.out aten::mul.out aten::native_layer_norm.out aten::neg.out
    aten::permute_copy.out aten::rsqrt.out aten::select_copy.int_out aten::sigmoid.out aten::slice_copy.Tensor_out
    aten::split_with_sizes_copy.out aten::sub.out aten::transpose_copy.int_out aten::view_copy.out
    aten::where.self_out cadence::dequantize_per_tensor.out cadence::dequantize_per_tensor_asym16s.out
    cadence::dequantize_per_tensor_asym16u.out cadence::dequantize_per_tensor_asym32s.out
    cadence::dequantize_per_tensor_asym8s.out cadence::dequantize_per_tensor_asym8u.out cadence::im2row.out
    cadence::im2row.per_tensor_out cadence::quantize_per_tensor.out cadence::quantize_per_tensor_asym16s.out
    cadence::quantize_per_tensor_asym16u.out cadence::quantize_per_tensor_asym32s.out
    cadence::quantize_per_tensor_asym8s.out cadence::quantize_per_tensor_asym8u.out
    cadence::quantized_add_asym8sxasym8s_asym8s.per_tensor_out
    cadence::quantized_add_asym8uxasym8u_asym8u.per_tensor_out cadence::quantized_conv1d_ncl.per_tensor_out
    cadence::quantized_conv1d_nlc.per_tensor_out cadence::quantized_conv2d_nchw.out
    cadence::quantized_conv2d_nchw.per_tensor_out cadence::quantized_conv2d_nchw_asym8sxsym8s_asym8s.per_tensor_out
    cadence::quantized_conv2d_nchw_asym8uxsym8u_asym8u.per_tensor_out
    cadence::quantized_conv2d_nchw_depthwise_asym8sxsym8s_asym8s.per_tensor_out
    cadence::quantized_conv2d_nchw_depthwise_asym8uxsym8u_asym8u.per_tensor_out
    cadence::quantized_conv2d_nchw_dilated_asym8sxsym8s_asym8s.per_tensor_out
    cadence::quantized_conv2d_nchw_dilated_asym8uxsym8u_asym8u.per_tensor_out cadence::quantized_conv2d_nhwc.out
    cadence::quantized_conv2d_nhwc.per_tensor_out cadence::quantized_conv2d_nhwc_asym8sxsym8s_asym8s.per_tensor_out
    cadence::quantized_conv2d_nhwc_asym8uxsym8u_asym8u.per_tensor_out
    cadence::quantized_conv2d_nhwc_depthwise_asym8sxsym8s_asym8s.per_tensor_out
    cadence::quantized_conv2d_nhwc_depthwise_asym8uxsym8u_asym8u.per_tensor_out
    cadence::quantized_conv2d_nhwc_dilated_asym8sxsym8s_asym8s.per_tensor_out
    cadence::quantized_conv2d_nhwc_dilated_asym8uxsym8u_asym8u.per_tensor_out
    cadence::quantized_depthwise_conv1d_ncl.per_tensor_out cadence::quantized_depthwise_conv1d_nlc.per_tensor_out
    cadence::quantized_fully_connected.out cadence::quantized_fully_connected.per_tensor_out
    cadence::quantized_fully_connected_asym8sxasym8s_asym8s.per_tensor_out
    cadence::quantized_fully_connected_asym8uxasym8u_asym8u.per_tensor_out cadence::quantized_layer_norm.out
    cadence::quantized_layer_norm.per_tensor_out cadence::quantized_linear.out
    cadence::quantized_linear.per_tensor_out cadence::quantized_linear_asym8sxasym8s_asym8s.per_tensor_out
    cadence::quantized_linear_asym8uxasym8u_asym8u.per_tensor_out cadence::quantized_matmul.out
    cadence::quantized_matmul_asym8sxasym8s_asym8s.out cadence::quantized_matmul_asym8uxasym8u_asym8u.out
    cadence::quantized_max_pool2d_nhwc.out cadence::quantized_relu.out cadence::quantized_relu.per_tensor_out
    cadence::quantized_relu_asym8s_asym8s.per_tensor_out cadence::quantized_relu_asym8u_asym8u.per_tensor_out
"""
_GENERIC_1_4 = """
    aten::any.out aten::empty.out aten::eq.Scalar_out aten::expand_copy.out aten::logical_not.out
    aten::mul.Scalar_out aten::native_group_norm.out aten::sum.IntList_out cadence::quantized_add.per_tensor_out
    cadence::quantized_conv2d_depthwise_nhwc.out cadence::quantized_max_pool2d.out
    cadence::quantized_mul.per_tensor_out cadence::requantize.out cadence::requantize.per_tensor_out
"""
_HIFI_1_4 = """
    aten::atan2.out aten::bitwise_and.Scalar_out aten::bitwise_and.Tensor_out aten::bitwise_or.Scalar_out
    aten::bitwise_or.Tensor_out aten::bitwise_xor.Scalar_out aten::bitwise_xor.Tensor_out aten::clamp.Tensor_out
    aten::eq.Tensor_out aten::fmod.Scalar_out aten::fmod.Tensor_out aten::ge.Scalar_out aten::ge.Tensor_out
    aten::gt.Scalar_out aten::gt.Tensor_out aten::le.Scalar_out aten::le.Tensor_out aten::lt.Scalar_out
    aten::lt.Tensor_out aten::masked_fill.Scalar_out aten::maximum.out aten::minimum.out aten::mm.out
    aten::ne.Tensor_out aten::pow.Scalar_out aten::pow.Tensor_Scalar_out aten::pow.Tensor_Tensor_out
    aten::remainder.Tensor_out aten::tanh.out cadence::quantized_max_pool2d_nchw.out
    cadence::quantized_relu_per_tensor.out
"""

# functions_vision.yaml and functions_fusion_g3.yaml, which name the same operators in each release that has them.
_VISION = """
    aten::_softmax.out aten::_to_copy.out aten::add.out aten::any.out aten::bmm.out aten::cat.out aten::clone.out
    aten::div.out aten::div.out_mode aten::embedding.out aten::empty.out aten::eq.Scalar_out aten::expand_copy.out
    aten::full.out aten::gelu.out aten::hardtanh.out aten::logical_not.out aten::max_pool2d_with_indices.out
    aten::mean.out aten::mul.Scalar_out aten::mul.out aten::native_group_norm.out aten::permute_copy.out aten::rsqrt.out
    aten::select_copy.int_out aten::sigmoid.out aten::slice_copy.Tensor_out aten::split_with_sizes_copy.out
    aten::sub.out aten::sum.IntList_out aten::transpose_copy.int_out aten::view_copy.out aten::where.self_out
    cadence::dequantize_per_tensor.out cadence::im2row.out cadence::im2row.per_tensor_out
    cadence::quantize_per_tensor.out cadence::quantized_conv.out cadence::quantized_conv.per_tensor_out
    cadence::quantized_conv2d_nchw.out cadence::quantized_conv2d_nhwc.out cadence::quantized_fully_connected.out
    cadence::quantized_fully_connected.per_tensor_out cadence::quantized_layer_norm.out
    cadence::quantized_layer_norm.per_tensor_out cadence::quantized_linear.out cadence::quantized_linear.per_tensor_out
    cadence::quantized_matmul.out cadence::quantized_relu.out cadence::quantized_relu.per_tensor_out
    cadence::requantize.out cadence::requantize.per_tensor_out
"""
_FUSION_G3 = """
    aten::_softmax.out aten::_to_copy.out aten::add.Scalar_out aten::add.out aten::bmm.out aten::cat.out
    aten::clamp.Tensor_out aten::clamp.out aten::clone.out aten::div.out aten::div.out_mode aten::embedding.out
    aten::exp.out aten::full.out aten::hardtanh.out aten::lt.Scalar_out aten::lt.Tensor_out aten::mean.out
    aten::mul.Scalar_out aten::mul.out aten::native_layer_norm.out aten::permute_copy.out aten::rsqrt.out
    aten::sigmoid.out aten::slice_copy.Tensor_out aten::split_with_sizes_copy.out aten::sqrt.out aten::sub.Scalar_out
    aten::sub.out aten::tanh.out aten::transpose_copy.int_out aten::view_copy.out aten::where.self_out
    cadence::dequantize_per_tensor.out cadence::quantize_per_tensor.out
"""

# functions.yaml at v0.5.0.
_GENERIC_0_5 = """
    aten::_softmax.out aten::_to_copy.out aten::add.out aten::any.out aten::bmm.out aten::cat.out aten::clone.out
    aten::div.out aten::div.out_mode aten::embedding.out aten::empty.out aten::eq.Scalar_out aten::expand_copy.out
    aten::full.out aten::gelu.out aten::hardtanh.out aten::logical_not.out aten::max_pool2d_with_indices.out
    aten::mean.out aten::mul.Scalar_out aten::mul.out aten::native_group_norm.out aten::permute_copy.out
    aten::rsqrt.out aten::select_copy.int_out aten::sigmoid.out aten::slice_copy.Tensor_out
    aten::split_with_sizes_copy.out aten::sub.out aten::sum.IntList_out aten::transpose_copy.int_out
    aten::view_copy.out aten::where.self_out cadence::dequantize_per_tensor.out cadence::im2row.out
    cadence::quantize_per_tensor.out cadence::quantized_conv.out cadence::quantized_conv.per_tensor_out
    cadence::quantized_layer_norm.out cadence::quantized_layer_norm.per_tensor_out cadence::quantized_linear.out
    cadence::quantized_linear.per_tensor_out cadence::quantized_matmul.out cadence::quantized_relu.out
"""


def _changed(listed: str, add: str = "", drop: str = "") -> str:
    return " ".join(sorted({*listed.split(), *add.split()} - {*drop.split()}))


def _typed_convolutions(*stems: str) -> str:
    suffixes = ("asym8sxsym8s_asym8s", "asym8uxsym8u_asym8u")
    return "".join(f" cadence::quantized_{stem}_{suffix}.per_tensor_out " for stem in stems for suffix in suffixes)


def _convolutions_2d(stem: str) -> str:
    layouts = (f"{stem}_nchw", f"{stem}_nhwc")
    untyped = " ".join(
        f"cadence::quantized_{layout}.out cadence::quantized_{layout}.per_tensor_out" for layout in layouts
    )
    return untyped + _typed_convolutions(
        *(layout + kind for layout in layouts for kind in ("", "_depthwise", "_dilated"))
    )


# What the other releases add and drop, from v1.0.1, v1.1.0, v1.2.0, v1.3.1 and the wheels of 1.5.1 and 1.6.0.
_PACKED = " cadence::quantized_fully_connected_packed.out "
_SINCE_1_3 = """
    aten::exp.out aten::native_layer_norm.out aten::neg.out cadence::quantized_conv1d_ncl.per_tensor_out
    cadence::quantized_conv1d_nlc.per_tensor_out cadence::quantized_conv2d_depthwise_nhwc.out
    cadence::quantized_depthwise_conv1d_ncl.per_tensor_out cadence::quantized_depthwise_conv1d_nlc.per_tensor_out
    cadence::quantized_max_pool2d.out cadence::quantized_max_pool2d_nchw.out cadence::quantized_max_pool2d_nhwc.out
    cadence::quantized_mul.per_tensor_out
"""
_IN_1_1_AND_1_2 = _typed_convolutions("conv1d_ncl", "conv1d_nlc")
_ON_HIFI_SINCE_1_2 = "aten::transpose_copy.int_out cadence::im2row.out cadence::im2row.per_tensor_out"
_ON_HIFI_IN_1_1 = (
    "cadence::quantized_w8a32_conv.out cadence::quantized_w8a32_gru.out cadence::quantized_w8a32_linear.out"
)
_SINCE_1_1 = _convolutions_2d("conv2d") + " ".join(
    f"cadence::{direction}_per_tensor_asym{bits}.out"
    for direction in ("quantize", "dequantize")
    for bits in ("8s", "8u", "16s", "16u", "32s")
)
_IN_1_0 = _convolutions_2d("conv") + _typed_convolutions("conv1d_nchw", "conv1d_nhwc")


def _by_release(at_1_4: str, since_1_6: str, since_1_2: str = "", in_1_1: str = "") -> dict[tuple[int, int], str]:
    at_1_2 = _changed(at_1_4, add=_IN_1_1_AND_1_2, drop=_SINCE_1_3)
    at_1_1 = _changed(at_1_2, add=in_1_1, drop=since_1_2)
    at_1_0 = _changed(at_1_1, add=_IN_1_0, drop=f"{_SINCE_1_1} {_IN_1_1_AND_1_2} {in_1_1}")
    unchanged = dict.fromkeys([(1, 3), (1, 4), (1, 5)], at_1_4)
    return {(1, 0): at_1_0, (1, 1): at_1_1, (1, 2): at_1_2, **unchanged, (1, 6): at_1_4 + since_1_6}


STOCK = {
    "generic": {(0, 5): _GENERIC_0_5, **_by_release(_SHARED_1_4 + _GENERIC_1_4, _PACKED)},
    "hifi4": _by_release(
        _SHARED_1_4 + _HIFI_1_4, _PACKED + "aten::log2.out aten::relu.out", _ON_HIFI_SINCE_1_2, _ON_HIFI_IN_1_1
    ),
    "vision": {(1, minor): _VISION for minor in range(1, 7)},
    "fusion-g3": {(1, minor): _FUSION_G3 for minor in range(7)},
}
