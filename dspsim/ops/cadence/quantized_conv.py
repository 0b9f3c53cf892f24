"""The overloads of quantized convolution."""

from collections.abc import Callable
from typing import Annotated

from dspsim.ops.cadence._quantized_conv import Geometry, Overload, Scaling, ZeroPoints, convolve
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.quantized import BYTES, Float, Int, check_weight_zero_point
from dspsim.ops.registry import Function, op
from dspsim.program.dtypes import FLOAT32, INT8, INT16, INT32, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values

_NCHW = Overload(channels_last=False, types=(*BYTES, INT16), byte_weight_zero=True)
_NHWC = Overload(channels_last=True, types=(*BYTES, INT16))
_NCL = Overload(channels_last=False, types=BYTES, ranks=(3,), last_elements=True)
_NLC = Overload(channels_last=True, types=BYTES, ranks=(3,), last_elements=True)

_TYPED = (("asym8sxsym8s_asym8s", INT8), ("asym8uxsym8u_asym8u", UINT8))

_ROLES = Roles(
    "input",
    input_zero_point="input_zero_point",
    weight="weight",
    weight_zero_point="weight_zero_point",
    bias="bias",
    bias_scale="bias_scale",
    output_scale="out_scale",
    output_zero_point="out_zero_point",
    multiplier="out_multiplier",
    shift="out_shift",
    padding="padding",
    groups="groups",
)
_FIRST = Traits(Family.CONVOLUTION, Layout.CHANNELS_FIRST, _ROLES, Values.QUANTIZED)
_LAST = _FIRST._replace(layout=Layout.CHANNELS_LAST)
_FILE_IN_0_5 = "backends/cadence/reference/operators/quantized_conv_out.cpp"
_FILE_IN_1_0 = "backends/cadence/reference/operators/quantized_conv_{}_out.cpp"
_EITHER = _FIRST.with_roles(channel_last="channel_last")._replace(upstream=_FILE_IN_0_5)


def _conv(name: str, overload: Overload, file: str, boxed: bool = False) -> Callable[[Function], Function]:
    traits = _LAST if overload.channels_last else _FIRST
    upstream, fixed = generic(f"quantized_{file}"), {"overload": overload}
    return op(name, traits=traits, upstream=upstream, boxed=boxed, fixed=fixed, contracts=True)


def _older(name: str, overload: Overload, file: str, boxed: bool = False) -> Callable[[Function], Function]:
    traits = _LAST if overload.channels_last else _FIRST
    fixed = {"overload": overload}
    return op(f"cadence::quantized_{name}", traits=traits, upstream=file, boxed=boxed, fixed=fixed, contracts=True)


@_conv("cadence::quantized_conv2d_nchw.per_tensor_out", _NCHW, "conv2d")
@_conv("cadence::quantized_conv2d_depthwise_nhwc.out", _NHWC, "conv2d")
@_conv("cadence::quantized_conv1d_ncl.per_tensor_out", _NCL, "conv1d_ncl")
@_conv("cadence::quantized_depthwise_conv1d_ncl.per_tensor_out", _NCL, "depthwise_conv1d_ncl")
@_conv("cadence::quantized_depthwise_conv1d_nlc.per_tensor_out", _NLC, "depthwise_conv1d_nlc")
def quantized_conv(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    input_zero_point: int,
    weight_zero_point: Int,
    bias_scale: Float,
    out_scale: float,
    out_zero_point: int,
    out_multiplier: Int,
    out_shift: Int,
    *,
    out: Tensor,
    overload: Overload,
) -> None:
    geometry = Geometry(stride, padding, dilation, groups)
    zero_points = ZeroPoints(input_zero_point, weight_zero_point, out_zero_point)
    scaling = Scaling(bias_scale, out_scale, out_multiplier, out_shift)
    convolve(ctx, overload, input, weight, bias, geometry, zero_points, scaling, out)


@_conv("cadence::quantized_conv2d_nchw.out", _NCHW, "conv2d", boxed=True)
@_conv("cadence::quantized_conv2d_nhwc.out", _NHWC, "conv2d", boxed=True)
@_conv("cadence::quantized_conv1d_ncl.out", _NCL, "conv1d_ncl", boxed=True)
@_conv("cadence::quantized_conv1d_nlc.out", _NLC, "conv1d_nlc", boxed=True)
@_conv("cadence::quantized_depthwise_conv1d_ncl.out", _NCL, "depthwise_conv1d_ncl", boxed=True)
@_conv("cadence::quantized_depthwise_conv1d_nlc.out", _NLC, "depthwise_conv1d_nlc", boxed=True)
def quantized_conv_by_channel(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    input_zero_point: int,
    weight_zero_point: Annotated[Tensor | None, INT32],
    bias_scale: Annotated[Tensor, FLOAT32],
    out_scale: float,
    out_zero_point: int,
    out_multiplier: Int,
    out_shift: Int,
    *,
    out: Tensor,
    overload: Overload,
) -> None:
    """Before ExecuTorch 1.6, the first channel's zero point and scale stand for all."""
    check_weight_zero_point(ctx, weight_zero_point)
    geometry = Geometry(stride, padding, dilation, groups)
    zero_points = ZeroPoints(input_zero_point, 0 if weight_zero_point is None else weight_zero_point, out_zero_point)
    scaling = Scaling(bias_scale, out_scale, out_multiplier, out_shift)
    convolve(ctx, overload, input, weight, bias, geometry, zero_points, scaling, out)


for _suffix, _dtype in _TYPED:
    for _layout, _untyped in (("nchw", _NCHW), ("nhwc", _NHWC)):
        for _kind in ("", "_dilated", "_depthwise"):
            _typed = _untyped._replace(types=(_dtype,), depthwise=(_layout, _kind) == ("nhwc", "_depthwise"))
            _name = f"cadence::quantized_conv2d_{_layout}{_kind}_{_suffix}.per_tensor_out"
            _conv(_name, _typed, "conv2d")(quantized_conv)


def _declare_older_names() -> None:
    """ExecuTorch 1.0 says conv for conv2d, and up to 1.2 there are typed overloads of conv1d."""
    for layout, flat, untyped, one_dimensional in (("nchw", "ncl", _NCHW, _NCL), ("nhwc", "nlc", _NHWC, _NLC)):
        plain, file = untyped._replace(types=BYTES, byte_weight_zero=False), _FILE_IN_1_0.format(layout)
        _older(f"conv_{layout}.out", plain, file, boxed=True)(quantized_conv)
        _older(f"conv_{layout}.per_tensor_out", plain, file)(quantized_conv)
        for suffix, dtype in _TYPED:
            for kind in ("", "_dilated", "_depthwise"):
                typed = plain._replace(types=(dtype,))
                _older(f"conv_{layout}{kind}_{suffix}.per_tensor_out", typed, file)(quantized_conv)
            in_1_0 = one_dimensional._replace(types=(dtype,))
            in_1_1 = in_1_0._replace(typed_1d=True)
            _older(f"conv1d_{layout}_{suffix}.per_tensor_out", in_1_0, file)(quantized_conv)
            _conv(f"cadence::quantized_conv1d_{flat}_{suffix}.per_tensor_out", in_1_1, "conv1d")(quantized_conv)


_declare_older_names()


@_conv("cadence::quantized_conv2d_nhwc.per_tensor_out", _NHWC, "conv2d")
@_conv("cadence::quantized_conv1d_nlc.per_tensor_out", _NLC, "conv1d_nlc")
def quantized_conv_with_offset(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    input_zero_point: int,
    weight_zero_point: Int,
    bias_scale: Float,
    out_scale: float,
    out_zero_point: int,
    out_multiplier: Int,
    out_shift: Int,
    offset: Tensor | None = None,
    *,
    out: Tensor,
    overload: Overload,
) -> None:
    geometry = Geometry(stride, padding, dilation, groups)
    zero_points = ZeroPoints(input_zero_point, weight_zero_point, out_zero_point)
    scaling = Scaling(bias_scale, out_scale, out_multiplier, out_shift)
    convolve(ctx, overload, input, weight, bias, geometry, zero_points, scaling, out)


@op("cadence::quantized_conv.per_tensor_out", traits=_EITHER, contracts=True)
@op("cadence::quantized_conv.out", traits=_EITHER, boxed=True, contracts=True)
def quantized_conv_in_either_layout(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    input_zero_point: int,
    weight_zero_point: Int,
    bias_scale: Float,
    out_scale: float,
    out_zero_point: int,
    out_multiplier: Int,
    out_shift: Int,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    """The overloads of ExecuTorch 0.5."""
    overload = Overload(channel_last, BYTES)
    geometry = Geometry(stride, padding, dilation, groups)
    zero_points = ZeroPoints(input_zero_point, weight_zero_point, out_zero_point)
    scaling = Scaling(bias_scale, out_scale, out_multiplier, out_shift)
    convolve(ctx, overload, input, weight, bias, geometry, zero_points, scaling, out)
