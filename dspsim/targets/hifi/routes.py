"""Which code a HiFi4 build runs for each operator. An operator without a row runs on the generic kernel."""

from dspsim.program.dtypes import INT8, INT16, UINT8, is_floating
from dspsim.runtime.operator import tensors_in
from dspsim.targets.hifi import arithmetic
from dspsim.targets.hifi import families as of
from dspsim.targets.hifi.families import LIBRARY, LOOP
from dspsim.targets.rules import GENERIC_KERNEL, Condition, Invocation, Patterns, Route
from dspsim.targets.target import Label

_VENDOR = "a vendor's float kernel"
_OWN = "HiFi's own kernel"

# The result depends on the vendor's exp, reciprocal or order of summation.
_VENDOR_FLOAT = (
    *("_softmax.out", "atan2.out", "bmm.out", "div.out", "div.out_mode", "fmod.*", "mean.out", "mm.out", "pow.*"),
    *("remainder.Tensor_out", "rsqrt.out", "sigmoid.out", "tanh.out"),
)
# These move or compare values, or do one IEEE operation, so the generic kernel's arithmetic stands for them.
_OWN_EXACT = (
    *("add.out", "bitwise_and.*", "bitwise_or.*", "bitwise_xor.*", "cat.out", "clamp.Tensor_out", "embedding.out"),
    *("eq.Tensor_out", "full.out", "ge.*_out", "gt.*_out", "hardtanh.out", "im2row.*", "le.*_out", "lt.*_out"),
    *("masked_fill.Scalar_out", "maximum.out", "minimum.out", "mul.out", "ne.Tensor_out", "permute_copy.out"),
    *("select_copy.int_out", "slice_copy.Tensor_out", "split_with_sizes_copy.out", "sub.out"),
    *("transpose_copy.int_out", "view_copy.out", "where.self_out"),
)
# Generic kernels with a float product that feeds a sum, which the DSP's compiler may fuse.
_FUSABLE = (
    *("_native_batch_norm*", "*upsample_bilinear2d*", "addmm.out", "arange.start_out", "conv?d.out", "convolution.*"),
    *("fully_connected.out", "grid_sampler_2d.out", "native_*_norm.out", "rope*", "transposed_convolution.*", "var*"),
)


def _int16(case: Invocation) -> bool:
    return case.dtype == INT16


def _has_floats(case: Invocation) -> bool:
    return any(tensor.declared and is_floating(tensor.dtype) for tensor in tensors_in(case.arguments.values()))


def _integers(case: Invocation) -> bool:
    return not _has_floats(case)


def _scaled_floats(case: Invocation) -> bool:
    return case["alpha"] != 1 and _has_floats(case)


def _dilated(case: Invocation) -> bool:
    return any(dilation != 1 for dilation in case["dilation"][:2])


def _nhwc_falls_back(case: Invocation) -> bool:
    depthwise = case.source.shape[-1:] == (case["groups"],) and case["weight"].rank < case.source.rank
    return case.dtype != INT8 or not (case["groups"] == 1 or depthwise)


def _ncl_falls_back(case: Invocation) -> bool:
    return case["stride"][:1] != [1] or case["dilation"][:1] != [1] or (case.dtype == UINT8 and case["groups"] > 1)


def _dilated_in_length(case: Invocation) -> bool:
    return bool(case["dilation"][-1:] != [1])


def _nlc_falls_back(case: Invocation) -> bool:
    return case["stride"][-1:] != [1] or _dilated_in_length(case) or bool(case["groups"] > 1)


def _gives_int8(case: Invocation) -> bool:
    return bool((case["out"].dtype if case["out"].declared else case["dtype"]) == INT8)


def _generic(operators: Patterns, when: str, condition: Condition) -> Route:
    return Route(operators, when, condition, GENERIC_KERNEL)


def _local(operators: Patterns, when: str = "", condition: Condition | None = None) -> Route:
    return Route(operators, when, condition, LOOP, "local", Label.APPROXIMATE, arithmetic.local)


_INT8_QUANTIZE = Route((), "", None, LIBRARY, "int8 quantize", rewrite=arithmetic.quantize_int8)

ROWS = (
    _generic((*of.UNTYPED_LINEAR, "quantized_matmul.*", *of.NCHW, *of.NHWC), "the data is int16", _int16),
    Route(of.PRODUCTS, "", None, LIBRARY, "double", rewrite=arithmetic.product),
    _local(of.NCHW + of.NHWC, "dilated", _dilated)._replace(arguments=arithmetic.any_weight_zero_point),
    _local(of.TYPED_DILATED)._replace(arguments=arithmetic.any_weight_zero_point),
    _generic(of.NHWC, "uint8, or groups neither 1 nor depthwise", _nhwc_falls_back),
    _generic(of.NCL, "strided, dilated, or uint8 in groups", _ncl_falls_back),
    _generic(of.NLC, "strided, dilated, or in groups", _nlc_falls_back),
    _generic(of.DEPTHWISE_NLC, "dilated", _dilated_in_length),
    Route(of.CONVOLUTIONS, "", None, LIBRARY, "conv", None, arithmetic.convolution, arithmetic.any_weight_zero_point),
    Route(of.RELU, "", None, LIBRARY, "double_negated", None, arithmetic.relu, arithmetic.narrowed_zero_points),
    _local(("quantize_per_tensor.*",), "the type is not int8", lambda case: not _gives_int8(case)),
    _INT8_QUANTIZE._replace(operators=("quantize_per_tensor.*", "quantize_per_tensor_asym8s.*")),
    _local(("quantize_per_tensor_asym8u.*", "quantize_per_tensor_asym16?.*", "quantize_per_tensor_asym32s.*")),
    Route(
        ("dequantize_per_tensor.*",),
        "the type is not int8",
        lambda case: case.dtype != INT8,
        LOOP,
        rewrite=arithmetic.dequantize_in_pairs,
    ),
    Route(("dequantize_per_tensor.*", "dequantize_per_tensor_asym8s.*"), "", None, LIBRARY, rewrite=Invocation.emit),
    Route(
        ("dequantize_per_tensor_asym8u.*", "dequantize_per_tensor_asym16?.*", "dequantize_per_tensor_asym32s.*"),
        "",
        None,
        LOOP,
        rewrite=arithmetic.dequantize_in_pairs,
    ),
    _local(of.TYPED_ADD),
    _local(of.LAYER_NORM)._replace(rewrite=arithmetic.layer_norm),
    Route(of.MAX_POOL, "", None, LIBRARY, rewrite=Invocation.emit),
    Route(_VENDOR_FLOAT, "all tensors are integers", _integers, _OWN),
    Route(_VENDOR_FLOAT, "", None, _VENDOR, label=Label.APPROXIMATE),
    Route(("add.out", "sub.out"), "alpha scales floats", _scaled_floats, _OWN, label=Label.APPROXIMATE),
    Route(_OWN_EXACT, "", None, _OWN),
    Route(
        ("add.Scalar_out", "sub.Scalar_out", "rsub.Scalar_out"),
        "alpha scales floats",
        _scaled_floats,
        GENERIC_KERNEL,
        label=Label.APPROXIMATE,
    ),
    _generic(_FUSABLE, "all tensors are integers", _integers),
    Route(_FUSABLE, "", None, GENERIC_KERNEL, label=Label.APPROXIMATE),
)
