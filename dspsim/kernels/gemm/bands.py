"""The geometry of a convolution, and its cutting into bands of output lines. A matrix is an image one pixel wide."""

from typing import NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array
from dspsim.program.records import Shape

Pair = tuple[int, int]


class Window(NamedTuple):
    """Pairs are (height, width). `padding` is that at the top and left; the output's shape implies the rest."""

    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)

    def extent(self, axis: int, taps: int, outputs: int = 1) -> int:
        """How many padded input positions lie under this many outputs."""
        return (outputs - 1) * self.stride[axis] + (taps - 1) * self.dilation[axis] + 1


class WindowRuns(NamedTuple):
    """The staged elements under a window, as runs that lie side by side and so can share a unit."""

    length: int
    shape: Shape
    strides: Shape  # between the runs, in elements


class Convolution(NamedTuple):
    image: Operand  # [..., height, width, channels of one group]; a dimension before the height counts the groups
    weights: Operand  # [..., output channels of one group, rows, columns, channels], broadcast as the image
    bias: Operand  # [all output channels]
    out: Operand  # [..., height, width, all output channels], without the groups
    window: Window

    @classmethod
    def of(
        cls, image: Operand, weights: Operand, bias: Operand, out: Operand, window: Window, groups: int
    ) -> "Convolution":
        """An equal convolution that is cheaper to stage.

        Along an axis with one tap and no padding, the stride moves into the image's view, so skipped pixels are never
        copied. A 1 x 1 convolution becomes a matrix product, with a row for each pixel.
        """
        stride, dilation = list(window.stride), list(window.dilation)
        for axis in (0, 1):
            dim, taps, count = len(image.shape) - 3 + axis, weights.shape[axis - 3], out.shape[axis - 3]
            dilation[axis] = dilation[axis] if taps > 1 else 1
            stride[axis] = stride[axis] if count > 1 else 1
            if taps == 1 and not window.padding[axis]:
                image = image.narrow(dim, 0, min(count, -(-image.shape[dim] // stride[axis])), stride[axis])
                stride[axis] = 1
        window = Window((stride[0], stride[1]), window.padding, (dilation[0], dilation[1]))
        (*batch, height, width, channels), (*batch_strides, line, pixel, _) = image.shape, image.strides
        one_to_one = weights.shape[-3:-1] == (1, 1) and window == Window() and out.shape[-3:-1] == (height, width)
        if one_to_one and (line == width * pixel or height == 1):
            height, width, line = height * width, 1, pixel
            out = out.reshape((*batch, height, 1, out.shape[-1]))
        channels //= groups
        image = image.strided((*batch, groups, height, width, channels), (*batch_strides, channels, line, pixel, 1))
        *matrices, columns = weights.shape[:-3]
        columns //= groups
        strides = (*weights.strides[:-4], columns * weights.strides[-4], *weights.strides[-4:])
        return cls(
            image, weights.strided((*matrices, groups, columns, *weights.shape[-3:]), strides), bias, out, window
        )

    def extent(self, axis: int) -> int:
        return self.window.extent(axis, self.weights.shape[axis - 3], self.out.shape[axis - 3])

    def window_runs(self, channel_major: bool = False) -> WindowRuns:
        """In the order of channels, rows and columns if `channel_major`, else of rows, columns and channels."""
        (*taps, channels), dilation = self.weights.shape[-3:], self.window.dilation
        sizes, strides = [*taps, channels], [dilation[0] * self.extent(1) * channels, dilation[1] * channels, 1]
        if channel_major:
            sizes, strides = [sizes[2], *sizes[:2]], [strides[2], *strides[:2]]
        length = 1
        while sizes and (sizes[-1] == 1 or strides[-1] == length):
            length *= sizes.pop()
            strides.pop()
        return WindowRuns(length, tuple(sizes), tuple(strides))

    @property
    def padded(self) -> bool:
        return any(self.window.padding) or any(self.extent(a) > self.image.shape[a - 3] for a in (0, 1))


class Bands(NamedTuple):
    images: Array  # for each batch item and group: its first input byte, first output element and weight matrix
    height: int  # of the output
    width: int
    lines: int  # of output in a band
    line_step: int  # input lines from one output line to the next
    extent: int  # input lines under one output line

    @classmethod
    def of(cls, problem: Convolution, lines: int, multiple: int, threads: int, line_bytes: int) -> "Bands":
        """Bands of equal height near `lines`, which is kept a multiple of `multiple`, that the threads can share."""
        image, weights, _, out, window = problem
        (height, width, out_columns), batch = out.shape[-3:], image.shape[:-3]
        images = np.empty((int(np.prod(batch)), 3), np.int64)
        images[:, 0] = starts(batch, image.strides[:-3]) * image.dtype.itemsize
        item, group = np.divmod(np.arange(len(images)), batch[-1])
        images[:, 1] = item * (height * width * out_columns) + group * weights.shape[-4]
        images[:, 2] = np.arange(len(images)) % int(np.prod(weights.shape[:-4]))
        extent = window.extent(0, weights.shape[-3])
        # Neighbouring bands both stage the lines that they share. A band is kept at least as high as that overlap.
        count = max(1, round(height / max(lines, (extent - 1) // window.stride[0], 1)))
        if len(images) % threads and height * width >= 24 * threads:
            count = -(-count // threads) * threads
        lines = min(height, -(-height // (count * multiple)) * multiple)
        bands = cls(images, height, width, lines, window.stride[0], extent)
        if bands.staged_lines * line_bytes >= 2**31:
            cause = f"{bands.staged_lines:,} padded lines of {line_bytes:,} bytes lie under one band of the output"
            raise Error(ErrorCode.OutOfResources, f"{cause}, which is past the limit of 2 GiB")
        return bands

    @property
    def staged_lines(self) -> int:
        return (self.lines - 1) * self.line_step + self.extent


def starts(shape: Shape, strides: Shape) -> Array:
    """The offset of each element of a strided array, in row-major order."""
    offsets = np.zeros(1, np.int64)
    for size, stride in zip(shape, strides, strict=True):
        if size != 1:
            offsets = np.add.outer(offsets, np.arange(size, dtype=np.int64) * stride).ravel()
    return offsets
