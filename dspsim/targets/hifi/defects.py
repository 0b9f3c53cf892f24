"""The calls on which a HiFi4 build writes nothing, aborts, leaves its memory or overflows. dspsim refuses them."""

from math import isfinite, prod

import numpy as np

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.quantize.requantization import MAX_SHIFT
from dspsim.ops.common.quantized import float32, int32
from dspsim.program.dtypes import INT8, INT16, UINT8
from dspsim.runtime.traits import Layout
from dspsim.targets import advice
from dspsim.targets.groups import (
    DEQUANTIZE,
    LAYER_NORM,
    LINEAR_LAYERS,
    MATMUL,
    QUANTIZE,
    RELU,
    UNTYPED_DEQUANTIZE,
    UNTYPED_FULLY_CONNECTED,
    UNTYPED_LINEAR,
    UNTYPED_QUANTIZE,
)
from dspsim.targets.hifi import families as of
from dspsim.targets.hifi.families import conv_scale, in_library, library_dtype, matmul_sizes
from dspsim.targets.rules import DefectRule, Invocation


def _int16_unhandled(invocation: Invocation) -> bool:
    """Linear and conv2d leave int16 with int8 weights to the generic kernel, and so does a dilated conv1d."""
    if invocation.dtype != INT16:
        return False
    if invocation.is_one_of(LAYER_NORM):
        return not invocation.ctx.target.release.layer_norm_takes_int16
    if invocation.is_one_of(UNTYPED_LINEAR + of.NCHW + of.NHWC):
        return bool(invocation["weight"].dtype != INT8)
    return not invocation.is_one_of(of.NCL + of.NLC + of.DEPTHWISE_NLC) or all(
        step == 1 for step in invocation["dilation"]
    )


def _empty_tensor(invocation: Invocation) -> bool:
    if invocation.is_one_of(MATMUL):  # the library is called once for each batch
        shapes = invocation["X"].shape, invocation["Y"].shape
        return in_library(invocation) and prod(shapes[0][:-2]) > 0 and 0 in shapes[0][-2:] + shapes[1][-2:]
    return in_library(invocation) and not invocation.source.size


def _empty_operand(invocation: Invocation) -> bool:
    return in_library(invocation) and not all(operand.size for operand in invocation.call.inputs)


def _zero_points(invocation: Invocation) -> dict[str, int]:
    """Those that the library checks."""
    kernel = invocation.kernel
    if invocation.is_one_of(DEQUANTIZE):
        return {"input": kernel.zero_point}
    checked = {"output": kernel.requantization.zero_point}
    if invocation.is_one_of(RELU):
        checked["input"] = kernel.zero_point
    elif invocation.is_one_of(of.PRODUCTS):
        checked |= {"input": kernel.input_zero, "weight": kernel.weight_zero}
    elif invocation.is_one_of(of.CONVOLUTIONS):
        checked = {"input": int32(invocation["input_zero_point"]), "output": int32(invocation["out_zero_point"])}
        if library_dtype(invocation) == UINT8:
            checked["weight"] = kernel.weight_zero
            if invocation["groups"] > 1:
                del checked["output"]
    return checked


def _zero_point_outside(invocation: Invocation) -> str:
    low, high = integer_range(library_dtype(invocation))
    outside = [(name, zero) for name, zero in _zero_points(invocation).items() if not low <= zero <= high]
    if not (in_library(invocation) and outside):
        return ""
    return f"the {outside[0][0]}'s is {outside[0][1]}, and must be from {low} to {high}"


def _shift_outside(invocation: Invocation) -> str:
    shift = int(np.ravel(invocation.kernel.requantization.shift)[0])
    return f"it is {shift}" if abs(shift) > MAX_SHIFT else ""


def _kernel_exceeds_input(invocation: Invocation) -> str:
    if invocation.is_one_of(of.MAX_POOL):
        taps = invocation.kernel.taps
    elif in_library(invocation) and library_dtype(invocation) == UINT8:
        taps = invocation.call.inputs[1].shape[1:3]
    else:
        return ""
    image = invocation.call.inputs[0].shape[1:3]
    return f"{list(taps)} over {list(image)}" if taps[0] > image[0] or taps[1] > image[1] else ""


def _other_quant_range(invocation: Invocation) -> str:
    low, high = integer_range(invocation.call.outputs[0].dtype)
    given = invocation["quant_min"], invocation["quant_max"]
    return f"they are {given[0]} and {given[1]}, not {low} and {high}" if given != (low, high) else ""


def _bad_scale(invocation: Invocation) -> str:
    scale = float32(invocation["scale"])
    return f"it is {scale}" if in_library(invocation) and not (isfinite(scale) and scale) else ""


def _several_rows(invocation: Invocation) -> str:
    rows = prod(invocation.source.shape[:-1])
    return f"there are {rows}" if rows > 1 else ""


def _matmul_found(invocation: Invocation) -> str:
    return "M, K and N are {}, {} and {}".format(*matmul_sizes(invocation))


def _untransposed(invocation: Invocation) -> str:
    rows, _, columns = matmul_sizes(invocation)
    return _matmul_found(invocation) if not invocation["transposed"] and rows != columns else ""


def _bias_overrun(invocation: Invocation) -> str:
    rows, depth, columns = matmul_sizes(invocation)
    return _matmul_found(invocation) if columns > rows * depth else ""


def _negative_multiplier(invocation: Invocation) -> str:
    multiplier = invocation.kernel.requantization.multiplier
    return f"it is {multiplier}" if multiplier < 0 else ""


def _grouped(invocation: Invocation) -> str:
    return f"it is {invocation['groups']}" if invocation["groups"] != 1 else ""


def _partly_grouped(invocation: Invocation) -> str:
    groups, channels = invocation["groups"], invocation.source.shape[1]
    return f"{groups} groups of {channels} channels" if in_library(invocation) and 1 < groups < channels else ""


def _multiplier_overflows(invocation: Invocation) -> str:
    scale = conv_scale(invocation)
    fits = -1 <= scale < 1 or (scale >= 1 and invocation.is_one_of(of.NCL + of.NLC))
    return f"the ratio is {scale:.6g}" if in_library(invocation) and not fits else ""


def _dilation(invocation: Invocation) -> str:
    return f"it is {invocation['dilation']}" if any(step != 1 for step in invocation["dilation"][:2]) else ""


def _misread_weights(invocation: Invocation) -> str:
    """Each depthwise function takes one layout and no group count, and each of the others takes one layout."""
    short = invocation["weight"].rank < invocation.source.rank
    if invocation.is_one_of(of.TYPED_DEPTHWISE + of.DEPTHWISE_NLC):
        channels = invocation.source.shape[1 if invocation.operator.traits.layout is Layout.CHANNELS_FIRST else -1]
        misread = invocation["groups"] != channels or (short and invocation.is_one_of(of.DEPTHWISE_NLC))
    elif invocation.is_one_of(of.NHWC):
        misread = short and in_library(invocation) and invocation["groups"] == 1 and invocation["weight"].shape[-1] > 1
    else:
        misread = short
    return f"weight is {invocation['weight']}, in {invocation['groups']} group(s)" if misread else ""


def _first_differs_from_last(invocation: Invocation) -> str:
    names = [name for name in ("stride", "padding", "dilation") if invocation[name][0] != invocation[name][-1]]
    return f"{names[0]} is {invocation[names[0]]}" if names else ""


_REFUSES = "the integer library computes nothing for"

DEFECTS = (
    DefectRule(
        name="hifi-int16-aborts",
        operators=UNTYPED_LINEAR + UNTYPED_FULLY_CONNECTED + of.UNTYPED_RELU,
        condition=_int16_unhandled,
        cause="the kernel aborts on int16 data, which only linear with int8 weights takes",
        workaround=advice.WITHOUT_FULLY_CONNECTED.within(
            "quantize this layer to 8 bits, or {}, which makes no fully_connected"
        ),
        early=True,
    ),
    DefectRule(
        name="hifi-int16-unwritten",
        operators=of.NCHW + of.NHWC + of.NCL + of.NLC + of.DEPTHWISE_NLC + LAYER_NORM + of.MAX_POOL,
        condition=_int16_unhandled,
        cause="a release build writes nothing for int16 data, which only conv2d with int8 weights takes",
        workaround="quantize this layer to 8 bits",
        early=True,
    ),
    DefectRule(
        name="hifi-empty-tensor",
        operators=MATMUL + of.UNTYPED_RELU + UNTYPED_DEQUANTIZE,
        condition=_empty_tensor,
        cause="the integer library refuses a size of 0, and the kernel then fails or aborts",
        early=True,
    ),
    DefectRule(
        name="hifi-empty-operand",
        operators=LINEAR_LAYERS + of.CONVOLUTIONS + of.MAX_POOL,
        condition=_empty_operand,
        cause=f"{_REFUSES} an operand with a size of 0, so the output keeps stale bytes",
    ),
    DefectRule(
        name="hifi-typed-nhwc",
        operators=of.TYPED_NHWC,
        cause="the kernel reads its shapes as NCHW, and so writes the wrong number of bytes or the wrong ones",
        workaround=advice.UNTYPED,
    ),
    DefectRule(
        name="hifi-older-nhwc",
        operators=of.NHWC,
        until=(1, 2),
        condition=in_library,
        cause="the kernel reads its shapes or writes its result as NCHW, and writes nothing for uint8",
        workaround=advice.CHANNELS_FIRST.within("{}, or build with ExecuTorch 1.3 or later"),
    ),
    DefectRule(
        name="hifi-older-uint8-conv",
        operators=of.NCHW,
        until=(1, 1),
        condition=lambda invocation: in_library(invocation) and invocation.dtype == UINT8,
        cause="the kernel has no branch for uint8, so the output keeps stale bytes",
        workaround="quantize to int8, or build with ExecuTorch 1.2 or later",
    ),
    DefectRule(
        name="hifi-typed-groups",
        operators=of.TYPED_PLAIN,
        condition=_grouped,
        cause="the kernel aborts unless groups is 1",
        workaround=advice.CHANNELS_LAST.within("{}, where grouped convolution runs on the generic kernel"),
    ),
    DefectRule(
        name="hifi-typed-dilation",
        operators=of.TYPED_PLAIN,
        condition=_dilation,
        cause=f"{_REFUSES} a dilation above 1",
        workaround="use the _dilated_ overload",
    ),
    DefectRule(
        name="hifi-grouped-conv",
        operators=of.NCHW,
        condition=_partly_grouped,
        cause="the kernel has no branch for groups between 1 and the channel count, so the output keeps stale bytes",
        workaround=advice.CHANNELS_LAST.within("{}, whose NHWC form runs on the generic kernel"),
    ),
    DefectRule(
        name="hifi-weight-layout",
        operators=of.NHWC + of.TYPED_DEPTHWISE + of.TYPED_DILATED_NHWC + of.NLC + of.DEPTHWISE_NLC,
        condition=_misread_weights,
        cause="the kernel assumes another layout of the weights, and misreads their sizes or their order",
        workaround="use the overload and the layout that the compiler gives this convolution",
    ),
    DefectRule(
        name="hifi-conv1d-lists",
        operators=of.NCL,
        condition=_first_differs_from_last,
        cause="the kernel takes the first element of stride, padding and dilation, where the last is meant",
        workaround="give lists of one element",
    ),
    DefectRule(
        name="hifi-conv-scale-overflow",
        operators=of.CONVOLUTIONS + of.TYPED_CONV1D,
        condition=_multiplier_overflows,
        cause="the int32 multiplier overflows unless bias_scale / out_scale is below 1",
        workaround="calibrate the output to a wider range",
    ),
    DefectRule(
        name="hifi-kernel-exceeds-input",
        operators=of.NCHW + of.NCL + of.NLC + of.MAX_POOL,
        condition=_kernel_exceeds_input,
        cause=f"{_REFUSES} a uint8 convolution or a max pool whose kernel is larger than the unpadded input",
        workaround="pad the input in an instruction of its own",
    ),
    DefectRule(
        name="hifi-fully-connected-rows",
        operators=of.FULLY_CONNECTED,
        condition=_several_rows,
        cause="the kernel computes the first row only, so the other rows keep stale bytes",
        workaround="use quantized_linear",
    ),
    DefectRule(
        name="hifi-matmul-untransposed",
        operators=MATMUL,
        condition=_untransposed,
        cause="the kernel transposes Y as if it had X's shape, and so reads out of bounds unless M equals N",
        workaround="transpose Y first and set transposed, as the compiler does",
    ),
    DefectRule(
        name="hifi-matmul-bias-overrun",
        operators=MATMUL,
        condition=_bias_overrun,
        cause="the kernel reads N entries of a zero bias that has only M * K",
        workaround="split Y into pieces of at most M * K columns",
    ),
    DefectRule(
        name="hifi-shift-range",
        operators=of.PRODUCTS + RELU,
        condition=_shift_outside,
        cause=f"{_REFUSES} a shift outside {-MAX_SHIFT} to {MAX_SHIFT}",
        workaround="check this layer's calibration",
    ),
    DefectRule(
        name="hifi-negative-multiplier",
        operators=RELU,
        condition=_negative_multiplier,
        cause=f"{_REFUSES} a negative multiplier",
    ),
    DefectRule(
        name="hifi-zero-point-range",
        operators=of.PRODUCTS + of.CONVOLUTIONS + RELU + QUANTIZE + DEQUANTIZE,
        condition=_zero_point_outside,
        cause=f"{_REFUSES} a zero point outside its function's 8-bit type",
    ),
    DefectRule(
        name="hifi-quantize-scale",
        operators=QUANTIZE,
        condition=_bad_scale,
        cause=f"{_REFUSES} a scale that is 0 or not finite in float32",
    ),
    DefectRule(
        name="hifi-quantize-range",
        operators=UNTYPED_QUANTIZE,
        condition=_other_quant_range,
        cause="the kernel fails unless quant_min and quant_max are the limits of the output's type",
        workaround="quantize to the type's whole range",
    ),
)
