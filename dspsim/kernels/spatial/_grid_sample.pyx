"""Samples images at the coordinates that a grid holds."""

from libc.math cimport fabs, floor, fmod, nearbyint
from libc.stdint cimport int64_t, uint8_t

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.conversions cimport int32_of_double, int64_of_double
from dspsim.kernels.maths.contraction cimport contracted
from dspsim.kernels.precision cimport real

cdef enum:  # PyTorch's codes
    BILINEAR = 0
    NEAREST = 1
    BICUBIC = 2
    ZEROS = 0
    BORDER = 1
    REFLECTION = 2


cdef class GridSampleStep(Step):
    """A part is one point of the grid, in all channels."""

    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source, grid
    cdef Py_ssize_t channels, height, width, points
    cdef int interpolation, padding
    cdef bint doubles, aligned, fused

    def __init__(self, out, source, grid, bint doubles, shape, Py_ssize_t points, modes):
        self.out, self.source, self.grid, self.doubles, self.points = out, source, grid, doubles, points
        images, self.channels, self.height, self.width = shape
        self.interpolation, self.padding, self.aligned, self.fused = modes
        self.parts = images * points
        self.cycles = self.parts * (60.0 + 8.0 * self.channels) * (4 if self.interpolation == BICUBIC else 1)

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(first, last):
            if self.doubles:
                sample(self, <double*>&self.out[0], part)
            else:
                sample(self, <float*>&self.out[0], part)
        return 0


cdef inline real in_pixels(GridSampleStep step, real x, int64_t size) noexcept nogil:
    if step.aligned:
        return (x + <real>1) / <real>2 * <real>(size - 1)
    return contracted[real](step.fused, x + <real>1, <real>size, -1) / <real>2


cdef inline real reflected(GridSampleStep step, real x, int64_t size) noexcept nogil:
    cdef real low = 0 if step.aligned else -0.5, span = <real>(size - step.aligned), rest
    if span == 0:
        return 0
    x = <real>fabs(x - low)
    rest = <real>fmod(x, span)
    return span - rest + low if int32_of_double(floor(x / span)) % 2 else rest + low


cdef inline real padded(GridSampleStep step, real x, int64_t size) noexcept nogil:
    if step.padding == ZEROS:
        return x
    if step.padding == REFLECTION:
        x = reflected(step, x, size)
    x = 0 if x < 0 else x
    return x if x < <real>(size - 1) else <real>(size - 1)


cdef inline int64_t offset_of(GridSampleStep step, int64_t y, int64_t x) noexcept nogil:
    """Within a plane, or -1 for a pixel that counts as zero."""
    if step.padding == ZEROS and not (0 <= y < step.height and 0 <= x < step.width):
        return -1
    return min(max(y, 0), step.height - 1) * step.width + min(max(x, 0), step.width - 1)


cdef inline void cubic_weights(bint fused, real* weights, real t) noexcept nogil:
    cdef real a = -0.75, x, inner
    cdef int i
    for i in range(4):
        x = t if i < 2 else <real>1 - t
        if i == 0 or i == 3:
            x += <real>1
            inner = contracted[real](fused, contracted[real](fused, a, x, -5 * a), x, 8 * a)
            weights[i] = contracted[real](fused, inner, x, -4 * a)
        else:
            inner = contracted[real](fused, a + 2, x, -(a + 3)) * x
            weights[i] = contracted[real](fused, inner, x, 1)


cdef inline real weighted_sum(bint fused, const real* values, const real* weights) noexcept nogil:
    """Of four. Where two products are added, it is the first that is fused."""
    cdef real total = contracted(fused, values[0], weights[0], values[1] * weights[1])
    return contracted(fused, values[3], weights[3], contracted(fused, values[2], weights[2], total))


cdef void sample(GridSampleStep step, real* out, Py_ssize_t part) noexcept nogil:
    cdef Py_ssize_t area = step.height * step.width, image = part // step.points * step.channels, c
    cdef const real* plane = <const real*>&step.source[0] + image * area
    cdef real x = in_pixels(step, (<const real*>&step.grid[0])[2 * part], step.width)
    cdef real y = in_pixels(step, (<const real*>&step.grid[0])[2 * part + 1], step.height)
    cdef real weights[4]
    cdef real values[4]
    cdef int64_t offsets[4]
    cdef int64_t left, top
    cdef real total
    cdef int i
    out += image * step.points + part % step.points
    if step.interpolation == BICUBIC:
        sample_bicubic(step, out, plane, x, y)
        return
    x, y = padded(step, x, step.width), padded(step, y, step.height)
    if step.interpolation == NEAREST:
        top = offset_of(step, int64_of_double(nearbyint(y)), int64_of_double(nearbyint(x)))
        for c in range(step.channels):
            out[c * step.points] = 0 if top < 0 else plane[c * area + top]
        return
    left, top = int64_of_double(floor(x)), int64_of_double(floor(y))
    for i in range(4):
        offsets[i] = offset_of(step, top + i // 2, left + i % 2)
        weights[i] = x - <real>left if i % 2 else <real>(left + 1) - x
        weights[i] *= y - <real>top if i // 2 else <real>(top + 1) - y
    for c in range(step.channels):
        if step.padding == ZEROS:
            total = 0
            for i in range(4):
                if offsets[i] >= 0:
                    total = contracted(step.fused, plane[c * area + offsets[i]], weights[i], total)
        else:
            for i in range(4):
                values[i] = plane[c * area + offsets[i]]
            total = weighted_sum(step.fused, &values[0], &weights[0])
        out[c * step.points] = total


cdef void sample_bicubic(GridSampleStep step, real* out, const real* plane, real x, real y) noexcept nogil:
    cdef int64_t left = int64_of_double(floor(x)), top = int64_of_double(floor(y)), row, column
    cdef real across[4]
    cdef real down[4]
    cdef int64_t offsets[16]
    cdef real values[4]
    cdef real lines[4]
    cdef Py_ssize_t c
    cdef int i, j
    cubic_weights(step.fused, &across[0], x - <real>left)
    cubic_weights(step.fused, &down[0], y - <real>top)
    for i in range(16):
        row, column = top + i // 4 - 1, left + i % 4 - 1
        if step.padding == REFLECTION:
            row = <int64_t>padded(step, <real>row, step.height)
            column = <int64_t>padded(step, <real>column, step.width)
        offsets[i] = offset_of(step, row, column)
    for c in range(step.channels):
        for i in range(4):
            for j in range(4):
                values[j] = 0 if offsets[4 * i + j] < 0 else plane[offsets[4 * i + j]]
            lines[i] = weighted_sum(step.fused, &values[0], &across[0])
        out[c * step.points] = weighted_sum(step.fused, &lines[0], &down[0])
        plane += step.height * step.width
