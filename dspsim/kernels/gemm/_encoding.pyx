"""Puts weights into the order in which the micro-kernels read them."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from dspsim.kernels._isa cimport FLOAT32, INT8, ORDERED, UINT8, InstructionSet, Isa, padded, type_code
from dspsim.kernels._kernel cimport Step


cdef extern from "transpose.h" nogil:
    void transpose(int, const uint8_t*, Py_ssize_t, uint8_t*, Py_ssize_t, Py_ssize_t, Py_ssize_t)

ctypedef fused element:
    uint8_t
    int16_t
    int32_t


cdef void gather(
    element* out, const element* source, const Py_ssize_t* shape, const Py_ssize_t* strides
) noexcept nogil:
    cdef Py_ssize_t i, j, k, count = shape[2], stride = strides[2]
    cdef const element* run
    for i in range(shape[0]):
        for j in range(shape[1]):
            run = source + i * strides[0] + j * strides[1]
            for k in range(count):
                out[k] = run[k * stride]
            out += count


cdef class PackStep(Step):
    """Makes the panels and column terms of a Product (see simd/isa.h) for each of several matrices.

    `weights` is an operand [..., column, a, b, c], and `starts` gives each matrix's first byte in it. A column is
    cut into runs of `run` elements, each padded to whole units. The matrices take turns at the rows of `bias`.
    """

    cdef const Isa* kernels
    cdef const uint8_t[::1] weights
    cdef const int32_t[::1] bias
    cdef const int64_t[::1] starts
    cdef uint8_t[::1] panels
    cdef int32_t[::1] terms
    cdef Py_ssize_t shape[3]
    cdef Py_ssize_t strides[3]
    cdef Py_ssize_t columns, padded_columns, column_stride, depth, run_length, run_bytes, column_bytes, panel_count
    cdef int format, type, itemsize, staged_size, unit_bytes
    cdef int32_t offset, row_rest, column_rest
    cdef bint dense

    def __init__(
        self,
        InstructionSet isa,
        weights,
        const int64_t[::1] starts,
        const int32_t[::1] bias,
        encoding,
        Py_ssize_t run,
        uint8_t[::1] panels,
        int32_t[::1] terms,
    ):
        self.kernels, self.weights, self.starts, self.bias = isa.kernels, weights.bytes(), starts, bias
        self.panels, self.terms, self.run_length = panels, terms, run
        self.type, self.itemsize = type_code(weights.dtype), weights.dtype.itemsize
        self.format, self.staged_size = encoding.columns
        self.offset, self.unit_bytes = encoding.column_offset, encoding.column_unit_bytes
        self.row_rest, self.column_rest = encoding.row_rest, encoding.column_rest
        last = len(weights.shape) - 3
        self.shape, self.strides = weights.shape[last:], weights.strides[last:]
        self.dense = weights.strided(weights.shape[last:], weights.strides[last:]).contiguous
        self.columns, self.column_stride = weights.shape[last - 1], weights.strides[last - 1] * self.itemsize
        self.padded_columns = terms.shape[0] // starts.shape[0]
        self.depth = self.shape[0] * self.shape[1] * self.shape[2]
        self.run_bytes = (run * self.staged_size + self.unit_bytes - 1) // self.unit_bytes * self.unit_bytes
        self.column_bytes = self.depth // run * self.run_bytes
        self.panel_count = (self.columns + isa.panel_columns - 1) // isa.panel_columns
        self.parts = starts.shape[0] * self.panel_count
        self.cycles = 0.3 * terms.shape[0] * self.depth
        self.scratch_bytes = padded(min(isa.panel_columns, self.padded_columns) * self.column_bytes)
        self.scratch_bytes += padded(self.depth * self.itemsize)
        self.path = f"{isa.name} pack"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, matrix, column, count, width, at
        for part in range(first, last):
            matrix, column = part // self.panel_count, part % self.panel_count * self.kernels.panel_columns
            count = min(self.kernels.panel_columns, self.columns - column)
            width = min(self.kernels.panel_columns, self.padded_columns - column)
            at = matrix * self.padded_columns + column
            if count < width or self.run_bytes != self.run_length * self.staged_size:
                memset(scratch, 0, width * self.column_bytes)
            if self.depth:
                self.stage_columns(&self.weights[self.starts[matrix] + column * self.column_stride], count, scratch)
                transpose(
                    self.unit_bytes, scratch, self.column_bytes, &self.panels[at * self.column_bytes],
                    self.unit_bytes * width, width, self.column_bytes // self.unit_bytes,
                )
            self.make_terms(&self.terms[at], matrix * self.columns + column, count, scratch)
        return 0

    cdef void stage_columns(self, const uint8_t* source, Py_ssize_t count, uint8_t* staged) noexcept nogil:
        cdef uint8_t* gathered = staged + self.scratch_bytes - padded(self.depth * self.itemsize)
        cdef Py_ssize_t _
        if self.dense and self.run_length == self.depth:
            self.kernels.stage(
                self.format, self.type, self.offset, source, self.column_stride, staged, self.column_bytes,
                count, self.depth,
            )
            return
        for _ in range(count):
            if self.itemsize == 1:
                gather(gathered, source, self.shape, self.strides)
            elif self.itemsize == 2:
                gather(<int16_t*>gathered, <const int16_t*>source, self.shape, self.strides)
            else:
                gather(<int32_t*>gathered, <const int32_t*>source, self.shape, self.strides)
            self.kernels.stage(
                self.format, self.type, self.offset, gathered, self.run_length * self.itemsize, staged, self.run_bytes,
                self.depth // self.run_length, self.run_length,
            )
            source += self.column_stride
            staged += self.column_bytes

    cdef void make_terms(
        self, int32_t* terms, Py_ssize_t first, Py_ssize_t count, const uint8_t* staged
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef int32_t total
        cdef float real
        cdef const int32_t* bias = &self.bias[first % self.bias.shape[0]]
        for i in range(count):
            terms[i] = bias[i]
            if self.format == ORDERED and self.type != FLOAT32:
                real = bias[i]
                memcpy(&terms[i], &real, 4)
            elif self.row_rest:
                total = self.kernels.sum_staged(
                    self.format, True, staged + i * self.column_bytes, self.column_bytes // self.staged_size
                )
                terms[i] += self.row_rest * (<int32_t>self.depth * self.column_rest - total)


cdef class DepthwisePackStep(Step):
    """Repeats the channels of `weights`, an operand [channel, row, column], along the period of a Depthwise."""

    cdef const uint8_t[::1] weights
    cdef const int32_t[::1] bias
    cdef int16_t[:, ::1] packed
    cdef int32_t[::1] terms
    cdef Py_ssize_t shape[3]
    cdef Py_ssize_t strides[3]
    cdef int type
    cdef int32_t zero

    def __init__(self, weights, const int32_t[::1] bias, int32_t zero, int16_t[:, ::1] packed, int32_t[::1] terms):
        self.weights, self.bias, self.zero, self.packed, self.terms = weights.bytes(), bias, zero, packed, terms
        self.shape, self.strides, self.type = weights.shape, weights.strides, type_code(weights.dtype)
        self.cycles = 3.0 * packed.shape[0] * packed.shape[1]
        self.path = "pack"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t i, channel, row, column, at
        cdef const uint8_t* weights = &self.weights[0]
        for i in range(self.terms.shape[0]):
            channel = i % self.shape[0]
            self.terms[i] = self.bias[channel]
            for row in range(self.shape[1]):
                for column in range(self.shape[2]):
                    at = channel * self.strides[0] + row * self.strides[1] + column * self.strides[2]
                    self.packed[row * self.shape[2] + column, i] = <int16_t>(
                        <signed char>weights[at] if self.type == INT8
                        else weights[at] if self.type == UINT8
                        else (<const int16_t*>weights)[at]
                    ) - self.zero
        return 0
