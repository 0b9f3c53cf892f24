"""Quantized max pooling."""

from dspsim.kernels.gemm.bands import Window
from dspsim.kernels.spatial.byte_pool import ByteMaxPool
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.quantized import BYTES
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits

_LARGEST = 2**30

_ROLES = Roles("input", padding="padding")
_NCHW = Traits(Family.POOLING, Layout.CHANNELS_FIRST, _ROLES, upstream=generic("quantized_max_pool2d"))
_NHWC = Traits(Family.POOLING, Layout.CHANNELS_LAST, _ROLES, upstream=generic("quantized_max_pool2d_nhwc"))


@op(
    "cadence::quantized_max_pool2d.out",
    "cadence::quantized_max_pool2d_nchw.out",
    traits=_NCHW,
    fixed={"order": (0, 2, 3, 1)},
)
@op("cadence::quantized_max_pool2d_nhwc.out", traits=_NHWC, fixed={"order": (0, 1, 2, 3)})
def quantized_max_pool2d(
    ctx: KernelRuntimeContext,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool = False,
    *,
    out: Tensor,
    order: tuple[int, ...],
) -> None:
    """Upstream takes the output's height and width from `out`, and so does this, unless they are dynamic."""
    ctx.check_dtype(input, BYTES)
    ctx.check_rank(input, 4)
    ctx.check_rank(out, 4)
    for name, lowest in (("kernel_size", 1), ("stride", 1), ("padding", 0), ("dilation", 1)):
        values = ctx.arguments[name]
        valid = len(values) >= 2 and all(lowest <= value <= _LARGEST for value in values)
        ctx.check(valid, f"{name} must have two elements from {lowest} to {_LARGEST}, found {values}")
    window = Window((stride[0], stride[1]), (padding[0], padding[1]), (dilation[0], dilation[1]))
    shape = list(input.shape)
    for axis, dim in enumerate(order[1:3]):
        if out.declared and not out.dynamism:
            shape[dim] = out.shape[dim]
            continue
        slack = input.shape[dim] + 2 * padding[axis] - window.extent(axis, kernel_size[axis])
        steps = -(-slack // stride[axis]) if ceil_mode else slack // stride[axis]
        ctx.check(steps >= 0, f"the kernel {kernel_size} is larger than input, {input}, with its padding")
        last_is_all_padding = ceil_mode and steps * stride[axis] >= input.shape[dim] + padding[axis]
        shape[dim] = steps if last_is_all_padding else steps + 1
    kernel = ByteMaxPool((kernel_size[0], kernel_size[1]), window)
    ctx.emit(kernel, [input.raw.permute(order)], [ctx.expect(out, shape, input.dtype).permute(order)])
