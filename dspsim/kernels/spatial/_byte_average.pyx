"""Average pooling of int8 channels-last images."""

from libc.math cimport copysign
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

from dspsim.kernels._kernel cimport Step


cdef class ByteAveragePoolStep(Step):
    """A part is one output line."""

    cdef const int8_t[::1] source
    cdef int8_t[::1] out
    cdef const int64_t[:, ::1] rows, columns
    cdef Py_ssize_t height, width, channels

    def __init__(self, out, source, rows, columns):
        self.out, self.source, self.rows, self.columns = out.flat(), source.flat(), rows.table, columns.table
        self.height, self.width, self.channels = source.shape[1:]
        self.parts = out.shape[0] * out.shape[1]
        self.cycles = out.size * (3 + rows.counts.mean() * columns.counts.mean() / 3)
        self.scratch_bytes = 4 * self.channels

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t line, pixel, top, y, x, c, channels = self.channels
        cdef Py_ssize_t lines = self.rows.shape[0], pixels = self.columns.shape[0]
        cdef int32_t* sums = <int32_t*>scratch
        cdef const int8_t* values
        cdef int8_t* out = &self.out[first * pixels * channels]
        cdef double count
        for line in range(first, last):
            top = line // lines * self.height + self.rows[line % lines, 0]
            for pixel in range(pixels):
                memset(sums, 0, 4 * channels)
                for y in range(top, top + self.rows[line % lines, 1]):
                    values = &self.source[(y * self.width + self.columns[pixel, 0]) * channels]
                    for x in range(self.columns[pixel, 1]):
                        for c in range(channels):
                            sums[c] += values[x * channels + c]
                count = self.rows[line % lines, 1] * self.columns[pixel, 1]
                for c in range(channels):  # unlike an integer division this vectorises, and in double it is as exact
                    out[c] = <int8_t><int32_t>(sums[c] / count + copysign(0.5, sums[c]))
                out += channels
        return 0
