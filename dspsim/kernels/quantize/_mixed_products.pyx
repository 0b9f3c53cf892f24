"""Products of float rows and int8 weights, whose scales lie inside the sums."""

from libc.stdint cimport int8_t, uint8_t

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.maths.contraction cimport contracted
from dspsim.kernels.precision cimport real, rounded


cdef inline real added(real total, real term, int rounding) noexcept nogil:
    if rounding:
        return <real>rounded(total + <real>rounded(term, rounding), rounding)
    return total + term


cdef inline float multiplied(float a, float b, int rounding) noexcept nogil:
    return <float>rounded(a * b, rounding) if rounding else a * b


cdef class MixedProductStep(Step):
    """A part is one output row."""

    cdef const float[::1] rows, scales
    cdef const int8_t[::1] weights
    cdef uint8_t[::1] out
    cdef Py_ssize_t depth, columns, group
    cdef int product_rounding, sum_rounding
    cdef bint doubles, fused

    def __init__(
        self, out, rows, weights, scales, Py_ssize_t group, int product_rounding, int sum_rounding, bint fused
    ):
        self.fused = fused
        self.out, self.rows, self.weights, self.scales = out.bytes(), rows.flat(), weights.flat(), scales.flat()
        self.parts, self.columns = out.shape
        self.depth, self.group, self.doubles = rows.shape[1], group, out.dtype.itemsize == 8
        self.product_rounding, self.sum_rounding = product_rounding, sum_rounding
        self.cycles = out.size * (self.depth + 1.0) * (20 if product_rounding or sum_rounding else 1)
        self.scratch_bytes = 8 * self.columns

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(first, last):
            if self.doubles:
                by_groups(self, <double*>&self.out[8 * part * self.columns], <double*>scratch, part)
            elif self.group:
                by_groups(self, <float*>&self.out[4 * part * self.columns], <float*>scratch, part)
            else:
                by_terms(self, <float*>&self.out[4 * part * self.columns], part)
        return 0


cdef void by_terms(MixedProductStep step, float* out, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t k, j, columns = step.columns
    cdef int narrow = step.product_rounding, rounding = step.sum_rounding
    cdef bint fused = step.fused
    cdef const int8_t* weights
    cdef float x, scale
    for j in range(columns):
        out[j] = 0
    for k in range(step.depth):
        x, scale, weights = step.rows[row * step.depth + k], step.scales[k], &step.weights[k * columns]
        for j in range(columns):
            if fused:
                out[j] = contracted[float](True, x * weights[j], scale, out[j])
            else:
                out[j] = added(out[j], multiplied(multiplied(x, weights[j], narrow), scale, narrow), rounding)


cdef void by_groups(MixedProductStep step, real* out, real* partial, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t group, k, j, columns = step.columns
    cdef int narrow = step.product_rounding, rounding = step.sum_rounding
    cdef bint fused = step.fused
    cdef const int8_t* weights
    cdef const float* scales
    cdef float x
    for j in range(columns):
        out[j] = 0
    for group in range((step.depth + step.group - 1) // step.group):
        for j in range(columns):
            partial[j] = 0
        for k in range(group * step.group, min((group + 1) * step.group, step.depth)):
            x, weights = step.rows[row * step.depth + k], &step.weights[k * columns]
            for j in range(columns):
                if fused:
                    partial[j] = contracted[real](True, x, weights[j], partial[j])
                else:
                    partial[j] = added(partial[j], <real>multiplied(x, weights[j], narrow), rounding)
        scales = &step.scales[group * columns]
        for j in range(columns):
            if fused:
                out[j] = contracted[real](True, partial[j], scales[j], out[j])
            else:
                out[j] = added(out[j], <real>(partial[j] * scales[j]), rounding)
