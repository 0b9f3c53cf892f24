"""Which of CMSIS-NN's routines a convolution takes on each kind of core: the scratch that it needs, and its defects."""

from typing import NamedTuple

from dspsim.errors import ErrorCode
from dspsim.kernels.gemm.bands import Pair, Window
from dspsim.ops.cortex_m._common import ScratchBytes, check_scratch
from dspsim.program.records import Shape
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor

_HELIUM_CHANNEL_BLOCK = 124
_FEW_CHANNELS = 16  # up to here, a transposed convolution adds into a ring of rows


class ConvolutionShapes(NamedTuple):
    """All are channels-last."""

    image: Shape
    weights: Shape  # [output channels, rows, columns, channels of a group]
    result: Shape
    window: Window

    @property
    def taps(self) -> Pair:
        return self.weights[1], self.weights[2]


def check_convolution(ctx: KernelRuntimeContext, shapes: ConvolutionShapes, scratch: Tensor | None) -> None:
    needed = _convolution_scratch(shapes)
    if _is_one_row(shapes) and (fault := _HeliumRow.of(shapes).fault):
        cause = f"on Helium, this convolution of one row {fault}; pad the input first, to end with the last window"
        if scratch is not None and needed.helium == scratch.nbytes != needed.plain:  # it was exported for Helium
            ctx.meet_defect("one-row-convolution", cause, ErrorCode.Internal)
        else:
            ctx.note_oddity("wrong-on-helium", cause)
    check_scratch(ctx, scratch, needed)


def check_depthwise(ctx: KernelRuntimeContext, shapes: ConvolutionShapes, scratch: Tensor | None) -> None:
    channels, filters, area = shapes.image[3], shapes.result[3], shapes.taps[0] * shapes.taps[1]
    dsp = helium = 0
    if channels == filters and shapes.window.dilation == (1, 1):
        is_3x3 = shapes.taps == (3, 3) and max(shapes.window.padding) <= 1
        dsp, helium = 0 if is_3x3 else 2 * channels * area, 4 * _HELIUM_CHANNEL_BLOCK * area
    elif channels == 1 < filters:  # Helium transposes the weights, and runs a plain convolution
        helium = _convolution_scratch(shapes).helium + filters * area
    check_scratch(ctx, scratch, ScratchBytes(0, dsp, helium))


def check_transposed(
    ctx: KernelRuntimeContext, shapes: ConvolutionShapes, scratch: Tensor | None, output_scratch: Tensor | None
) -> bool:
    """Whether CMSIS-NN computes it, which it then does without dilation."""
    (_, height, width, channels), (_, out_height, out_width, filters) = shapes.image, shapes.result
    (rows, columns), (down, across), (top, left) = shapes.taps, shapes.window.stride, shapes.window.padding
    if channels > _FEW_CHANNELS and max(down, across) <= 2:
        sound = top < rows and left < columns
        cause = "CMSIS-NN ignores the input if the padding is as large as the kernel"
        check_scratch(ctx, scratch, _column_scratch(shapes))
        check_scratch(ctx, output_scratch, ScratchBytes(*[filters * rows * columns * channels] * 3))
    else:
        ring_width, emitted = (width - 1) * across + max(columns, across), height * down - top
        sound = top % down == 0 and 0 <= emitted <= out_height <= emitted + max(rows - down, 0)
        sound = sound and left + out_width <= ring_width
        cause = (
            f"with up to {_FEW_CHANNELS} input channels or a stride above 2, CMSIS-NN misplaces or omits rows unless"
            " the top padding is a multiple of the stride and at most the kernel less the stride, and neither dilation"
            " nor output padding enlarges the result"
        )
        check_scratch(ctx, scratch, ScratchBytes(*[4 * ring_width * max(rows, down) * filters] * 3))
    if not sound:
        ctx.meet_defect("transposed-convolution", f"{cause}; use no padding, and slice the result")
    return sound


def _rounded_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _column_scratch(shapes: ConvolutionShapes) -> ScratchBytes:
    """For two windows of int16, or four of int8."""
    depth = shapes.taps[0] * shapes.taps[1] * shapes.weights[3]
    return ScratchBytes(4 * _rounded_up(depth, 4), 4 * _rounded_up(depth, 4), 4 * _rounded_up(depth, 16))


def _is_pointwise(shapes: ConvolutionShapes) -> bool:
    plain = shapes.window.padding == (0, 0) and shapes.window.dilation == (1, 1)
    return plain and shapes.weights[1:] == (1, 1, shapes.image[3])


def _is_one_row(shapes: ConvolutionShapes) -> bool:
    (_, height, _, channels), window = shapes.image, shapes.window
    fits = height == shapes.taps[0] == window.dilation[1] == 1 and window.stride[1] * channels % 4 == 0
    return fits and channels == shapes.weights[3] and not _is_pointwise(shapes)


def _convolution_scratch(shapes: ConvolutionShapes) -> ScratchBytes:
    if _is_pointwise(shapes):
        return ScratchBytes(0, 0, 0)
    needed = _column_scratch(shapes)
    if _is_one_row(shapes) and (row := _HeliumRow.of(shapes)).has_middle:
        return needed._replace(helium=shapes.image[3] * max(row.taps + row.padding, row.taps - 1 + row.filled))
    return needed


class _HeliumRow(NamedTuple):
    """Helium computes a single row in three parts, and copies the two that need padding into its scratch."""

    width: int
    taps: int
    stride: int
    padding: int
    outputs: int

    @classmethod
    def of(cls, shapes: ConvolutionShapes) -> "_HeliumRow":
        window = shapes.window
        return cls(shapes.image[2], shapes.taps[1], window.stride[1], window.padding[1], shapes.result[2])

    @property
    def total_padding(self) -> int:
        return (self.outputs - 1) * self.stride + self.taps - self.width

    @property
    def odd(self) -> int:
        """The remainder by 2, with C's sign."""
        return self.total_padding % (2 if self.total_padding > 0 else -2)

    @property
    def last_outputs(self) -> int:
        return max(1, -(-(self.padding + self.odd) // self.stride)) if self.padding + self.odd else 0

    @property
    def has_middle(self) -> bool:
        return -(-self.padding // self.stride) + self.last_outputs <= self.outputs

    @property
    def filled(self) -> int:
        """The pixels of padding that follow the last part."""
        return self.last_outputs if self.odd else self.padding

    @property
    def fault(self) -> str:
        if 2 * self.padding + self.odd != self.total_padding:
            return "fails with Internal"
        if not (self.has_middle and self.last_outputs):
            return ""
        remaining = self.width + self.padding - (self.outputs - self.last_outputs) * self.stride
        sound = remaining == self.taps - 1 and (self.last_outputs - 1) * self.stride < self.filled
        return "" if sound else "gives wrong values at its end"
