"""Copies between strided operands of any element size."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from dspsim.kernels._kernel cimport RowStep


cdef extern from "transpose.h" nogil:
    void transpose(int, const uint8_t*, Py_ssize_t, uint8_t*, Py_ssize_t, Py_ssize_t, Py_ssize_t)

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void copy_row(
    element* destination, Py_ssize_t destination_stride, const element* source, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef element value
    if destination_stride == 1 and stride == 0:
        value = source[0]
        for i in range(count):
            destination[i] = value
    elif destination_stride == 1 and stride == 2:
        for i in range(count):
            destination[i] = source[2 * i]
    else:
        for i in range(count):
            destination[i * destination_stride] = source[i * stride]


cdef class CopyStep(RowStep):
    cdef uint8_t[::1] destination
    cdef const uint8_t[::1] source
    cdef int itemsize

    def __init__(self, uint8_t[::1] destination, const uint8_t[::1] source, int itemsize, shape, strides):
        self.destination = destination
        self.source = source
        self.itemsize = itemsize
        self.walk(shape, strides, itemsize / 16.0 if strides[0][len(shape) - 1] == strides[1][len(shape) - 1] else 1)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef uint8_t* destination = &self.destination[at[0] * self.itemsize]
        cdef const uint8_t* source = &self.source[at[1] * self.itemsize]
        if self.inner[0] == 1 and self.inner[1] == 1:
            memmove(destination, source, count * self.itemsize)
        elif self.itemsize == 1:
            copy_row(destination, self.inner[0], source, self.inner[1], count)
        elif self.itemsize == 2:
            copy_row(<uint16_t*>destination, self.inner[0], <const uint16_t*>source, self.inner[1], count)
        elif self.itemsize == 4:
            copy_row(<uint32_t*>destination, self.inner[0], <const uint32_t*>source, self.inner[1], count)
        else:
            copy_row(<uint64_t*>destination, self.inner[0], <const uint64_t*>source, self.inner[1], count)
        return 0


cdef inline void copy_runs(
    uint8_t* destination, const uint8_t* source, const Py_ssize_t* strides, Py_ssize_t count, Py_ssize_t size, int piece
) noexcept nogil:
    """In pieces of a constant size. The last one overlaps the one before."""
    cdef Py_ssize_t _, done, destination_stride = strides[0], source_stride = strides[1]
    for _ in range(count):
        done = 0
        while done + piece < size:
            memcpy(destination + done, source + done, piece)
            done += piece
        memcpy(destination + size - piece, source + size - piece, piece)
        destination += destination_stride
        source += source_stride


cdef class ShortRunsStep(RowStep):
    """Walks, with strides in bytes, over disjoint runs too short to repay a call of memcpy each."""

    cdef uint8_t[::1] destination
    cdef const uint8_t[::1] source
    cdef Py_ssize_t run_bytes

    def __init__(self, uint8_t[::1] destination, const uint8_t[::1] source, Py_ssize_t run_bytes, shape, strides):
        self.destination, self.source, self.run_bytes = destination, source, run_bytes
        self.walk(shape, strides, 2 + run_bytes / 16.0)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef uint8_t* destination = &self.destination[at[0]]
        cdef const uint8_t* source = &self.source[at[1]]
        if self.run_bytes >= 16:
            copy_runs(destination, source, self.inner, count, self.run_bytes, 16)
        elif self.run_bytes >= 8:
            copy_runs(destination, source, self.inner, count, self.run_bytes, 8)
        elif self.run_bytes >= 4:
            copy_runs(destination, source, self.inner, count, self.run_bytes, 4)
        else:
            copy_runs(destination, source, self.inner, count, self.run_bytes, 2)
        return 0


cdef class TransposeStep(RowStep):
    """Walks over matrices whose rows are contiguous in the source and columns in the destination.

    `matrix` is the rows, the columns, and the strides of the source's rows and the destination's columns.
    """

    cdef uint8_t[::1] destination
    cdef const uint8_t[::1] source
    cdef Py_ssize_t rows, columns, source_stride, destination_stride
    cdef int itemsize

    def __init__(self, uint8_t[::1] destination, const uint8_t[::1] source, int itemsize, matrix, shape, strides):
        self.destination, self.source, self.itemsize = destination, source, itemsize
        self.rows, self.columns, self.source_stride, self.destination_stride = matrix
        self.walk(shape, strides, self.rows * self.columns * itemsize / 4.0)
        self.path = "transpose"

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t i, size = self.itemsize
        for i in range(count):
            transpose(
                self.itemsize, &self.source[(at[1] + i * self.inner[1]) * size], self.source_stride * size,
                &self.destination[(at[0] + i * self.inner[0]) * size], self.destination_stride * size,
                self.rows, self.columns,
            )
        return 0
