"""The calls on which a HiFi4 build writes nothing, aborts, leaves its memory or overflows. dspsim refuses them."""

from math import isfinite, prod

import numpy as np

from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.quantize.requantization import MAX_SHIFT
from dspsim.ops.common.quantized import float32, int32
from dspsim.program.dtypes import INT8, INT16, UINT8
from dspsim.targets.hifi import families as of
from dspsim.targets.hifi.families import conv_scale, in_library, library_dtype, matmul_sizes
from dspsim.targets.rules import DefectRule, Invocation


def _int16_unhandled(case: Invocation) -> bool:
    """Linear and conv2d leave int16 with int8 weights to the generic kernel, and so does a dilated conv1d."""
    if case.dtype != INT16:
        return False
    if case.is_one_of(of.LINEAR + of.NCHW + of.NHWC):
        return bool(case["weight"].dtype != INT8)
    return not case.is_one_of(of.NCL + of.NLC + of.DEPTHWISE_NLC) or all(step == 1 for step in case["dilation"])


def _empty_tensor(case: Invocation) -> bool:
    if case.is_one_of(of.MATMUL):  # the library is called once for each batch
        shapes = case["X"].shape, case["Y"].shape
        return in_library(case) and prod(shapes[0][:-2]) > 0 and 0 in shapes[0][-2:] + shapes[1][-2:]
    return in_library(case) and not case.source.size


def _zero_points(case: Invocation) -> dict[str, int]:
    """Those that the library checks."""
    kernel = case.kernel
    if case.is_one_of(of.DEQUANTIZE):
        return {"input": kernel.zero_point}
    checked = {"output": kernel.requantization.zero_point}
    if case.is_one_of(of.RELU):
        checked["input"] = kernel.zero_point
    elif case.is_one_of(of.PRODUCTS):
        checked |= {"input": kernel.input_zero, "weight": kernel.weight_zero}
    elif case.is_one_of(of.CONVOLUTIONS):
        checked = {"input": int32(case["input_zero_point"]), "output": int32(case["out_zero_point"])}
        if library_dtype(case) == UINT8:
            checked["weight"] = kernel.weight_zero
            if case["groups"] > 1:
                del checked["output"]
    return checked


def _zero_point_outside(case: Invocation) -> str:
    low, high = integer_range(library_dtype(case))
    outside = [(name, zero) for name, zero in _zero_points(case).items() if not low <= zero <= high]
    if not (in_library(case) and outside):
        return ""
    return f"the {outside[0][0]}'s is {outside[0][1]}, and must be from {low} to {high}"


def _shift_outside(case: Invocation) -> str:
    shift = int(np.ravel(case.kernel.requantization.shift)[0])
    return f"it is {shift}" if abs(shift) > MAX_SHIFT else ""


def _kernel_exceeds_input(case: Invocation) -> str:
    if case.is_one_of(of.MAX_POOL):
        taps = case.kernel.taps
    elif in_library(case) and library_dtype(case) == UINT8:
        taps = case.call.inputs[1].shape[1:3]
    else:
        return ""
    image = case.call.inputs[0].shape[1:3]
    return f"{list(taps)} over {list(image)}" if taps[0] > image[0] or taps[1] > image[1] else ""


def _other_quant_range(case: Invocation) -> str:
    low, high = integer_range(case.call.outputs[0].dtype)
    given = case["quant_min"], case["quant_max"]
    return f"they are {given[0]} and {given[1]}, not {low} and {high}" if given != (low, high) else ""


def _bad_scale(case: Invocation) -> str:
    scale = float32(case["scale"])
    return f"it is {scale}" if in_library(case) and not (isfinite(scale) and scale) else ""


def _several_rows(case: Invocation) -> str:
    rows = prod(case.source.shape[:-1])
    return f"there are {rows}" if rows > 1 else ""


def _matmul_found(case: Invocation) -> str:
    return "M, K and N are {}, {} and {}".format(*matmul_sizes(case))


def _untransposed(case: Invocation) -> str:
    rows, _, columns = matmul_sizes(case)
    return _matmul_found(case) if not case["transposed"] and rows != columns else ""


def _bias_overrun(case: Invocation) -> str:
    rows, depth, columns = matmul_sizes(case)
    return _matmul_found(case) if columns > rows * depth else ""


def _partly_grouped(case: Invocation) -> str:
    groups, channels = case["groups"], case.source.shape[1]
    return f"{groups} groups of {channels} channels" if in_library(case) and 1 < groups < channels else ""


def _multiplier_overflows(case: Invocation) -> str:
    scale = conv_scale(case)
    fits = -1 <= scale < 1 or (scale >= 1 and case.is_one_of(of.NCL + of.NLC))
    return f"the ratio is {scale:.6g}" if in_library(case) and not fits else ""


def _dilation(case: Invocation) -> str:
    return f"it is {case['dilation']}" if any(step != 1 for step in case["dilation"][:2]) else ""


def _misread_weights(case: Invocation) -> str:
    """Each depthwise function takes one layout and no group count, and each of the others takes one layout."""
    short = case["weight"].rank < case.source.rank
    if case.is_one_of(of.TYPED_DEPTHWISE + of.DEPTHWISE_NLC):
        channels = case.source.shape[1 if "nchw" in case.name else -1]
        misread = case["groups"] != channels or (short and case.is_one_of(of.DEPTHWISE_NLC))
    elif case.is_one_of(of.NHWC):
        misread = short and in_library(case) and case["groups"] == 1 and case["weight"].shape[-1] > 1
    else:
        misread = short
    return f"weight is {case['weight']}, in {case['groups']} group(s)" if misread else ""


def _first_differs_from_last(case: Invocation) -> str:
    names = [name for name in ("stride", "padding", "dilation") if case[name][0] != case[name][-1]]
    return f"{names[0]} is {case[names[0]]}" if names else ""


_REFUSES = "the integer library computes nothing for"
_NOT_TYPED = "export at opt_level 3 or below"

DEFECTS = (
    DefectRule(
        "hifi-int16-aborts",
        of.UNTYPED_LINEAR + of.UNTYPED_FULLY_CONNECTED + of.UNTYPED_RELU,
        _int16_unhandled,
        "the kernel aborts on int16 data, which only linear with int8 weights takes",
        "quantize this layer to 8 bits, or export at opt_level 1, which makes no fully_connected",
        early=True,
    ),
    DefectRule(
        "hifi-int16-unwritten",
        of.NCHW + of.NHWC + of.NCL + of.NLC + of.DEPTHWISE_NLC + of.LAYER_NORM + of.MAX_POOL,
        _int16_unhandled,
        "a release build writes nothing for int16 data, which only conv2d with int8 weights takes",
        "quantize this layer to 8 bits",
        early=True,
    ),
    DefectRule(
        "hifi-empty-tensor",
        (*of.MATMUL, *of.UNTYPED_RELU, "dequantize_per_tensor.*"),
        _empty_tensor,
        "the integer library refuses a size of 0, and the kernel then fails or aborts",
        early=True,
    ),
    DefectRule(
        "hifi-empty-operand",
        of.LINEAR + of.FULLY_CONNECTED + of.CONVOLUTIONS + of.MAX_POOL,
        lambda case: in_library(case) and not all(operand.size for operand in case.call.inputs),
        f"{_REFUSES} an operand with a size of 0, so the output keeps stale bytes",
    ),
    DefectRule(
        "hifi-typed-nhwc",
        of.TYPED_NHWC,
        lambda case: True,
        "the kernel reads its shapes as NCHW, and so writes the wrong number of bytes or the wrong ones",
        _NOT_TYPED,
    ),
    DefectRule(
        "hifi-typed-groups",
        of.TYPED_PLAIN,
        lambda case: case["groups"] != 1 and f"it is {case['groups']}",
        "the kernel aborts unless groups is 1",
        "export at opt_level 3, where grouped convolution runs on the generic kernel",
    ),
    DefectRule(
        "hifi-typed-dilation",
        of.TYPED_PLAIN,
        _dilation,
        f"{_REFUSES} a dilation above 1",
        "use the _dilated_ overload",
    ),
    DefectRule(
        "hifi-grouped-conv",
        of.NCHW,
        _partly_grouped,
        "the kernel has no branch for groups between 1 and the channel count, so the output keeps stale bytes",
        "export at opt_level 3, whose NHWC form runs on the generic kernel",
    ),
    DefectRule(
        "hifi-weight-layout",
        (*of.NHWC, *of.TYPED_DEPTHWISE, "quantized_conv2d_nhwc_dilated_*", *of.NLC, *of.DEPTHWISE_NLC),
        _misread_weights,
        "the kernel assumes another layout of the weights, and misreads their sizes or their order",
        "use the overload and the layout that the compiler gives this convolution",
    ),
    DefectRule(
        "hifi-conv1d-lists",
        of.NCL,
        _first_differs_from_last,
        "the kernel takes the first element of stride, padding and dilation, where the last is meant",
        "give lists of one element",
    ),
    DefectRule(
        "hifi-conv-scale-overflow",
        of.CONVOLUTIONS,
        _multiplier_overflows,
        "the int32 multiplier overflows unless bias_scale / out_scale is below 1",
        "calibrate the output to a wider range",
    ),
    DefectRule(
        "hifi-kernel-exceeds-input",
        of.NCHW + of.NCL + of.NLC + of.MAX_POOL,
        _kernel_exceeds_input,
        f"{_REFUSES} a uint8 convolution or a max pool whose kernel is larger than the unpadded input",
        "pad the input in an instruction of its own",
    ),
    DefectRule(
        "hifi-fully-connected-rows",
        of.FULLY_CONNECTED,
        _several_rows,
        "the kernel computes the first row only, so the other rows keep stale bytes",
        "use quantized_linear",
    ),
    DefectRule(
        "hifi-matmul-untransposed",
        of.MATMUL,
        _untransposed,
        "the kernel transposes Y as if it had X's shape, and so reads out of bounds unless M equals N",
        "transpose Y first and set transposed, as the compiler does",
    ),
    DefectRule(
        "hifi-matmul-bias-overrun",
        of.MATMUL,
        _bias_overrun,
        "the kernel reads N entries of a zero bias that has only M * K",
        "split Y into pieces of at most M * K columns",
    ),
    DefectRule(
        "hifi-shift-range",
        of.PRODUCTS + of.RELU,
        _shift_outside,
        f"{_REFUSES} a shift outside {-MAX_SHIFT} to {MAX_SHIFT}",
        "check this layer's calibration",
    ),
    DefectRule(
        "hifi-negative-multiplier",
        of.RELU,
        lambda case: (multiplier := case.kernel.requantization.multiplier) < 0 and f"it is {multiplier}",
        f"{_REFUSES} a negative multiplier",
    ),
    DefectRule(
        "hifi-zero-point-range",
        of.PRODUCTS + of.CONVOLUTIONS + of.RELU + of.QUANTIZE + of.DEQUANTIZE,
        _zero_point_outside,
        f"{_REFUSES} a zero point outside its function's 8-bit type",
    ),
    DefectRule(
        "hifi-quantize-scale", of.QUANTIZE, _bad_scale, f"{_REFUSES} a scale that is 0 or not finite in float32"
    ),
    DefectRule(
        "hifi-quantize-range",
        ("quantize_per_tensor.*",),
        _other_quant_range,
        "the kernel fails unless quant_min and quant_max are the limits of the output's type",
        "quantize to the type's whole range",
    ),
)
