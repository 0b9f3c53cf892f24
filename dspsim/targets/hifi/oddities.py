"""Where a HiFi4 build gives a defined result that is not the intended one. dspsim computes it, and remarks on it."""

import numpy as np

from dspsim.kernels.elementwise.casts import Cast
from dspsim.kernels.gemm.encoding import integer_range
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand
from dspsim.ops.common.quantized import int32
from dspsim.program.dtypes import INT8, INT16, UINT8
from dspsim.targets.hifi import families as of
from dspsim.targets.hifi.families import conv_scale, in_library, library_dtype, matmul_sizes
from dspsim.targets.rules import Invocation, OddityRule


def _with_input(case: Invocation, position: int, operand: Operand) -> None:
    inputs = case.call.inputs
    case.call = case.call._replace(inputs=(*inputs[:position], operand, *inputs[position + 1 :]))


def _store_as(case: Invocation, dtype: np.dtype[np.generic]) -> None:
    """The output gets the bits of a result of this type."""
    out = case.call.outputs[0]
    result = Operand.temporary(dtype, out.shape)
    case.call = case.call._replace(outputs=(result,))
    case.following.append(Call(Cast(), (result,), (out,)))


def _first_channel(case: Invocation) -> None:
    parts = {name: getattr(case.kernel.requantization, name) for name in ("scale", "multiplier", "shift")}
    case.change_requantization(**{name: part[0].item() for name, part in parts.items()})


def _scaling_varies(case: Invocation) -> bool:
    requantization = case.kernel.requantization
    return any(np.unique(part).size > 1 for part in (requantization.multiplier, requantization.shift))


def _scrambles_y(case: Invocation) -> bool:
    rows, depth, _ = matmul_sizes(case)
    return not case["transposed"] and rows != depth and 1 not in (rows, depth)


def _transpose_as_x(case: Invocation) -> None:
    rows, depth, _ = matmul_sizes(case)
    shape = case.call.inputs[1].shape
    scrambled = Operand.temporary(case.dtype, (shape[0], depth, rows))
    case.ctx.emit(Copy(), [case["Y"].raw.strided(scrambled.shape, (rows * depth, 1, depth))], [scrambled])
    _with_input(case, 1, scrambled.reshape(shape))


def _shift_can_overflow(case: Invocation) -> bool:
    shift = int(np.ravel(case.kernel.requantization.shift)[0])
    if shift <= 0:
        return False
    return (255 if case.is_one_of(of.RELU) else int(case.kernel.sum_bound(case.call.inputs))) << shift >= 2**31


def _as_signed(case: Invocation) -> None:
    for position, operand in enumerate(case.call.inputs[:2]):
        signed = Operand.temporary(INT8, operand.shape)
        case.ctx.emit(Cast(), [operand], [signed])
        _with_input(case, position, signed)
    case.change(input_zero=int32(case["input_zero_point"]))
    _store_as(case, INT8)


def _without_weights(case: Invocation) -> None:
    _with_input(case, 1, Operand.of(np.zeros(case.call.inputs[1].shape, INT8)))


def _without_dilation(case: Invocation) -> None:
    case.change(window=case.kernel.window._replace(dilation=(1, 1)))


def _leaks(case: Invocation) -> bool:
    lowest = integer_range(case.dtype)[0]
    return bool(case.kernel.zero_point > lowest and case.kernel.requantization.zero_point > lowest)


def _read_as_int16(case: Invocation) -> None:
    _with_input(case, 0, case.call.inputs[0]._replace(dtype=INT16))


ODDITIES = (
    OddityRule(
        "hifi-per-channel-ignored",
        of.UNTYPED_LINEAR + of.UNTYPED_FULLY_CONNECTED,
        _scaling_varies,
        "every channel gets the first channel's multiplier and shift",
        "quantize the weights per tensor",
        _first_channel,
    ),
    OddityRule(
        "hifi-matmul-scrambled",
        of.MATMUL,
        _scrambles_y,
        "Y is transposed as if it had X's shape, which mixes up its elements",
        "transpose Y first and set transposed, as the compiler does",
        _transpose_as_x,
    ),
    OddityRule(
        "hifi-shift-overflow",
        of.PRODUCTS + of.RELU,
        _shift_can_overflow,
        "on some inputs the left shift takes a sum out of int32, where dspsim saturates and a DSP may wrap",
        "check this layer's calibration",
    ),
    OddityRule(
        "hifi-uint8-as-int8",
        of.ALWAYS_SIGNED,
        lambda case: case.dtype == UINT8,
        "the uint8 bytes are given to a function for int8",
        "quantize to int8",
        _as_signed,
    ),
    OddityRule(
        "hifi-weight-zero-ignored",
        of.CONVOLUTIONS,
        lambda case: in_library(case) and library_dtype(case) == INT8 and case.kernel.weight_zero != 0,
        "the weights' zero point is taken to be 0",
        "quantize the weights symmetrically",
        lambda case: case.change(weight_zero=0),
    ),
    OddityRule(
        "hifi-conv1d-padding",
        of.NLC,
        lambda case: case.dtype == INT8 and case["padding"][-1] > 0,
        "the padding goes on an axis of size 1, so every output is the requantized bias alone",
        "export at opt_level 2 or below, or pad in an instruction of its own",
        _without_weights,
    ),
    OddityRule(
        "hifi-conv1d-scale-capped",
        of.NCL + of.NLC,
        lambda case: conv_scale(case) > 1 and f"it is {conv_scale(case):.6g}",
        "bias_scale / out_scale is capped at 1",
        "calibrate the output to a wider range",
    ),
    OddityRule(
        "hifi-dilation-ignored",
        of.TYPED_DEPTHWISE + of.MAX_POOL,
        lambda case: case.kernel.window.dilation != (1, 1),
        "the dilation is taken to be 1",
        "export at opt_level 2 or below",
        _without_dilation,
    ),
    OddityRule(
        "hifi-relu-leaks",
        of.RELU,
        _leaks,
        "negative inputs come through, since relu only clamps to the type's range",
        "give the output the type's minimum as its zero point",
    ),
    OddityRule(
        "hifi-uint16-as-int16",
        ("quantize_per_tensor_asym16u.*",),
        lambda case: True,
        "the name is bound to the int16 kernel, so results are clamped to int16",
        "use quantize_per_tensor.out",
        lambda case: _store_as(case, INT16),
    ),
    OddityRule(
        "hifi-int32-as-int16",
        ("dequantize_per_tensor_asym32s.*",),
        lambda case: True,
        "the name is bound to the int16 kernel, which reads the first half of the input as int16",
        "export at opt_level 3 or below",
        _read_as_int16,
    ),
    OddityRule(
        "hifi-unsigned-conversion",
        of.QUANTIZE,
        lambda case: not in_library(case) and case.call.outputs[0].dtype.kind == "i",
        "an unsigned instruction converts the signed results, so a DSP may lose the negative ones that dspsim keeps",
    ),
)
