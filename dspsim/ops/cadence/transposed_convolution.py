"""Cadence's transposed convolutions. Each sum is in float32 and begins with the bias.

The compiler has flipped the weight, and swapped it into [filters of a group, all channels, *kernel].
"""

from typing import NamedTuple

from dspsim.kernels.gemm.encoding import wrapped
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.quantizers import Dequantize, Quantize
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.cadence.float_convolution import check_operands, convolution_axes
from dspsim.ops.common.arguments import check_shape
from dspsim.ops.common.quantized import by_scale, first_elements, float32, inverse, read_first
from dspsim.ops.common.terms import Term
from dspsim.ops.common.windows import Axis, by_group, channels_last, convolve, leading, output_lengths
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT32, UINT8, DType
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits, Values

# `padding` crops the result here, so it does not have the role of that name.
_ROLES = Roles("input", weight="weight", bias="bias", groups="groups", channel_last="channel_last")
_FLOAT = Traits(
    Family.TRANSPOSED_CONVOLUTION, Layout.CHANNELS_FIRST, _ROLES, upstream=generic("transposed_convolution")
)
_QUANTIZED = _FLOAT._replace(values=Values.QUANTIZED).with_roles(
    input_zero_point="input_zero_point",
    weight_zero_point="weight_zero_point",
    bias_scale="bias_scale",
    output_scale="out_scale",
    output_zero_point="out_zero_point",
    multiplier="out_multiplier",
    shift="out_shift",
)


class _Layer(NamedTuple):
    """Its operands are channels-last."""

    axes: list[Axis]
    source: Operand
    kernels: Operand
    result: Operand

    @classmethod
    def of(
        cls, ctx: KernelRuntimeContext, steps: list[list[int]], groups: int, channel_last: bool, dtype: DType
    ) -> "_Layer":
        """`steps` are the stride, padding and dilation."""
        input, weight, out = (ctx.arguments[name] for name in ("input", "weight", "out"))
        check_operands(ctx, input, weight, groups, 3, 4)
        source, kernels = [tensor.raw if channel_last else channels_last(tensor.raw) for tensor in (input, weight)]
        (batch, *_, channels), filters = source.shape, groups * weight.shape[0]
        if kernels.shape[-1] != channels or channels % groups:
            ctx.fail(f"weight, {weight}, does not fit input, {input}, in {groups} groups")
        axes = convolution_axes(ctx, source, kernels.shape[1:-1], steps[0], steps[1], steps[2], True)
        if out.declared and out.rank == input.rank:  # upstream takes these from the output, and ignores output_padding
            lengths = list(out.shape[1:-1] if channel_last else out.shape[2:])
        else:
            extra = leading(ctx, "output_padding", ctx.arguments["output_padding"], len(axes), 0, bits=16)
            lengths = output_lengths(ctx, [axis.length() + amount for axis, amount in zip(axes, extra, strict=True)])
        shape = (batch, *lengths, filters) if channel_last else (batch, filters, *lengths)
        result = ctx.expect(out, shape, dtype)
        check_shape(ctx, out, shape)
        return cls(axes, source, kernels, result if channel_last else channels_last(result))

    def emit(self, ctx: KernelRuntimeContext, bias: Operand, groups: int, channel_last: bool) -> None:
        taps = range(1, len(self.source.shape) - 1)
        kernels = by_group(self.kernels.permute((len(taps) + 1, 0, *taps)), groups)
        kernels = kernels.permute((0, 2, 1, *(dim + 2 for dim in taps)))
        convolve(ctx, self.axes, self.source, kernels, bias, self.result, taps_outermost=channel_last)


@op("cadence::transposed_convolution.out", traits=_FLOAT, contracts=True)
def transposed_convolution(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    output_padding: list[int],
    groups: int,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    for tensor in (input, weight):
        ctx.check_dtype(tensor, [FLOAT32])
    layer = _Layer.of(ctx, [stride, padding, dilation], groups, channel_last, FLOAT32)
    layer.emit(ctx, first_elements(ctx, bias, FLOAT32, layer.result.shape[-1]), groups, channel_last)


@op("cadence::quantized_transposed_conv.out", traits=_QUANTIZED, contracts=True)
def quantized_transposed_conv(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    output_padding: list[int],
    groups: int,
    input_zero_point: int,
    weight_zero_point: Tensor,
    bias_scale: Tensor,
    out_scale: float,
    out_zero_point: int,
    out_multiplier: Tensor,
    out_shift: Tensor,
    channel_last: bool = False,
    *,
    out: Tensor,
) -> None:
    """Scaled by channel if `bias_scale` has several elements. In one dimension, each list's second element counts."""
    for tensor in (input, weight):
        ctx.check_dtype(tensor, [UINT8])
    flat = input.rank == 3
    ctx.check(not flat or padding[:1] == [0], f"padding[0] must be 0 in one dimension, found {padding}")
    steps = [values[1:] if flat else values for values in (stride, padding, dilation)]
    layer = _Layer.of(ctx, steps, groups, channel_last, UINT8)
    filters = layer.result.shape[-1]

    source, kernels, sums, scaled = (Operand.temporary(FLOAT32, o.shape) for o in (*layer[1:], layer.result))
    ctx.emit(Dequantize(1.0, wrapped(input_zero_point, UINT8)), [layer.source], [source])
    ctx.emit(Dequantize(1.0, read_first(ctx, weight_zero_point, INT32).item()), [layer.kernels], [kernels])
    start = Operand.temporary(FLOAT32, (filters,))
    Term(first_elements(ctx, bias, INT32, filters)).store(ctx, start)
    _Layer(layer.axes, source, kernels, sums).emit(ctx, start, groups, channel_last)
    scales = first_elements(ctx, bias_scale, FLOAT32, 1 if bias_scale.size == 1 else filters)
    (Term(sums) * Term(scales)).store(ctx, scaled)
    requantization = by_scale(ctx, inverse(float32(out_scale)), wrapped(out_zero_point, UINT8))
    ctx.emit(Quantize(requantization), [scaled], [layer.result])
