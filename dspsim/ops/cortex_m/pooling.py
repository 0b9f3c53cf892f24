"""Average and maximum pooling of int8 images."""

from dspsim.errors import ErrorCode
from dspsim.kernels.gemm.bands import Pair, Window
from dspsim.kernels.operand import Operand
from dspsim.kernels.spatial.byte_average import LARGEST_WINDOW, ByteAveragePool
from dspsim.kernels.spatial.byte_pool import ByteMaxPool
from dspsim.kernels.spatial.taps import taps_of
from dspsim.ops.common.clamping import emit_clamped
from dspsim.ops.common.moves import positions
from dspsim.ops.cortex_m._common import (
    ScratchBytes,
    check_int32,
    check_scratch,
    checked_pair,
    cortex_m_file,
    image_of,
    result_image,
)
from dspsim.ops.registry import op
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_AVERAGE = Traits(
    Family.POOLING,
    Layout.CHANNELS_FIRST,
    Roles("input", padding="padding"),
    unread=("scratch",),
    upstream=cortex_m_file("quantized_avg_pool2d"),
)
_MAXIMUM = _AVERAGE._replace(upstream=cortex_m_file("quantized_max_pool2d"))


@op("cortex_m::quantized_avg_pool2d.out", traits=_AVERAGE, fixed={"nhwc": False}, inserted="ceil_mode")
@op(
    "cortex_m::quantized_avg_pool2d_nhwc.out",
    traits=_AVERAGE._replace(layout=Layout.CHANNELS_LAST),
    fixed={"nhwc": True},
)
def quantized_avg_pool2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool | None = None,
    zero_point: int = 0,
    multiplier: int = 0,
    shift: int = 0,
    scratch: Tensor | None = None,
    *,
    out: Tensor,
    nhwc: bool,
) -> None:
    """The quantization is unused. The releases without `ceil_mode` do not check the output's height and width."""
    image, taps, window = _checked(ctx, input, kernel_size, stride, padding, nhwc)
    natural = _natural_shape(image, taps, window, bool(ceil_mode))
    result = result_image(ctx, out, natural, nhwc)
    if ceil_mode is not None and result.shape != natural:
        ctx.fail(f"out must be {natural[1]} high and {natural[2]} wide, found {out}")
    rows, columns = (
        taps_of(positions(result.shape[1 + a]) * window.stride[a] - window.padding[a], image.shape[1 + a], taps[a])
        for a in (0, 1)
    )
    if not (rows.counts.all() and columns.counts.all()):
        ctx.fail("a window lies wholly outside the input, so it has no mean", ErrorCode.Internal)
    ctx.check(rows.counts.max() * columns.counts.max() <= LARGEST_WINDOW, "a window's sum may overflow int32")
    check_scratch(ctx, scratch, ScratchBytes(0, 4 * image.shape[3], 0))
    ctx.emit(ByteAveragePool(rows, columns), [image], [result])


@op("cortex_m::quantized_max_pool2d.out", traits=_MAXIMUM, fixed={"nhwc": False})
@op(
    "cortex_m::quantized_max_pool2d_nhwc.out",
    traits=_MAXIMUM._replace(layout=Layout.CHANNELS_LAST),
    fixed={"nhwc": True},
)
def quantized_max_pool2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    input_zero_point: int,
    output_zero_point: int,
    activation_min: int,
    activation_max: int,
    *,
    out: Tensor,
    nhwc: bool,
) -> None:
    image, taps, window = _checked(ctx, input, kernel_size, stride, padding, nhwc)
    ctx.check(dilation == [1, 1], f"dilation must be [1, 1], found {dilation[:8]}")
    ctx.check(not ceil_mode, "ceil_mode must be false")
    if not -128 <= input_zero_point == output_zero_point <= 127:
        ctx.fail(f"the zero points must be one int8, found {input_zero_point} and {output_zero_point}")
    check_int32(ctx, activation_min=activation_min, activation_max=activation_max)
    ctx.check(activation_min <= activation_max, "activation_min must not exceed activation_max")
    result = result_image(ctx, out, _natural_shape(image, taps, window, False), nhwc)
    for axis in (0, 1):
        last_start = (result.shape[1 + axis] - 1) * window.stride[axis] - window.padding[axis]
        if window.padding[axis] >= taps[axis] or last_start >= image.shape[1 + axis]:
            ctx.meet_defect("empty-window", "a window lies wholly outside the input, and its result is never written")
    limits = max(activation_min, -128), min(activation_max, 127)
    emit_clamped(ctx, ByteMaxPool(taps, window), [image], result, limits)


def _checked(
    ctx: KernelRuntimeContext, input: Tensor, kernel_size: list[int], stride: list[int], padding: list[int], nhwc: bool
) -> tuple[Operand, Pair, Window]:
    window = Window(checked_pair(ctx, "stride", stride, 1), checked_pair(ctx, "padding", padding, 0))
    return image_of(ctx, input, nhwc), checked_pair(ctx, "kernel_size", kernel_size, 1), window


def _natural_shape(image: Operand, taps: Pair, window: Window, ceil_mode: bool) -> Shape:
    lengths = []
    for size, count, stride, padding in zip(image.shape[1:3], taps, window.stride, window.padding, strict=True):
        slack = size + 2 * padding - count
        steps = int(slack / stride)  # towards zero, as upstream divides
        if ceil_mode and slack % stride:
            steps += 1
        lengths.append(steps if ceil_mode and steps * stride >= size + padding else steps + 1)
    return image.shape[0], *lengths, image.shape[3]
