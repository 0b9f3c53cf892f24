"""The geometry of sliding windows, and the calls that pooling and convolution have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.kernels.spatial.float_convolution import LANES, MIN_DEPTHWISE_CHANNELS, OrderedConvolution
from dspsim.kernels.spatial.taps import Taps, taps_of
from dspsim.ops.common.moves import compute, constant, converted, flipped, padded, positions, reshaped, store
from dspsim.program.dtypes import FLOAT32, Array
from dspsim.runtime.context import KernelRuntimeContext


class Axis(NamedTuple):
    """One spatial dimension of a convolution or a pool. A tap is one position of its kernel."""

    size: int  # of the input
    kernel: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    transposed: bool = False  # then the taps count from the kernel's far end, so that they meet the inputs in order
    backwards: bool = False  # a sum takes the taps from the last to the first

    @property
    def reach(self) -> int:
        """The distance from the first tap to the last."""
        return self.dilation * (self.kernel - 1)

    @property
    def spread(self) -> int:
        """The distance between inputs. A transposed convolution is a plain one over inputs with gaps between."""
        return self.stride if self.transposed else 1

    def length(self, ceil_mode: bool = False) -> int:
        """The output's size. Upstream's division truncates, so a window that is slightly too large gives 1."""
        if self.transposed:
            return (self.size - 1) * self.stride - 2 * self.padding + self.reach + 1
        room = self.size + 2 * self.padding - self.reach - 1
        if ceil_mode:
            room += self.stride - 1
        length = (room // self.stride if room >= 0 else -(-room // self.stride)) + 1
        last_starts_in_padding = (length - 1) * self.stride >= self.size + self.padding
        return length - 1 if ceil_mode and last_starts_in_padding else length

    def origins(self, length: int) -> Array:
        """Where each output's first tap lies, among inputs that are `spread` apart."""
        step, first = (1, self.padding - self.reach) if self.transposed else (self.stride, -self.padding)
        origins: Array = positions(length) * step + first
        return origins

    def taps(self, length: int) -> Taps:
        taps = taps_of(self.origins(length), self.size, self.kernel, self.dilation, self.spread)
        return taps.reversed() if self.backwards else taps


def axes_of(sizes: Sequence[int], *steps: Sequence[int], transposed: bool = False) -> list[Axis]:
    """`steps` are the kernel's sizes, the strides, the paddings and the dilations."""
    return [Axis(size, k, s, p, d, transposed) for size, k, s, p, d in zip(sizes, *steps, strict=True)]


def per_axis(ctx: KernelRuntimeContext, name: str, values: list[int], count: int, least: int) -> list[int]:
    """Checks a list of `count` values of at least `least`. As in portable kernels, one entry stands for all."""
    ctx.check(
        len(values) in (1, count), f"{name} must have one entry, or one for each of {count} axes, found {len(values)}"
    )
    return leading(ctx, name, values * (count // len(values)), count, least, 32)


def leading(ctx: KernelRuntimeContext, name: str, values: list[int], count: int, least: int, bits: int) -> list[int]:
    """Checks and gives the first `count` entries, which must fit in `bits` bits. Cadence's kernels ignore the rest."""
    most = 2 ** (bits - 1) - 1
    if len(values) < count or not all(least <= value <= most for value in values[:count]):
        ctx.fail(f"{name} must have {count} entries from {least} to {most}, found {values[:8]}")
    return values[:count]


def output_lengths(ctx: KernelRuntimeContext, lengths: list[int]) -> list[int]:
    ctx.check(min(lengths) > 0, f"the windows do not fit the input: the output's sizes would be {lengths}")
    return lengths


def channels_last(operand: Operand) -> Operand:
    return operand.permute((0, *range(2, len(operand.shape)), 1))


def by_group(weight: Operand, groups: int) -> Operand:
    """Splits the first dimension into [groups, entries of a group]."""
    share, stride = weight.shape[0] // groups, weight.strides[0]
    return weight.strided((groups, share, *weight.shape[1:]), (share * stride, *weight.strides))


def convolve(
    ctx: KernelRuntimeContext,
    axes: Sequence[Axis],
    source: Operand,
    weight: Operand,
    bias: Operand,
    out: Operand,
    taps_outermost: bool = False,
    bias_last: bool = False,
) -> None:
    """Emits a convolution that adds its products in a fixed order, since the order decides a float's bits.

    Each sum runs over channels and, within each, over taps; `taps_outermost` swaps the two. It begins with the bias,
    unless `bias_last`. The tensors are channels-last, and the weight is [groups, filters of a group, channels of a
    group, *kernel].
    """
    if not out.size or not source.shape[-1]:
        store(ctx, bias.broadcast_to(out.shape), out)
        return
    (groups, filters, depth), last = weight.shape[:3], axes[-1]
    few_filters = groups == 1 and filters < LANES
    if few_filters and last.spread > 1 and last.dilation == 1 and weight.size and last.kernel % last.stride == 0:
        return _convolve_by_phases(ctx, axes, source, weight, bias, out, taps_outermost, bias_last)
    taps = [axis.taps(length) for axis, length in zip(axes, out.shape[1:-1], strict=True)]
    while len(taps) < 3:
        source, weight, out = source.unsqueeze(1), weight.unsqueeze(3), out.unsqueeze(1)
        taps.insert(0, Axis(1, 1).taps(1))
    source, weight, bias = [converted(ctx, operand, working_dtype(out.dtype)) for operand in (source, weight, bias)]
    depthwise = filters == depth == 1 and groups >= MIN_DEPTHWISE_CHANNELS and out.dtype == FLOAT32
    if depthwise:
        weight = weight.permute((1, 2, 3, 4, 5, 0)).unsqueeze(0)
    else:
        if filters % LANES:
            weight = padded(ctx, weight, 1, (0, -filters % LANES), constant(0, weight.dtype))
        blocks = (groups, weight.shape[1] // LANES, LANES, *weight.shape[2:])
        strides = (weight.strides[0], weight.strides[1] * LANES, *weight.strides[1:])
        weight = weight.strided(blocks, strides).permute((0, 1, 3, 4, 5, 6, 2))
    kernel = OrderedConvolution(taps, out.dtype, taps_outermost, bias_last, depthwise, ctx.fuses(out.dtype))
    compute(ctx, kernel, [source, weight, bias], out)


def _convolve_by_phases(
    ctx: KernelRuntimeContext,
    axes: Sequence[Axis],
    source: Operand,
    weight: Operand,
    bias: Operand,
    out: Operand,
    taps_outermost: bool,
    bias_last: bool,
) -> None:
    """A faster transposed convolution for few filters, as in one that makes a waveform. The bits are the same.

    The kernel computes `LANES` filters at once, so few filters leave most lanes idle. But `stride` neighbouring
    outputs read the same inputs, so they can be computed as further filters of one output.
    """
    last, filters, rank = axes[-1], weight.shape[1], len(weight.shape)
    phases, (skipped, first) = last.stride, divmod(last.padding, last.stride)
    axis = Axis(last.size, last.kernel // phases, padding=skipped, transposed=True, backwards=last.backwards)
    weight = reshaped(ctx, weight, (*weight.shape[:-1], axis.kernel, phases))
    weight = flipped(ctx, weight, [rank]).permute((0, rank, *range(1, rank)))
    weight = reshaped(ctx, weight, (1, phases * filters, *weight.shape[3:]))
    bias = reshaped(ctx, bias.broadcast_to((phases, filters)), (phases * filters,))
    steps = -(-(first + out.shape[-2]) // phases)
    result = Operand.temporary(out.dtype, (*out.shape[:-2], steps, phases * filters))
    convolve(ctx, [*axes[:-1], axis], source, weight, bias, result, taps_outermost, bias_last)
    result = result.reshape((*out.shape[:-2], steps * phases, filters))
    store(ctx, result.narrow(len(out.shape) - 2, first, out.shape[-2]), out)
