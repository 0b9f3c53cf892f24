"""The overloads of quantized convolution."""

from dspsim.ops.cadence._quantized_conv import Overload, convolve
from dspsim.ops.common.quantized import BYTES, Float, Int
from dspsim.ops.registry import op
from dspsim.program.dtypes import INT8, INT16, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

_NCHW = Overload(False, (*BYTES, INT16), byte_weight_zero=True)
_NHWC = Overload(True, (*BYTES, INT16))
_NCL = Overload(False, BYTES, (3,), last_elements=True)
_NLC = Overload(True, BYTES, (3,), last_elements=True)


@op("cadence::quantized_conv2d_nchw.per_tensor_out", fixed={"overload": _NCHW})
@op("cadence::quantized_conv2d_nchw.out", boxed=True, fixed={"overload": _NCHW})
@op("cadence::quantized_conv2d_nhwc.out", boxed=True, fixed={"overload": _NHWC})
@op("cadence::quantized_conv2d_depthwise_nhwc.out", fixed={"overload": _NHWC})
@op("cadence::quantized_conv1d_ncl.per_tensor_out", fixed={"overload": _NCL})
@op("cadence::quantized_conv1d_ncl.out", boxed=True, fixed={"overload": _NCL})
@op("cadence::quantized_conv1d_nlc.out", boxed=True, fixed={"overload": _NLC})
@op("cadence::quantized_depthwise_conv1d_ncl.per_tensor_out", fixed={"overload": _NCL})
@op("cadence::quantized_depthwise_conv1d_nlc.per_tensor_out", fixed={"overload": _NLC})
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
    convolve(ctx, overload, locals())


for _suffix, _dtype in (("asym8sxsym8s_asym8s", INT8), ("asym8uxsym8u_asym8u", UINT8)):
    for _layout, _untyped in (("nchw", _NCHW), ("nhwc", _NHWC)):
        for _kind in ("", "_dilated", "_depthwise"):
            _typed = _untyped._replace(types=(_dtype,), depthwise=_layout + _kind == "nhwc_depthwise")
            _name = f"cadence::quantized_conv2d_{_layout}{_kind}_{_suffix}.per_tensor_out"
            op(_name, fixed={"overload": _typed})(quantized_conv)


@op("cadence::quantized_conv2d_nhwc.per_tensor_out", fixed={"overload": _NHWC})
@op("cadence::quantized_conv1d_nlc.per_tensor_out", fixed={"overload": _NLC})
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
    convolve(ctx, overload, locals())


@op("cadence::quantized_conv.per_tensor_out")
@op("cadence::quantized_conv.out", boxed=True)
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
    convolve(ctx, Overload(channel_last, BYTES), locals())
