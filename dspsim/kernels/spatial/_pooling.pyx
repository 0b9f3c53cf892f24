"""Sums and maxima over windows of channels-last images, in row-major order and across the channels."""

from libc.math cimport nearbyintf
from libc.stdint cimport int32_t, int64_t, uint8_t

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.conversions cimport int32_of_float
from dspsim.kernels.precision cimport FLOAT32, FLOAT64, float4, float4_of, number, rounded

cdef enum:
    VECTORS = 4  # of four channels each

ctypedef struct Window:
    Py_ssize_t row, column  # of the output
    Py_ssize_t out  # its first element
    Py_ssize_t image, pixel  # the input's first pixel, and from there the window's
    Py_ssize_t height, width


cdef class WindowStep(Step):
    """A part is one pixel of the output."""

    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source
    cdef const int64_t[:, ::1] rows, columns
    cdef Py_ssize_t height, width, channels, row_step, column_step
    cdef int kind, rounding

    def __init__(self, out, source, codes, shape, rows, columns):
        self.out, self.source = out, source
        self.kind, self.rounding = codes
        images, self.height, self.width, self.channels = shape
        self.rows, self.row_step = rows.table, rows.step * self.width
        self.columns, self.column_step = columns.table, columns.step
        self.parts = images * len(rows.table) * len(columns.table)
        area = float(rows.table[:, 1].max()) * float(columns.table[:, 1].max())
        self.cycles = self.parts * (area + 2) * (4 + self.channels / 4.0)

    cdef void pool(self, const Window* window) noexcept nogil:
        pass

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Window window
        cdef Py_ssize_t part, rows = self.rows.shape[0], columns = self.columns.shape[0]
        window.column, window.row = first % columns, first // columns % rows
        window.image = first // columns // rows * self.height * self.width
        for part in range(first, last):
            window.out = part * self.channels
            window.pixel = self.rows[window.row, 0] * self.width + self.columns[window.column, 0]
            window.height, window.width = self.rows[window.row, 1], self.columns[window.column, 1]
            self.pool(&window)
            window.column += 1
            if window.column == columns:
                window.column, window.row = 0, window.row + 1
                if window.row == rows:
                    window.row, window.image = 0, window.image + self.height * self.width
        return 0


cdef class AverageStep(WindowStep):
    cdef const int64_t[::1] heights, widths
    cdef double initial
    cdef int64_t divisor, area, pad_value
    cdef bint by_reciprocal

    def __init__(self, out, source, codes, shape, rows, columns, average):
        WindowStep.__init__(self, out, source, codes, shape, rows, columns)
        self.heights, self.widths, self.initial, self.divisor, self.by_reciprocal, self.pad_value, self.area = average

    cdef void pool(self, const Window* window) noexcept nogil:
        if self.kind == FLOAT32:
            average(self, <float*>&self.out[0] + window.out, <const float*>&self.source[0], window)
        elif self.kind == FLOAT64:
            average(self, <double*>&self.out[0] + window.out, <const double*>&self.source[0], window)
        else:
            average(self, <int64_t*>&self.out[0] + window.out, <const int64_t*>&self.source[0], window)


cdef inline void sum_blocks(
    WindowStep step, float* out, const float* corner, const Window* window, float initial, int vectors
) noexcept nogil:
    """A block of channels at a time, in a constant number of vectors. The last block may overlap the one before."""
    cdef float4 sums[VECTORS]
    cdef const float4* pixel
    cdef Py_ssize_t block, first, y, x, i, channels = step.channels, size = 4 * vectors
    for block in range((channels + size - 1) // size):
        first = min(block * size, channels - size)
        for i in range(vectors):
            sums[i] = float4_of(initial, initial, initial, initial)
        for y in range(window.height):
            for x in range(window.width):
                pixel = <const float4*>(corner + (y * step.row_step + x * step.column_step) * channels + first)
                for i in range(vectors):
                    sums[i] += pixel[i]
        for i in range(vectors):
            (<float4*>(out + first))[i] = sums[i]


cdef inline void average(AverageStep step, number* out, const number* source, const Window* window) noexcept nogil:
    cdef Py_ssize_t y, x, c, channels = step.channels
    cdef int64_t count = step.heights[window.row] * step.widths[window.column]
    cdef int64_t whole = step.divisor if step.divisor else count
    cdef int32_t padding = <int32_t>(step.pad_value * (step.area - count))
    cdef number initial = <number>padding if padding else <number>step.initial, divisor = <number>whole, total
    cdef float reciprocal
    cdef int rounding = step.rounding
    source += (window.image + window.pixel) * channels
    if number is float and not rounding and channels >= 4 * VECTORS:
        sum_blocks(step, <float*>out, <const float*>source, window, <float>initial, VECTORS)
    elif number is float and not rounding and channels >= 4:
        sum_blocks(step, <float*>out, <const float*>source, window, <float>initial, 1)
    else:
        for c in range(channels):
            total = initial
            for y in range(window.height):
                for x in range(window.width):
                    total += source[(y * step.row_step + x * step.column_step) * channels + c]
                    if rounding:
                        total = <number>rounded(total, rounding)
            out[c] = total
    if step.by_reciprocal:
        reciprocal = <float>1 / <float>whole
        for c in range(channels):
            if number is int64_t:
                out[c] = min(max(int32_of_float(nearbyintf(<float><int32_t>out[c] * reciprocal)), 0), 255)
            else:
                out[c] *= reciprocal
    elif number is int64_t:
        for c in range(channels):
            out[c] = -out[c] if whole == -1 else out[c] // whole
    else:
        if rounding:
            divisor = <number>rounded(<float>whole, rounding)
        for c in range(channels):
            out[c] /= divisor


cdef class MaximumStep(WindowStep):
    cdef bint gives_positions

    def __init__(self, out, source, codes, shape, rows, columns, bint gives_positions):
        WindowStep.__init__(self, out, source, codes, shape, rows, columns)
        self.gives_positions = gives_positions

    cdef void pool(self, const Window* window) noexcept nogil:
        if self.kind == FLOAT32:
            maximum(self, <const float*>&self.source[0], window)
        elif self.kind == FLOAT64:
            maximum(self, <const double*>&self.source[0], window)
        else:
            maximum(self, <const int64_t*>&self.source[0], window)


cdef inline void maximum(MaximumStep step, const number* source, const Window* window) noexcept nogil:
    cdef Py_ssize_t y, x, c, at, channels = step.channels
    cdef bint empty = window.height == 0 or window.width == 0
    cdef const number* image = source + window.image * channels
    cdef const number* pixel = image + window.pixel * channels
    cdef number* out = <number*>&step.out[0] + window.out
    cdef int64_t* positions = <int64_t*>&step.out[0] + window.out
    if step.gives_positions:
        for c in range(channels):
            positions[c] = 0 if empty else window.pixel
    else:
        for c in range(channels):
            out[c] = 0 if empty else pixel[c]
    for y in range(window.height):
        for x in range(y == 0, window.width):
            at = window.pixel + y * step.row_step + x * step.column_step
            pixel = image + at * channels
            if step.gives_positions:
                for c in range(channels):
                    positions[c] = at if pixel[c] > image[positions[c] * channels + c] else positions[c]
            else:
                for c in range(channels):
                    out[c] = pixel[c] if pixel[c] > out[c] else out[c]
