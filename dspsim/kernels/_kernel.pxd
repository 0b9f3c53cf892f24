from libc.stdint cimport uint8_t

cdef enum:
    MAX_DIMS = 20
    MAX_OPERANDS = 4


cdef class Step:
    cdef readonly Py_ssize_t parts
    cdef readonly double cycles
    cdef readonly Py_ssize_t scratch_bytes
    cdef readonly str path
    cdef readonly str failure
    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil


cdef class RowStep(Step):
    cdef int rank, operands
    cdef Py_ssize_t size, part_size
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_OPERANDS][MAX_DIMS]
    cdef Py_ssize_t inner[MAX_OPERANDS]
    cdef int walk(self, object shape, object strides, double cycles_per_element) except -1
    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil
