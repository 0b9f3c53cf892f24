"""ATen's convolution, in one or two dimensions."""

from dspsim.kernels.operand import Operand
from dspsim.ops.common.arguments import resize_like
from dspsim.ops.common.moves import constant, converted, flipped
from dspsim.ops.common.promotion import NUMBERS, check_kernel_type, check_type
from dspsim.ops.common.windows import axes_of, by_group, channels_last, convolve, output_lengths, per_axis
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_CONVOLUTION = Traits(
    Family.CONVOLUTION,
    Layout.CHANNELS_FIRST,
    Roles(input="input", weight="weight", bias="bias", padding="padding", groups="groups"),
)


@op("aten::convolution.out", traits=_CONVOLUTION, upstream=portable_file("op_convolution.cpp"), contracts=True)
def convolution(
    ctx: KernelRuntimeContext,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    *,
    out: Tensor,
) -> None:
    check_kernel_type(ctx, input, NUMBERS)
    ctx.check_dtype(weight, [input.dtype])
    ctx.check_rank(input, 3, 4)
    ctx.check_rank(weight, input.rank)
    ctx.check_same_dim_order(input, out)
    ctx.check_default_or_channels_last(weight)
    count, channels = input.rank - 2, input.shape[1]
    steps = [
        per_axis(ctx, name, values, count, least)
        for name, values, least in (("stride", stride, 1), ("padding", padding, 0), ("dilation", dilation, 1))
    ]
    axes = axes_of(input.shape[2:], weight.shape[2:], *steps, transposed=transposed)
    extra = per_axis(ctx, "output_padding", output_padding, count, 0) if transposed else [0] * count
    if any(amount >= max(axis.stride, axis.dilation) for amount, axis in zip(extra, axes, strict=True)):
        ctx.fail(f"output_padding must be less than the stride or the dilation, found {output_padding}")
    if not 0 < groups <= weight.shape[0] or weight.shape[0] % groups:
        ctx.fail(f"groups must divide the first dimension of weight, {weight}, found {groups}")
    sides = weight.shape[0], groups * weight.shape[1]
    expected, filters = sides if transposed else sides[::-1]
    ctx.check(channels == expected, f"input must have {expected} channels, found {input}")
    lengths = output_lengths(ctx, [axis.length() + amount for axis, amount in zip(axes, extra, strict=True)])
    resize_like(ctx, out, [input.shape[0], filters if channels else 0, *lengths], input)
    offsets = _offsets(ctx, bias, filters, input)
    if not out.size:
        return
    kernels = by_group(weight.view, groups)
    if transposed:
        kernels = flipped(ctx, kernels.permute((0, 2, 1, *range(3, input.rank + 1))), range(3, input.rank + 1))
    source, result = channels_last(input.view), channels_last(out.view)
    convolve(ctx, axes, source, kernels, offsets, result, taps_outermost=transposed, bias_last=not transposed)


def _offsets(ctx: KernelRuntimeContext, bias: Tensor | None, filters: int, input: Tensor) -> Operand:
    if bias is None:  # a sum that begins with +0.0 is never -0.0, so adding zero changes nothing
        return constant(0, input.dtype).broadcast_to((filters,))
    check_type(ctx, bias, NUMBERS)
    ctx.check(bias.rank == 1 and bias.size >= filters, f"bias must have the shape [{filters}], found {bias}")
    return converted(ctx, bias.raw.narrow(0, 0, filters), input.dtype)
