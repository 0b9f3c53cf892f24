from libc.stdint cimport uint8_t

from dspsim.kernels._kernel cimport RowStep

cdef enum Lane:  # the types that arithmetic is done in
    BYTE
    INT32
    INT64
    FLOAT32
    FLOAT64


cdef class TileStep(RowStep):
    cdef uint8_t[::1] out
    cdef const uint8_t[::1] first, second, third
    cdef Py_ssize_t itemsize[4]
    cdef Py_ssize_t tile_length
    cdef Lane lane
    cdef int hold(self, object arrays, object shape, object strides, double cycles_per_element) except -1
    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil
