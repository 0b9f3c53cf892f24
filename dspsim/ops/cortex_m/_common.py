"""What the operators of this package share: CMSIS-NN's requantizer, its images and its scratch buffers."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from dspsim.errors import ErrorCode
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import MAX_SHIFT, Requantization, Rounding
from dspsim.ops.common.quantized import int32
from dspsim.program.dtypes import INT8, Array
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

CHANNELS_LAST = (0, 2, 3, 1)
_LARGEST = 2**16 - 1  # CMSIS-NN narrows strides and padding to uint16


def cortex_m_file(name: str) -> str:
    return f"backends/cortex_m/ops/op_{name}.cpp"


def check_int8(ctx: KernelRuntimeContext, *tensors: Tensor) -> None:
    for tensor in tensors:
        ctx.check_dtype(tensor, [INT8])


def check_int32(ctx: KernelRuntimeContext, **arguments: int) -> None:
    for name, value in arguments.items():
        ctx.check(int32(value) == value, f"{name} must fit in int32, found {value}")


def checked_pair(ctx: KernelRuntimeContext, name: str, values: Sequence[int], lowest: int) -> tuple[int, int]:
    if len(values) != 2 or not all(lowest <= value <= _LARGEST for value in values):
        ctx.fail(f"{name} must have two elements from {lowest} to {_LARGEST}, found {list(values[:8])}")
    return values[0], values[1]


def requantizer(
    ctx: KernelRuntimeContext, multiplier: int | Array, shift: int | Array, offset: int, largest: Callable[[], int]
) -> Requantization:
    """CMSIS-NN's. `largest` bounds the magnitude of the values that it is given."""
    lowest, highest = int(np.min(shift, initial=0)), int(np.max(shift, initial=0))
    if lowest < -MAX_SHIFT or highest > MAX_SHIFT:
        found = lowest if lowest < -MAX_SHIFT else highest
        ctx.fail(f"a shift must be from {-MAX_SHIFT} to {MAX_SHIFT}, found {found}")
    if lowest == -MAX_SHIFT:
        ctx.note_oddity("shift-overflow", f"a shift of {lowest} overflows in CMSIS-NN; dspsim rounds as for any other")
    if highest and largest() << highest >= 2**31:
        cause = f"on some inputs a left shift by {highest} overflows int32; dspsim then saturates, and a core may wrap"
        ctx.note_oddity("shift-overflow", cause)
    return Requantization(Rounding.DOUBLE, 0.0, int32(offset), multiplier, shift)


def counts_as_channels_last(tensor: Tensor) -> bool:
    """With one channel or one pixel, the dim order is not looked at."""
    return tensor.rank == 4 and (
        tensor.dim_order == CHANNELS_LAST or tensor.shape[1] == 1 or tensor.shape[2:] == (1, 1)
    )


def image_of(ctx: KernelRuntimeContext, tensor: Tensor, nhwc: bool) -> Operand:
    """The memory as [batch, height, width, channels]. If `nhwc`, that is the tensor's shape too."""
    ctx.check_rank(tensor, 4)
    if nhwc:
        ctx.check_default_dim_order(tensor)
    elif not counts_as_channels_last(tensor):
        ctx.fail_dim_order(f"{ctx.name(tensor)} must have the channels-last dim order, found {list(tensor.dim_order)}")
    check_int8(ctx, tensor)
    ctx.check(tensor.size, f"{ctx.name(tensor)}, {tensor}, is empty")
    return tensor.raw if nhwc else _as_channels_last(tensor)


def _as_channels_last(tensor: Tensor) -> Operand:
    return tensor.raw.reshape(tuple([tensor.shape[dim] for dim in CHANNELS_LAST]))


def result_image(
    ctx: KernelRuntimeContext, out: Tensor, natural: Shape, nhwc: bool, any_order: bool = False
) -> Operand:
    """`image_of` an output. These kernels never resize one, and take its height and width as they find them."""
    batch, height, width, channels = natural
    if not out.declared:
        ctx.check(min(height, width) > 0, "the kernel and the padding leave no result")
        out.dim_order = () if nhwc else CHANNELS_LAST
        out.declare(INT8, natural if nhwc else (batch, channels, height, width))
    if any_order and not nhwc and out.rank == 4 and out.size and not counts_as_channels_last(out):
        check_int8(ctx, out)
        ctx.note_oddity(
            "dim-order-ignored", f"out has the dim order {list(out.dim_order)}, but is written channels-last"
        )
        result = _as_channels_last(out)
    else:
        result = image_of(ctx, out, nhwc)
    if (result.shape[0], result.shape[3]) != (batch, channels):
        ctx.fail(f"out must have a batch of {batch} and {channels} channel(s), found {out}")
    return result


class ScratchBytes(NamedTuple):
    """What a call needs on each kind of core."""

    plain: int
    dsp: int
    helium: int


_CORES = ("a core without extensions (M0+, M3)", "one with the DSP extension (M4, M7, M33)", "Helium (M55, M85)")


def check_scratch(ctx: KernelRuntimeContext, scratch: Tensor | None, needed: ScratchBytes) -> None:
    """The compiler sizes it for one kind of core. Up to 1.3 there is none, since the kernel asked the runtime."""
    if scratch is None or scratch.nbytes >= max(needed):
        return
    has = f"{ctx.name(scratch)} has {scratch.nbytes} bytes"
    if scratch.nbytes < min(needed):
        ctx.meet_defect("scratch-too-small", f"{has}, and every core needs {min(needed)} or more", ErrorCode.Internal)
        return
    short = [f"{size} on {core}" for size, core in zip(needed, _CORES, strict=True) if size > scratch.nbytes]
    ctx.note_oddity(
        "exported-for-one-core", f"{has}, but needs {' and '.join(short)}; export for the core that you use"
    )


def unresized(ctx: KernelRuntimeContext, out: Tensor, shape: Shape) -> Operand:
    """The memory of an int8 output in `shape`, for a kernel that writes that many elements whatever its own shape."""
    if not out.declared:
        out.declare(INT8, shape)
    check_int8(ctx, out)
    ctx.check(out.size == prod(shape), f"out must have {prod(shape)} element(s), found {out}; it is never resized")
    return out.raw.reshape(shape)
