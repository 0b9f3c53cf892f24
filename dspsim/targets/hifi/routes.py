"""Which code a HiFi4 build runs for each operator. An operator without a route runs on the generic kernel."""

from functools import partial

from dspsim.kernels.quantize.requantization import Rounding
from dspsim.program.dtypes import FLOAT32, INT8, INT32, UINT8
from dspsim.targets.dsp import (
    ADD_TENSORS,
    ALL_INTEGERS,
    FLOAT_LIBRARY,
    FUSABLE_ROUTES,
    SCALED_FLOATS,
    SOFTMAX,
    SUB,
    across_rows,
    as_portable,
    is_int16,
)
from dspsim.targets.groups import (
    DEQUANTIZE,
    LAYER_NORM,
    QUANTIZE,
    RELU,
    UNTYPED_DEQUANTIZE,
    UNTYPED_LINEAR,
    UNTYPED_MATMUL,
    UNTYPED_QUANTIZE,
    Selection,
    named,
)
from dspsim.targets.hifi import arithmetic, aten
from dspsim.targets.hifi import families as of
from dspsim.targets.hifi.families import LIBRARY, parameter_values
from dspsim.targets.releases import Release
from dspsim.targets.rules import GENERIC_KERNEL, Code, Invocation, Route, When
from dspsim.targets.target import Label

_LOOP = Code("HiFi's float loop")
_OWN = Code("HiFi's own kernel")

# The result depends on the vendor's exp, reciprocal or order of summation.
_VENDOR_FLOAT = named(
    "vendor maths",
    aten="""
        _softmax.out atan2.out bmm.out div.out div.out_mode fmod.Scalar_out fmod.Tensor_out mean.out mm.out
        pow.Scalar_out pow.Tensor_Scalar_out pow.Tensor_Tensor_out remainder.Tensor_out rsqrt.out sigmoid.out tanh.out
    """,
)
# These move or compare values, or do one IEEE operation, so the generic kernel's arithmetic stands for them.
_OWN_EXACT = named(
    "moves, comparisons and single operations",
    aten="""
        bitwise_and.Scalar_out bitwise_and.Tensor_out bitwise_or.Scalar_out bitwise_or.Tensor_out bitwise_xor.Scalar_out
        bitwise_xor.Tensor_out cat.out clamp.Tensor_out embedding.out eq.Tensor_out full.out ge.Scalar_out ge.Tensor_out
        gt.Scalar_out gt.Tensor_out hardtanh.out le.Scalar_out le.Tensor_out lt.Scalar_out lt.Tensor_out
        masked_fill.Scalar_out maximum.out minimum.out mul.out ne.Tensor_out permute_copy.out select_copy.int_out
        slice_copy.Tensor_out split_with_sizes_copy.out transpose_copy.int_out view_copy.out where.self_out
    """,
    cadence="im2row.out im2row.per_tensor_out",
)


def _dilated(invocation: Invocation) -> bool:
    return any(dilation != 1 for dilation in invocation["dilation"][:2])


def _nhwc_falls_back(invocation: Invocation) -> bool:
    depthwise = (
        invocation.source.shape[-1:] == (invocation["groups"],) and invocation["weight"].rank < invocation.source.rank
    )
    return invocation.dtype != INT8 or not (invocation["groups"] == 1 or depthwise)


def _has_weight_zero_point(invocation: Invocation) -> bool:
    return bool(parameter_values(invocation, "weight_zero_point", INT32)[0])


def _float32(invocation: Invocation) -> bool:
    return invocation.dtype == FLOAT32 and (not invocation["out"].declared or invocation["out"].dtype == FLOAT32)


def _ncl_falls_back(invocation: Invocation) -> bool:
    return (
        invocation["stride"][:1] != [1]
        or invocation["dilation"][:1] != [1]
        or (invocation.dtype == UINT8 and invocation["groups"] > 1)
    )


def _dilated_in_length(invocation: Invocation) -> bool:
    return bool(invocation["dilation"][-1:] != [1])


def _nlc_falls_back(invocation: Invocation) -> bool:
    return invocation["stride"][-1:] != [1] or _dilated_in_length(invocation) or bool(invocation["groups"] > 1)


def _result_is_not_int8(invocation: Invocation) -> bool:
    return bool((invocation["out"].dtype if invocation["out"].declared else invocation["dtype"]) != INT8)


def _input_is_not_int8(invocation: Invocation) -> bool:
    return invocation.dtype != INT8


_FLOAT32 = When("the data is float32", _float32)


def _generic(operators: Selection, when: When) -> Route:
    return Route(operators=operators, when=when, runs=GENERIC_KERNEL)


_via_generic = partial(Route, operators=of.NHWC, runs=GENERIC_KERNEL, arguments=arithmetic.first_channel_only)
_local = partial(Route, runs=_LOOP, rounding="local", label=Label.APPROXIMATE, rewrite=arithmetic.local)


def routes(products: Rounding, relu: Rounding) -> tuple[Route, ...]:
    """Given how the integer library was built to round linear, matmul and convolution, and how relu."""
    return (*_layers(products, relu), *_CONVERSIONS, *_OTHERS)


def _library_products(release: Release) -> Release:
    """The library sums in int32 in every release, and is given the first of any number of multipliers."""
    return release._replace(linear_sums_in_float32=False, linear_scales_per_channel=True)


def _layers(products: Rounding, relu: Rounding) -> tuple[Route, ...]:
    return (
        _generic(UNTYPED_LINEAR + UNTYPED_MATMUL + of.NCHW + of.NHWC, When("the data is int16", is_int16)),
        Route(
            operators=of.PRODUCTS,
            runs=LIBRARY,
            rounding=products.name.lower(),
            rewrite=partial(arithmetic.product, products),
            facts=_library_products,
        ),
        _local(operators=of.NCHW + of.NHWC, when=When("dilated", _dilated), arguments=arithmetic.any_weight_zero_point),
        _local(operators=of.TYPED_DILATED, arguments=arithmetic.any_weight_zero_point),
        _via_generic(when=When("uint8, or groups neither 1 nor depthwise", _nhwc_falls_back), since=(1, 3)),
        _via_generic(when=When("the weights have a zero point", _has_weight_zero_point), since=(1, 5)),
        _generic(of.NCL, When("strided, dilated, or uint8 in groups", _ncl_falls_back)),
        _generic(of.NLC, When("strided, dilated, or in groups", _nlc_falls_back)),
        _generic(of.DEPTHWISE_NLC, When("dilated", _dilated_in_length)),
        Route(
            operators=of.CONVOLUTIONS,
            runs=LIBRARY,
            rounding="conv",
            rewrite=partial(arithmetic.convolution, products),
            arguments=arithmetic.any_weight_zero_point,
        ),
        Route(
            operators=of.TYPED_CONV1D,
            runs=LIBRARY,
            rounding="conv",
            label=Label.APPROXIMATE,  # each release calls another function, whose use dspsim has not modelled
            rewrite=partial(arithmetic.convolution, products),
            arguments=arithmetic.last_elements,
        ),
        Route(
            operators=RELU,
            runs=LIBRARY,
            rounding=relu.name.lower(),
            rewrite=partial(arithmetic.relu, relu),
            arguments=arithmetic.relu_arguments,
        ),
    )


_CONVERSIONS = (
    _local(operators=UNTYPED_QUANTIZE, when=When("the type is not int8", _result_is_not_int8)),
    Route(
        operators=UNTYPED_QUANTIZE + of.QUANTIZE_INT8,
        runs=LIBRARY,
        rounding="int8 quantize",
        rewrite=arithmetic.quantize_int8,
    ),
    _local(operators=QUANTIZE),
    Route(
        operators=UNTYPED_DEQUANTIZE,
        when=When("the type is not int8", _input_is_not_int8),
        runs=_LOOP,
        rewrite=arithmetic.dequantize_in_pairs,
    ),
    Route(operators=UNTYPED_DEQUANTIZE + of.DEQUANTIZE_INT8, runs=LIBRARY),
    Route(operators=DEQUANTIZE, runs=_LOOP, rewrite=arithmetic.dequantize_in_pairs),
)
_OTHERS = (
    Route(  # with the host's rounding, but with true broadcasting
        operators=of.TYPED_ADD,
        until=(1, 1),
        runs=_LOOP,
        label=Label.APPROXIMATE,
        facts=lambda release: release._replace(quantized_add_repeats_flat_inputs=False),
    ),
    _local(operators=of.TYPED_ADD),
    _local(operators=LAYER_NORM, rewrite=arithmetic.layer_norm),
    Route(operators=of.MAX_POOL, runs=LIBRARY),
    Route(
        operators=aten.DIV_WITH_MODE,
        when=When("rounding_mode is None", aten.has_no_mode),
        runs=_OWN,
        label=Label.APPROXIMATE,
        arguments=lambda _: {"rounding_mode": "floor"},
    ),
    Route(
        operators=SOFTMAX,
        since=(1, 3),
        when=When("dim is not the last", across_rows),
        runs=_LOOP,
        label=Label.APPROXIMATE,
    ),
    Route(operators=_VENDOR_FLOAT, when=ALL_INTEGERS, runs=_OWN),
    Route(operators=_VENDOR_FLOAT, runs=FLOAT_LIBRARY, label=Label.APPROXIMATE),
    Route(
        operators=named("log2", aten="log2.out"),
        since=(1, 6),
        when=_FLOAT32,
        runs=FLOAT_LIBRARY,
        label=Label.APPROXIMATE,
        rewrite=arithmetic.log2,
    ),
    Route(operators=named("float relu", aten="relu.out"), since=(1, 6), when=_FLOAT32, runs=_OWN),
    Route(
        operators=SUB,
        when=When("self is a float32 of rank 0", aten.subtracts_from_scalar),
        runs=_OWN,
        arguments=lambda _: {"alpha": 1},
    ),
    Route(operators=ADD_TENSORS, when=SCALED_FLOATS, runs=_OWN, label=Label.APPROXIMATE, facts=as_portable),
    Route(operators=ADD_TENSORS + _OWN_EXACT, runs=_OWN, facts=as_portable),
    *FUSABLE_ROUTES,
)
