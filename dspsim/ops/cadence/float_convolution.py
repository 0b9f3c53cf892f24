"""Cadence's float32 convolutions. Each sum begins with the bias."""

from dspsim.formats.dtypes import FLOAT32
from dspsim.formats.records import Shape
from dspsim.kernels.operand import Operand
from dspsim.ops._arguments import check_shape
from dspsim.ops._windows import Axis, axes_of, by_group, channels_last, convolve, leading, output_lengths
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor


def _axes(
    ctx: KernelRuntimeContext,
    source: Operand,
    kernel: Shape,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
) -> list[Axis]:
    """`source` is channels-last."""
    steps = [
        leading(ctx, name, values, len(kernel), least, bits=16)
        for name, values, least in (("stride", stride, 1), ("padding", padding, 0), ("dilation", dilation, 1))
    ]
    return axes_of(source.shape[1:-1], kernel, *steps, transposed=transposed)


def _check(ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, bias: Tensor, groups: int, *ranks: int) -> None:
    for tensor in (input, weight, bias):
        ctx.check_dtype(tensor, [FLOAT32])
    ctx.check_rank(input, *ranks)
    ctx.check_rank(weight, input.rank)
    ctx.check(0 < groups < 2**15, f"groups must be from 1 to 32767, found {groups}")


def _offsets(ctx: KernelRuntimeContext, bias: Tensor, filters: int) -> Operand:
    ctx.check(bias.size >= filters, f"bias must have {filters} elements, found {bias}")
    return bias.raw.strided((filters,), (1,))


@op("cadence::conv1d.out", fixed={"rank": 3})
@op("cadence::conv2d.out", fixed={"rank": 4})
@op("cadence::conv3d.out", fixed={"rank": 5})
def convolution(
    ctx: KernelRuntimeContext,
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    *,
    out: Tensor,
) -> None:
    _check(ctx, input, weight, bias, groups, rank)
    source, filters = channels_last(input.raw), weight.shape[0]
    if input.shape[1] != groups * weight.shape[1] or filters % groups:
        ctx.fail(f"weight, {weight}, does not fit input, {input}, in {groups} groups")
    axes = _axes(ctx, source, weight.shape[2:], stride, padding, dilation, False)
    if not any(axis.padding or axis.dilation > 1 for axis in axes):  # upstream then tests no bounds
        ctx.check(all(axis.kernel <= axis.size for axis in axes), f"weight, {weight}, is larger than input, {input}")
    shape = (input.shape[0], filters, *output_lengths(ctx, [axis.length() for axis in axes]))
    result = channels_last(ctx.expect(out, shape, FLOAT32))
    check_shape(ctx, out, shape)
    convolve(ctx, axes, source, by_group(weight.raw, groups), _offsets(ctx, bias, filters), result)


@op("cadence::transposed_convolution.out")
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
    """The compiler has flipped the weight, and swapped it into [filters of a group, all channels, *kernel]."""
    _check(ctx, input, weight, bias, groups, 3, 4)
    source, kernels = [tensor.raw if channel_last else channels_last(tensor.raw) for tensor in (input, weight)]
    (batch, *_, channels), filters = source.shape, groups * weight.shape[0]
    if kernels.shape[-1] != channels or channels % groups:
        ctx.fail(f"weight, {weight}, does not fit input, {input}, in {groups} groups")
    axes = _axes(ctx, source, kernels.shape[1:-1], stride, padding, dilation, True)
    if out.declared and out.rank == input.rank:  # upstream takes these from the output, and ignores output_padding
        lengths = list(out.shape[1:-1] if channel_last else out.shape[2:])
    else:
        extra = leading(ctx, "output_padding", output_padding, len(axes), 0, bits=16)
        lengths = output_lengths(ctx, [axis.length() + amount for axis, amount in zip(axes, extra, strict=True)])
    shape = (batch, *lengths, filters) if channel_last else (batch, filters, *lengths)
    result = ctx.expect(out, shape, FLOAT32)
    check_shape(ctx, out, shape)
    taps = range(1, input.rank - 1)
    kernels = by_group(kernels.permute((input.rank - 1, 0, *taps)), groups).permute(
        (0, 2, 1, *(dim + 2 for dim in taps))
    )
    result = result if channel_last else channels_last(result)
    convolve(ctx, axes, source, kernels, _offsets(ctx, bias, filters), result, taps_outermost=channel_last)
