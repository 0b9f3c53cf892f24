"""Cadence's float32 convolutions. Each sum begins with the bias."""

from dspsim.kernels.operand import Operand
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.arguments import check_shape
from dspsim.ops.common.quantized import first_elements
from dspsim.ops.common.windows import Axis, axes_of, by_group, channels_last, convolve, leading, output_lengths
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_ROLES = Roles("input", weight="weight", bias="bias", padding="padding", groups="groups")
_TRAITS = Traits(Family.CONVOLUTION, Layout.CHANNELS_FIRST, _ROLES)


def convolution_axes(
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


def check_operands(ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, groups: int, *ranks: int) -> None:
    ctx.check_rank(input, *ranks)
    ctx.check_rank(weight, input.rank)
    ctx.check(0 < groups < 2**15, f"groups must be from 1 to 32767, found {groups}")


@op("cadence::conv1d.out", traits=_TRAITS, upstream=generic("conv1d"), fixed={"rank": 3}, contracts=True)
@op("cadence::conv2d.out", traits=_TRAITS, upstream=generic("conv2d"), fixed={"rank": 4}, contracts=True)
@op("cadence::conv3d.out", traits=_TRAITS, upstream=generic("conv3d"), fixed={"rank": 5}, contracts=True)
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
    for tensor in (input, weight):
        ctx.check_dtype(tensor, [FLOAT32])
    check_operands(ctx, input, weight, groups, rank)
    source, filters = channels_last(input.raw), weight.shape[0]
    if input.shape[1] != groups * weight.shape[1] or filters % groups:
        ctx.fail(f"weight, {weight}, does not fit input, {input}, in {groups} groups")
    axes = convolution_axes(ctx, source, weight.shape[2:], stride, padding, dilation, False)
    if not any(axis.padding or axis.dilation > 1 for axis in axes):  # upstream then tests no bounds
        ctx.check(all(axis.kernel <= axis.size for axis in axes), f"weight, {weight}, is larger than input, {input}")
    shape = (input.shape[0], filters, *output_lengths(ctx, [axis.length() for axis in axes]))
    result = channels_last(ctx.expect(out, shape, FLOAT32))
    check_shape(ctx, out, shape)
    convolve(ctx, axes, source, by_group(weight.raw, groups), first_elements(ctx, bias, FLOAT32, filters), result)
