"""Quantized layer norm, with the mix of int32, float and double that upstream's kernel has, or all in float."""

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint8_t

from dspsim.kernels._isa cimport INT8, INT16, Epilogue, InstructionSet, Isa, Quantized, type_code
from dspsim.kernels._kernel cimport Step
from dspsim.kernels.maths.contraction cimport contracted

cdef enum:
    ROWS = 8  # the statistics of several rows are computed together, which hides the latency of division
    LONGEST_INT32_ROW = 33025  # of 8-bit values, whose squares still sum within int32


cdef class LayerNormStep(Step):
    cdef const Isa* kernels
    cdef const uint8_t[::1] source
    cdef const float[::1] weight, bias
    cdef uint8_t[::1] out
    cdef Epilogue epilogue
    cdef Quantized values
    cdef double scale, eps
    cdef bint in_float32, exact_sums, fused
    cdef Py_ssize_t length, rows, itemsize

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
        bint exact_sums,
        bint fused,
        Epilogue epilogue,
    ):
        self.kernels, self.path, self.epilogue = isa.kernels, isa.name, epilogue
        self.out, self.source, self.weight, self.bias = out, source.bytes(), weight, bias
        self.values = Quantized(NULL, type_code(source.dtype), zero, <float>scale)
        self.scale, self.eps, self.in_float32 = scale, eps, in_float32
        self.exact_sums, self.fused, self.itemsize = exact_sums, fused, source.dtype.itemsize
        self.rows, self.length = source.shape
        self.parts = (self.rows + ROWS - 1) // ROWS
        self.cycles = self.rows * (40 + 8.0 * self.length / isa.lanes)
        self.scratch_bytes = 4 * min(<Py_ssize_t>ROWS, self.rows) * self.length

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(first, last):
            self.normalize(part * ROWS * self.length, min(<Py_ssize_t>ROWS, self.rows - part * ROWS), <float*>scratch)
        return 0

    cdef void add_up(self, const Quantized* row, int64_t* sums) noexcept nogil:
        """The sum of a row's differences from the zero point, then of their squares."""
        cdef int32_t moments[2]
        cdef int64_t value, total = 0, squares = 0, zero = row.zero
        cdef Py_ssize_t i
        if row.type == INT16 or (self.exact_sums and self.length > LONGEST_INT32_ROW):
            for i in range(self.length):
                if row.type == INT16:
                    value = (<const int16_t*>row.data)[i]
                else:
                    value = (<const int8_t*>row.data)[i] if row.type == INT8 else (<const uint8_t*>row.data)[i]
                total, squares = total + value, squares + value * value
        else:
            self.kernels.moments(row, self.length, moments)
            total, squares = moments[0], moments[1]
        sums[0], sums[1] = total - self.length * zero, squares + self.length * zero * zero - 2 * total * zero
        if not self.exact_sums:
            sums[0], sums[1] = <int32_t>sums[0], <int32_t>sums[1]

    cdef void normalize(self, Py_ssize_t start, Py_ssize_t rows, float* reals) noexcept nogil:
        cdef Quantized values = self.values
        cdef int64_t sums[ROWS][2]
        cdef float means[ROWS]
        cdef float factors[ROWS]
        cdef int64_t total, squares
        cdef double count = self.length, spread
        cdef float variance, scale = values.scale
        cdef Py_ssize_t row, length = self.length
        for row in range(rows):
            values.data = &self.source[(start + row * length) * self.itemsize]
            self.add_up(&values, sums[row])
        for row in range(rows):
            total, squares = sums[row][0], sums[row][1]
            if self.in_float32:
                means[row] = scale * <float>total / <float>length
                variance = <float>squares * (scale * scale) / <float>length
                variance = contracted(self.fused, -means[row], means[row], variance)
                factors[row] = <float>1 / sqrtf(variance + <float>self.eps)
                continue
            means[row] = <float>(self.scale * total / length)
            if self.exact_sums:
                spread = count * squares - <double>total * total
                variance = <float>(spread / (count * count) * (self.scale * self.scale))
            else:
                variance = <float>(squares * self.scale * self.scale / length - means[row] * means[row])
            factors[row] = <float>(1.0 / sqrt(variance + self.eps))
        values.data = &self.source[start * self.itemsize]
        self.kernels.dequantize(&values, reals, rows * length)
        for row in range(rows):
            self.kernels.normalize(
                reals + row * length, means[row], factors[row], &self.weight[0], &self.bias[0], self.fused, length
            )
        self.kernels.requantize(
            &self.epilogue.requantizer, reals, True, &self.out[start * self.epilogue.itemsize], rows * length, 0
        )
