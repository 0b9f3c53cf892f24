"""Quantized layer norm, with the mix of int32, float and double that upstream's kernel has, or all in float."""

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int32_t, uint8_t

from dspsim.kernels._isa cimport Epilogue, InstructionSet, Isa, Quantized, type_code
from dspsim.kernels._kernel cimport Step

cdef enum:
    ROWS = 8  # the statistics of several rows are computed together, which hides the latency of division


cdef class LayerNormStep(Step):
    cdef const Isa* kernels
    cdef const uint8_t[::1] source
    cdef const float[::1] weight, bias
    cdef uint8_t[::1] out
    cdef Epilogue epilogue
    cdef Quantized values
    cdef double scale, eps
    cdef bint in_float32
    cdef Py_ssize_t length, rows

    def __init__(
        self,
        InstructionSet isa,
        uint8_t[::1] out,
        source,
        const float[::1] weight,
        const float[::1] bias,
        double scale,
        int32_t zero,
        double eps,
        bint in_float32,
        Epilogue epilogue,
    ):
        self.kernels, self.path, self.epilogue = isa.kernels, isa.name, epilogue
        self.out, self.source, self.weight, self.bias = out, source.bytes(), weight, bias
        self.values = Quantized(NULL, type_code(source.dtype), zero, <float>scale)
        self.scale, self.eps, self.in_float32 = scale, eps, in_float32
        self.rows, self.length = source.shape
        self.parts = (self.rows + ROWS - 1) // ROWS
        self.cycles = self.rows * (40 + 8.0 * self.length / isa.lanes)
        self.scratch_bytes = 4 * min(<Py_ssize_t>ROWS, self.rows) * self.length

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(first, last):
            self.normalize(part * ROWS * self.length, min(<Py_ssize_t>ROWS, self.rows - part * ROWS), <float*>scratch)
        return 0

    cdef void normalize(self, Py_ssize_t start, Py_ssize_t rows, float* reals) noexcept nogil:
        cdef Quantized values = self.values
        cdef int32_t moments[ROWS][2]
        cdef float means[ROWS]
        cdef float factors[ROWS]
        cdef int32_t total, squares, zero = values.zero, count = <int32_t>self.length
        cdef float variance, scale = values.scale
        cdef Py_ssize_t row, length = self.length
        for row in range(rows):
            values.data = &self.source[start + row * length]
            self.kernels.moments(&values, length, moments[row])
        for row in range(rows):
            squares = moments[row][1] + count * zero * zero - 2 * moments[row][0] * zero
            total = moments[row][0] - count * zero
            if self.in_float32:
                means[row] = scale * <float>total / <float>length
                variance = <float>squares * (scale * scale) / <float>length - means[row] * means[row]
                factors[row] = <float>1 / sqrtf(variance + <float>self.eps)
                continue
            means[row] = <float>(self.scale * total / length)
            variance = <float>(squares * self.scale * self.scale / length - means[row] * means[row])
            factors[row] = <float>(1.0 / sqrt(variance + self.eps))
        values.data = &self.source[start]
        self.kernels.dequantize(&values, reals, rows * length)
        for row in range(rows):
            self.kernels.normalize(
                reals + row * length, means[row], factors[row], &self.weight[0], &self.bias[0], length
            )
        self.kernels.requantize(
            &self.epilogue.requantizer, reals, True, &self.out[start * self.epilogue.itemsize], rows * length, 0
        )
