"""Normalisation of rows by their sum and sum of squares. Upstream keeps both in float32, whatever the rows' type."""

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport uint8_t

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.maths.contraction cimport contracted
from dspsim.kernels.precision cimport real
from dspsim.kernels.reduce.row_sums cimport SUMMED_ROWS as ROWS, add_rows

ctypedef fused statistic:
    float
    double


cdef void fused_moments(float* sums, float* squares, const float* x, Py_ssize_t rows, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(length):
        for i in range(rows):
            sums[i] += x[i * length + k]
            squares[i] = contracted(True, x[i * length + k], x[i * length + k], squares[i])


cdef void double_moments(float* total, float* squares, const double* x, Py_ssize_t length, bint wide) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(length):
        total[0] = <float>(total[0] + x[k])
        squares[0] = <float>(squares[0] + (x[k] if wide else <float>x[k]) * x[k])


cdef class MomentsStep(Step):
    """Gives each row's two sums. A subclass makes something else of them."""

    cdef uint8_t[::1] first, second
    cdef const uint8_t[::1] source
    cdef Py_ssize_t rows, length
    cdef bint doubles, wide_squares, fused

    def __init__(self, first, second, source, bint doubles, bint fused, Py_ssize_t rows, Py_ssize_t length):
        self.first, self.second, self.source = first, second, source
        self.doubles, self.fused, self.rows, self.length = doubles, fused, rows, length
        self.parts = (rows + ROWS - 1) // ROWS
        self.cycles = rows * (30.0 + 2.0 * length)

    cdef void finish(self, Py_ssize_t row, float total, float squares) noexcept nogil:
        (<float*>&self.first[0])[row] = total
        (<float*>&self.second[0])[row] = squares

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef float sums[ROWS]
        cdef float squares[ROWS]
        cdef Py_ssize_t part, row, at, rows, i
        cdef const double* x
        for part in range(first, last):
            row, at = part * ROWS, part * ROWS * self.length
            rows = min(self.rows - row, <Py_ssize_t>ROWS)
            for i in range(ROWS):
                sums[i] = squares[i] = 0
            if self.doubles:
                for i in range(rows):
                    x = <const double*>&self.source[0] + at + i * self.length
                    double_moments(sums + i, squares + i, x, self.length, self.wide_squares)
            elif self.fused:
                fused_moments(sums, squares, <const float*>&self.source[0] + at, rows, self.length)
            else:
                add_rows(<const float*>&self.source[0] + at, self.length, rows, self.length, sums, squares)
            for i in range(rows):
                self.finish(row + i, sums[i], squares[i])
        return 0


cdef class NormStep(MomentsStep):
    """`first` and `second` get the means and the reciprocal deviations."""

    cdef uint8_t[::1] out
    cdef const uint8_t[::1] weight, bias
    cdef double eps
    cdef bint wide, affine
    cdef Py_ssize_t groups, channels  # no groups: layer norm

    def __init__(self, outputs, inputs, doubles, fused, shape, double eps, widths, Py_ssize_t groups):
        rows, self.channels, pixels = shape
        MomentsStep.__init__(self, outputs[1], outputs[2], inputs[0], doubles, fused, rows, self.channels * pixels)
        self.out, self.eps, self.groups = outputs[0], eps, groups
        self.wide, self.wide_squares = widths
        self.affine = len(inputs) > 1
        self.weight, self.bias = inputs[1:] if self.affine else inputs * 2

    cdef void finish(self, Py_ssize_t row, float total, float squares) noexcept nogil:
        if self.doubles and self.wide:
            normalize(self, <double*>&self.out[0], row, <double>total, <double>squares)
        elif self.doubles:
            normalize(self, <double*>&self.out[0], row, total, squares)
        elif self.wide:
            normalize(self, <float*>&self.out[0], row, <double>total, <double>squares)
        else:
            normalize(self, <float*>&self.out[0], row, total, squares)


cdef void normalize(NormStep step, real* out, Py_ssize_t row, statistic total, statistic squares) noexcept nogil:
    cdef Py_ssize_t length = step.length, pixels = length // step.channels, channel, k
    cdef const real* x = <const real*>&step.source[0] + row * length
    cdef const real* weight = <const real*>&step.weight[0]
    cdef const real* bias = <const real*>&step.bias[0]
    cdef statistic mean = total / <statistic>length, deviation, reciprocal, scale, shift
    cdef bint fused = step.fused and statistic is float
    deviation = contracted(fused, -mean, mean, squares / <statistic>length) + <statistic>step.eps
    if statistic is float:
        deviation = sqrtf(deviation)
    else:
        deviation = sqrt(deviation)
    reciprocal = <statistic>1 / deviation
    (<real*>&step.first[0])[row] = <real>mean
    (<real*>&step.second[0])[row] = <real>(1.0 / <double>deviation)
    out += row * length
    if not step.groups and fused:
        for k in range(length):
            out[k] = contracted(True, <real>((x[k] - mean) / deviation), weight[k], bias[k])
    elif not step.groups:
        for k in range(length):
            out[k] = <real>((x[k] - mean) / deviation * weight[k] + bias[k])
    elif not step.affine:
        for k in range(length):
            out[k] = <real>((x[k] - mean) * reciprocal)
    else:
        for channel in range(step.channels):
            scale = reciprocal * <statistic>weight[row % step.groups * step.channels + channel]
            shift = contracted(fused, -scale, mean, <statistic>bias[row % step.groups * step.channels + channel])
            for k in range(channel * pixels, (channel + 1) * pixels):
                out[k] = contracted(True, <real>scale, x[k], <real>shift) if fused else <real>(scale * x[k] + shift)
