"""What a Vision build runs, from ExecuTorch's backends/cadence/vision/. Nothing was checked on a device.

Its kernels are plain loops that derive from the host kernels of 0.5, so the operators compute them from those facts.
"""

from functools import partial
from typing import Any

from dspsim.ops.common.promotion import is_short_float
from dspsim.program.dtypes import FLOAT32, INT64
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Layout
from dspsim.targets import advice, dsp
from dspsim.targets.groups import (
    LAYER_NORM,
    UNTYPED_DEQUANTIZE,
    UNTYPED_FULLY_CONNECTED,
    UNTYPED_MATMUL,
    UNTYPED_QUANTIZE,
    named,
)
from dspsim.targets.releases import V0_5, Release
from dspsim.targets.rules import (
    GENERIC_KERNEL,
    Code,
    DefectRule,
    Invocation,
    OddityRule,
    Route,
    Rules,
    ScratchRule,
    When,
)
from dspsim.targets.target import Label

_LOOP = Code("Vision's own loop")
_MOST_SOFTMAX_RANK = 5

_CONV2D = named(
    "untyped conv2d",
    cadence="""
        quantized_conv2d_nchw.out quantized_conv2d_nchw.per_tensor_out quantized_conv2d_nhwc.out
        quantized_conv2d_nhwc.per_tensor_out
    """,
)
_OLD_CONV = named("conv of 0.5", cadence="quantized_conv.out quantized_conv.per_tensor_out")
_CONVOLUTIONS = _CONV2D + _OLD_CONV
_TENSOR_LINEAR = named("linear with tensor arguments", cadence="quantized_linear.out")
_SCALAR_LINEAR = named("per-tensor linear", cadence="quantized_linear.per_tensor_out")
_TENSOR_RELU = named("relu with tensor arguments", cadence="quantized_relu.out")
_SCALAR_RELU = named("per-tensor relu", cadence="quantized_relu.per_tensor_out")
_PRODUCTS = _TENSOR_LINEAR + _SCALAR_LINEAR + UNTYPED_FULLY_CONNECTED + UNTYPED_MATMUL
_REQUANTIZE = named("requantize", cadence="requantize.out requantize.per_tensor_out")
_IM2ROW = named("im2row", cadence="im2row.out im2row.per_tensor_out")
_ADD = named("add", aten="add.out")
_EMBEDDING = named("embedding", aten="embedding.out")
_FULL = named("full", aten="full.out")
_VIEW = named("view", aten="view_copy.out")


def _as_in_0_5(release: Release) -> Release:
    return release._replace(
        quantizer_rounding=V0_5.quantizer_rounding,
        linear_sums_in_float32=True,
        im2row_keeps_channels_last=True,
        layer_norm_sums_exactly=False,
        replaced_by_cadence=V0_5.replaced_by_cadence,
    )


def _any_weight_zero_point(invocation: Invocation) -> dict[str, Any]:
    """Only the generic kernel insists that it fit int8."""
    return {"overload": invocation["overload"]._replace(byte_weight_zero=False)}


def _softmax_falls_back(invocation: Invocation) -> bool:
    return invocation.dtype != FLOAT32 or invocation.source.rank > _MOST_SOFTMAX_RANK


def _has_several(invocation: Invocation, *names: str) -> bool:
    given = [invocation.arguments.get(name) for name in names]
    return any(isinstance(value, Tensor) and value.size > 1 for value in given)


def _linear_by_channel(invocation: Invocation) -> bool:
    return _has_several(invocation, "out_multiplier", "out_shift")


def _conv_by_channel(invocation: Invocation) -> bool:
    return _has_several(invocation, "bias_scale", "weight_zero_point")


def _short_weights(invocation: Invocation) -> str:
    channels_last = invocation.arguments.get("channel_last", invocation.operator.traits.layout is Layout.CHANNELS_LAST)
    weight = invocation["weight"]
    return f"weight is {weight}" if channels_last and weight.rank < invocation.source.rank else ""


def _not_float32(invocation: Invocation) -> str:
    others = [
        tensor for tensor in (invocation["self"], invocation["other"], invocation["out"]) if tensor.dtype != FLOAT32
    ]
    return f"found {others[0].dtype.name}" if others else ""


_loop = partial(Route, runs=_LOOP, facts=_as_in_0_5)
_rounding_loop = partial(_loop, rounding="local")
_per_channel_unknown = partial(
    OddityRule,
    name="vision-per-channel-unknown",
    since=(1, 6),
    effect="it is unknown whether this release's Vision kernel takes per-channel scales; dspsim gives each its own",
    workaround="verify this layer on a board, or quantize the weights per tensor",
    early=True,
    label=Label.APPROXIMATE,
)

_ROUTES = (
    _rounding_loop(operators=_CONV2D, arguments=_any_weight_zero_point),
    _rounding_loop(operators=_OLD_CONV + _PRODUCTS + _TENSOR_RELU + _SCALAR_RELU + UNTYPED_QUANTIZE + _REQUANTIZE),
    _rounding_loop(operators=LAYER_NORM, label=Label.APPROXIMATE),  # a compiler can fuse its sums in several ways
    _loop(operators=_ADD, when=dsp.SCALED_FLOATS, label=Label.APPROXIMATE),
    _loop(operators=UNTYPED_DEQUANTIZE + _IM2ROW + _ADD + _EMBEDDING + _FULL + _VIEW),
    Route(
        operators=dsp.SOFTMAX,
        when=When(f"the data is not float32, or its rank is above {_MOST_SOFTMAX_RANK}", _softmax_falls_back),
        runs=_LOOP,
        label=Label.APPROXIMATE,
    ),
    Route(operators=dsp.SOFTMAX, runs=dsp.FLOAT_LIBRARY, label=Label.APPROXIMATE),
    Route(operators=dsp.SUB, when=dsp.SCALED_FLOATS, runs=GENERIC_KERNEL, label=Label.APPROXIMATE),
    *dsp.FUSABLE_PRODUCT_ROUTES,
    *dsp.FUSABLE_ROUTES,
)
_DEFECTS = (
    DefectRule(
        name="vision-int16-aborts",
        operators=_TENSOR_LINEAR + _TENSOR_RELU + UNTYPED_MATMUL + LAYER_NORM,
        condition=dsp.is_int16,
        cause="the kernel aborts on int16 data",
        workaround="quantize this layer to 8 bits",
        early=True,
    ),
    DefectRule(
        name="vision-int16-unwritten",
        operators=_CONVOLUTIONS + UNTYPED_FULLY_CONNECTED + _SCALAR_LINEAR + _SCALAR_RELU,
        condition=dsp.is_int16,
        cause="a release build writes nothing for int16 data",
        workaround="quantize this layer to 8 bits",
        early=True,
    ),
    DefectRule(
        name="vision-per-channel-linear",
        operators=_TENSOR_LINEAR,
        until=(1, 5),
        condition=_linear_by_channel,
        cause="the kernel aborts unless there is one multiplier and one shift",
        workaround="quantize the weights per tensor, or use fully_connected",
        early=True,
    ),
    DefectRule(
        name="vision-depthwise-weights",
        operators=_CONVOLUTIONS,
        condition=_short_weights,
        cause="the NHWC kernel aborts on depthwise weights whose rank is below the input's",
        workaround=advice.CHANNELS_FIRST,
        early=True,
    ),
    DefectRule(
        name="vision-add-types",
        operators=_ADD,
        condition=_not_float32,
        cause="the kernel aborts unless all tensors are float32",
        workaround="register the portable add in its place",
        early=True,
    ),
    DefectRule(
        name="vision-add-not-resized",
        operators=_ADD,
        condition=dsp.below_bound,
        cause="the kernel never resizes its output",
        workaround="pad the inputs to their bounds, or register the portable add in its place",
        sized=True,
    ),
    DefectRule(
        name="vision-embedding-indices",
        operators=_EMBEDDING,
        condition=lambda invocation: invocation["indices"].dtype != INT64 and invocation["indices"].size > 0,
        cause="the kernel reads the indices as int64, whatever their type",
        workaround="convert the indices to int64",
        early=True,
    ),
    DefectRule(
        name="vision-full-type",
        operators=_FULL,
        condition=lambda invocation: is_short_float(invocation["out"].dtype),
        cause="the kernel fails on 16-bit floats",
        workaround="fill a float32 tensor, and convert it",
        early=True,
    ),
    DefectRule(
        name="vision-softmax-rank",
        operators=dsp.SOFTMAX,
        condition=dsp.has_rank_0,
        cause="the kernel aborts on a tensor of rank 0",
        workaround="unsqueeze it first",
        sized=True,
    ),
)
_ODDITIES = (
    OddityRule(
        name="vision-dynamic-output",
        operators=_ADD,
        condition=dsp.has_dynamic_output,
        effect="the kernel never resizes its dynamic output, so only a call at the bound is right",
        workaround="pad the inputs to their bounds, or register the portable add in its place",
        early=True,
    ),
    _per_channel_unknown(operators=_TENSOR_LINEAR, condition=_linear_by_channel),
    _per_channel_unknown(operators=_CONV2D, condition=_conv_by_channel),
)
_SCRATCH = (ScratchRule(operators=dsp.SOFTMAX, runs=dsp.FLOAT_LIBRARY, requests=dsp.softmax_transposes),)

RULES = Rules(_ROUTES, _DEFECTS, _ODDITIES, on_host=False, scratch=_SCRATCH)
