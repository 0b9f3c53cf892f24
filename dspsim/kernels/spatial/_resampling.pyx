"""Interpolation of channels-last images along their rows and columns."""

from libc.math cimport truncf
from libc.stdint cimport int64_t, uint8_t

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.maths.contraction cimport contracted
from dspsim.kernels.precision cimport real, rounded


cdef class ResampleStep(Step):
    """A part is a row of the output. An axis has two positions and some weights for each output."""

    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source
    cdef const int64_t[:, ::1] rows, columns
    cdef const float[:, ::1] row_weights, column_weights
    cdef Py_ssize_t height, width, channels
    cdef bint doubles, filters, truncates, fused
    cdef int rounding

    def __init__(self, out, source, bint doubles, shape, rows, columns, accumulation, bint fused):
        self.out, self.source, self.doubles, self.fused = out, source, doubles, fused
        images, self.height, self.width, self.channels = shape
        self.rows, self.row_weights = rows
        self.columns, self.column_weights = columns
        self.filters = accumulation is not None
        self.rounding, self.truncates = accumulation or (0, False)
        self.parts = images * self.rows.shape[0]
        self.cycles = float(self.parts) * self.row_weights.shape[1] * columns[1].size * (2 + self.channels / 4.0)

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(first, last):
            if self.doubles:
                resample_row(self, <double*>&self.out[0], <const double*>&self.source[0], part)
            else:
                resample_row(self, <float*>&self.out[0], <const float*>&self.source[0], part)
        return 0


cdef inline void resample_row(ResampleStep step, real* out, const real* source, Py_ssize_t part) noexcept nogil:
    out += part * step.columns.shape[0] * step.channels
    source += part // step.rows.shape[0] * step.height * step.width * step.channels
    if step.filters:
        filter_row(step, out, source, part % step.rows.shape[0])
    else:
        blend_row(step, out, source, part % step.rows.shape[0])


cdef void blend_row(ResampleStep step, real* out, const real* image, Py_ssize_t row) noexcept nogil:
    """The two positions are the neighbours to blend."""
    cdef Py_ssize_t channels = step.channels, column, left, right, c
    cdef const real* top = image + step.rows[row, 0] * step.width * channels
    cdef const real* bottom = image + step.rows[row, 1] * step.width * channels
    cdef float upper = step.row_weights[row, 0], lower = step.row_weights[row, 1], near, far
    for column in range(step.columns.shape[0]):
        left, right = step.columns[column, 0] * channels, step.columns[column, 1] * channels
        near, far = step.column_weights[column, 0], step.column_weights[column, 1]
        if step.fused:
            for c in range(channels):
                out[column * channels + c] = fused_blend[real](
                    top + c, bottom + c, left, right, near, far, upper, lower
                )
        elif channels == 1:
            out[column] = blend(top, bottom, left, right, near, far, upper, lower)
        else:
            for c in range(channels):
                out[column * channels + c] = blend(top + c, bottom + c, left, right, near, far, upper, lower)


cdef inline real blend(
    const real* top, const real* bottom, Py_ssize_t left, Py_ssize_t right,
    float near, float far, float upper, float lower
) noexcept nogil:
    return (top[left] * near + top[right] * far) * upper + (bottom[left] * near + bottom[right] * far) * lower


cdef inline real fused_blend(
    const real* top, const real* bottom, Py_ssize_t left, Py_ssize_t right, real near, real far, real upper, real lower
) noexcept nogil:
    """Of the two products in a sum, the first is fused."""
    cdef real above = contracted(True, top[left], near, top[right] * far)
    cdef real below = contracted(True, bottom[left], near, bottom[right] * far)
    return contracted(True, above, upper, below * lower)


cdef void filter_row(ResampleStep step, real* out, const real* image, Py_ssize_t row) noexcept nogil:
    """The two positions are a window's start and length."""
    cdef Py_ssize_t channels = step.channels, column, y, x, c
    cdef const real* pixel
    cdef real weighted, weight, term
    for column in range(step.columns.shape[0]):
        for c in range(channels):
            out[c] = 0
        for y in range(step.rows[row, 1]):
            for x in range(step.columns[column, 1]):
                pixel = image + ((step.rows[row, 0] + y) * step.width + step.columns[column, 0] + x) * channels
                for c in range(channels):
                    weighted, weight = pixel[c] * step.row_weights[row, y], step.column_weights[column, x]
                    term = weighted * weight
                    if step.rounding:
                        out[c] = <real>rounded(out[c] + <real>rounded(term, step.rounding), step.rounding)
                    elif step.truncates:
                        out[c] = truncf(<float>(out[c] + term))
                    else:
                        out[c] = contracted(step.fused, weighted, weight, out[c])
        out += channels
