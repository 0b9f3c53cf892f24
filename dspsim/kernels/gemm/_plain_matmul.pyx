"""Matrix products in the types that the GEMM has no format for."""

from libc.stdint cimport int64_t, uint8_t

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.precision cimport FLOAT32, FLOAT64, number, rounded


cdef void multiply_row(
    number* out, const number* row, const number* matrix, Py_ssize_t depth, Py_ssize_t columns, int rounding
) noexcept nogil:
    cdef Py_ssize_t k, j
    cdef number factor
    for k in range(depth):
        factor = row[k]
        if rounding:
            for j in range(columns):
                out[j] = <number>rounded(out[j] + <number>rounded(factor * matrix[j], rounding), rounding)
        else:
            for j in range(columns):
                out[j] += factor * matrix[j]
        matrix += columns


cdef class PlainMatmulStep(Step):
    """A part is one output row."""

    cdef const uint8_t[::1] rows, matrices, bias
    cdef uint8_t[::1] out
    cdef Py_ssize_t height, depth, columns
    cdef int kind, rounding

    def __init__(self, out, rows, matrices, bias, codes):
        self.out, self.rows, self.matrices, self.bias = out.bytes(), rows.bytes(), matrices.bytes(), bias.bytes()
        self.kind, self.rounding = codes
        self.height, self.depth, self.columns = rows.shape[1], rows.shape[2], out.shape[2]
        self.parts = out.shape[0] * self.height
        self.cycles = out.size * (self.depth + 1.0) * (20 if self.rounding else 1)

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, i, size = 4 if self.kind == FLOAT32 else 8, depth = self.depth, columns = self.columns
        cdef uint8_t* out
        cdef const uint8_t* row
        cdef const uint8_t* matrix
        for part in range(first, last):
            out, row = &self.out[part * columns * size], &self.rows[part * depth * size]
            matrix = &self.matrices[part // self.height * depth * columns * size]
            for i in range(columns * size):
                out[i] = self.bias[i]
            if self.kind == FLOAT32:
                multiply_row(<float*>out, <const float*>row, <const float*>matrix, depth, columns, self.rounding)
            elif self.kind == FLOAT64:
                multiply_row(<double*>out, <const double*>row, <const double*>matrix, depth, columns, 0)
            else:
                multiply_row(<int64_t*>out, <const int64_t*>row, <const int64_t*>matrix, depth, columns, 0)
        return 0
