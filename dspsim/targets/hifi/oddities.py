"""Where a HiFi4 build gives a defined result that is not the intended one. dspsim computes it, and notes it."""

from functools import partial

import numpy as np

from dspsim.kernels.elementwise.casts import Cast
from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.ops.common.quantized import int32
from dspsim.program.dtypes import FLOAT32, INT8, INT16, INT32, UINT8
from dspsim.targets import advice
from dspsim.targets.groups import (
    MATMUL,
    QUANTIZE,
    RELU,
    UNTYPED_FULLY_CONNECTED,
    UNTYPED_LINEAR,
)
from dspsim.targets.hifi import families as of
from dspsim.targets.hifi.families import conv_scale, in_library, library_dtype, matmul_sizes, parameter_values
from dspsim.targets.rules import Invocation, OddityRule
from dspsim.targets.target import Label


def _with_input(invocation: Invocation, position: int, operand: Operand) -> None:
    inputs = invocation.call.inputs
    invocation.call = invocation.call._replace(inputs=(*inputs[:position], operand, *inputs[position + 1 :]))


def _store_as(invocation: Invocation, dtype: np.dtype[np.generic]) -> None:
    """The output gets the bits of a result of this type."""
    out = invocation.call.outputs[0]
    result = Operand.temporary(dtype, out.shape)
    invocation.call = invocation.call._replace(outputs=(result,))
    invocation.following.append(Call(Cast(), (result,), (out,)))


def _first_channel(invocation: Invocation) -> None:
    parts = {name: getattr(invocation.kernel.requantization, name) for name in ("scale", "multiplier", "shift")}
    invocation.change_requantization(**{name: part[0].item() for name, part in parts.items()})


def _scaling_varies(invocation: Invocation) -> bool:
    requantization = invocation.kernel.requantization
    return any(np.unique(part).size > 1 for part in (requantization.multiplier, requantization.shift))


def _conv_parameters_vary(invocation: Invocation) -> bool:
    """With int16 data, the generic kernel gets the whole tensors."""
    parameters = ("bias_scale", FLOAT32), ("weight_zero_point", INT32)
    return invocation.dtype != INT16 and any(
        np.unique(parameter_values(invocation, name, dtype)).size > 1 for name, dtype in parameters
    )


def _scrambles_y(invocation: Invocation) -> bool:
    rows, depth, _ = matmul_sizes(invocation)
    return not invocation["transposed"] and rows != depth and 1 not in (rows, depth)


def _transpose_as_x(invocation: Invocation) -> None:
    rows, depth, _ = matmul_sizes(invocation)
    shape = invocation.call.inputs[1].shape
    scrambled = Operand.temporary(invocation.dtype, (shape[0], depth, rows))
    invocation.ctx.emit(Copy(), [invocation["Y"].raw.strided(scrambled.shape, (rows * depth, 1, depth))], [scrambled])
    _with_input(invocation, 1, scrambled.reshape(shape))


def _shift_can_overflow(invocation: Invocation) -> bool:
    shift = int(np.ravel(invocation.kernel.requantization.shift)[0])
    if shift <= 0:
        return False
    largest = 255 if invocation.is_one_of(RELU) else int(invocation.kernel.sum_bound(invocation.call.inputs))
    return largest << shift >= 2**31


def _as_signed(invocation: Invocation) -> None:
    for position, operand in enumerate(invocation.call.inputs[:2]):
        signed = Operand.temporary(INT8, operand.shape)
        invocation.ctx.emit(Cast(), [operand], [signed])
        _with_input(invocation, position, signed)
    invocation.change(input_zero=int32(invocation["input_zero_point"]))
    _store_as(invocation, INT8)


def _int8_weights_have_zero_point(invocation: Invocation) -> bool:
    return in_library(invocation) and library_dtype(invocation) == INT8 and invocation.kernel.weight_zero != 0


def _scale_above_one(invocation: Invocation) -> str:
    scale = conv_scale(invocation)
    return f"it is {scale:.6g}" if scale > 1 else ""


def _signed_in_float_loop(invocation: Invocation) -> bool:
    return not in_library(invocation) and invocation.call.outputs[0].dtype.kind == "i"


def _without_weights(invocation: Invocation) -> None:
    _with_input(invocation, 1, Operand.of(np.zeros(invocation.call.inputs[1].shape, INT8)))


def _dilation_matters(invocation: Invocation) -> bool:
    """It has no effect along an axis with one tap."""
    taps = invocation.kernel.taps if invocation.is_one_of(of.MAX_POOL) else invocation.call.inputs[1].shape[1:3]
    return any(step != 1 and count > 1 for step, count in zip(invocation.kernel.window.dilation, taps, strict=True))


def _without_dilation(invocation: Invocation) -> None:
    invocation.change(window=invocation.kernel.window._replace(dilation=(1, 1)))


def _leaks(invocation: Invocation) -> bool:
    lowest = integer_range(invocation.dtype)[0]
    return bool(invocation.kernel.zero_point > lowest and invocation.kernel.requantization.zero_point > lowest)


def _read_as_int16(invocation: Invocation) -> None:
    _with_input(invocation, 0, invocation.call.inputs[0]._replace(dtype=INT16))


_per_channel_unknown = partial(
    OddityRule,
    name="hifi-per-channel-unknown",
    since=(1, 6),
    label=Label.APPROXIMATE,
    effect=(
        "it is unknown whether this release's HiFi kernel honours per-channel scales; dspsim gives every channel the"
        " first channel's, as the source of 1.4.1 does"
    ),
    workaround="verify this layer on a board, or quantize the weights per tensor",
)

ODDITIES = (
    OddityRule(
        name="hifi-per-channel-ignored",
        severity="error",
        operators=UNTYPED_LINEAR + UNTYPED_FULLY_CONNECTED,
        condition=_scaling_varies,
        effect="every channel gets the first channel's multiplier and shift",
        workaround="quantize the weights per tensor",
        rewrite=_first_channel,
        until=(1, 5),
    ),
    _per_channel_unknown(
        operators=UNTYPED_LINEAR + UNTYPED_FULLY_CONNECTED, condition=_scaling_varies, rewrite=_first_channel
    ),
    _per_channel_unknown(operators=of.NCHW + of.NHWC, condition=_conv_parameters_vary, early=True),
    OddityRule(
        name="hifi-matmul-scrambled",
        severity="error",
        operators=MATMUL,
        condition=_scrambles_y,
        effect="Y is transposed as if it had X's shape, which mixes up its elements",
        workaround="transpose Y first and set transposed, as the compiler does",
        rewrite=_transpose_as_x,
    ),
    OddityRule(
        name="hifi-shift-overflow",
        operators=of.PRODUCTS + RELU,
        condition=_shift_can_overflow,
        effect="on some inputs the left shift takes a sum out of int32, where dspsim saturates and a DSP may wrap",
        workaround="check this layer's calibration",
    ),
    OddityRule(
        name="hifi-uint8-as-int8",
        severity="error",
        operators=of.ALWAYS_SIGNED,
        condition=lambda invocation: invocation.dtype == UINT8,
        effect="the uint8 bytes are given to a function for int8",
        workaround="quantize to int8",
        rewrite=_as_signed,
    ),
    OddityRule(
        name="hifi-weight-zero-ignored",
        operators=of.CONVOLUTIONS,
        condition=_int8_weights_have_zero_point,
        effect="the weights' zero point is taken to be 0",
        workaround="quantize the weights symmetrically",
        rewrite=lambda invocation: invocation.change(weight_zero=0),
    ),
    OddityRule(
        name="hifi-conv1d-padding",
        severity="error",
        operators=of.NLC,
        condition=lambda invocation: invocation.dtype == INT8 and invocation["padding"][-1] > 0,
        effect="the padding goes on an axis of size 1, so every output is the requantized bias alone",
        workaround=advice.CHANNELS_FIRST.within("{}, or pad in an instruction of its own"),
        rewrite=_without_weights,
    ),
    OddityRule(
        name="hifi-conv1d-scale-capped",
        operators=of.NCL + of.NLC,
        condition=_scale_above_one,
        effect="bias_scale / out_scale is capped at 1",
        workaround="calibrate the output to a wider range",
    ),
    OddityRule(
        name="hifi-dilation-ignored",
        severity="error",
        operators=of.TYPED_DEPTHWISE + of.MAX_POOL,
        condition=_dilation_matters,
        effect="the dilation is taken to be 1",
        workaround=advice.CHANNELS_FIRST,
        rewrite=_without_dilation,
    ),
    OddityRule(
        name="hifi-relu-leaks",
        operators=RELU,
        condition=_leaks,
        effect="negative inputs come through, since relu only clamps to the type's range",
        workaround="give the output the type's minimum as its zero point",
    ),
    OddityRule(
        name="hifi-uint16-as-int16",
        operators=of.QUANTIZE_UINT16,
        effect="the name is bound to the int16 kernel, so results are clamped to int16",
        workaround="use quantize_per_tensor.out",
        rewrite=lambda invocation: _store_as(invocation, INT16),
    ),
    OddityRule(
        name="hifi-int32-as-int16",
        severity="error",
        operators=of.DEQUANTIZE_INT32,
        effect="the name is bound to the int16 kernel, which reads the first half of the input as int16",
        workaround=advice.UNTYPED,
        rewrite=_read_as_int16,
    ),
    OddityRule(
        name="hifi-unsigned-conversion",
        operators=QUANTIZE,
        condition=_signed_in_float_loop,
        effect=(
            "an unsigned instruction converts the signed results; QEMU's scalar form keeps negative ones, as dspsim"
            " does, but the vector form is unchecked"
        ),
    ),
)
