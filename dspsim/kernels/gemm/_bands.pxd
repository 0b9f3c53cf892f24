from libc.stdint cimport int32_t, uint8_t

from dspsim.kernels._isa cimport Isa


cdef class Stager:
    cdef const Isa* kernels
    cdef const uint8_t[::1] source
    cdef int format, type, itemsize, fill
    cdef int32_t offset
    cdef Py_ssize_t height, width, channels, line_stride, pixel_stride, top, left, phases, phase_pixels
    cdef Py_ssize_t pixel_bytes, line_bytes
    cdef void stage(
        self, Py_ssize_t image, Py_ssize_t first, Py_ssize_t lines, uint8_t* staged, bint fresh
    ) noexcept nogil
