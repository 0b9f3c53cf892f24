"""Elementwise comparison of two operands of one type."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from dspsim.kernels.elementwise._tile cimport BYTE, FLOAT32, FLOAT64, INT32, TileStep

cdef enum Relation:
    EQUAL
    UNEQUAL
    LESS
    LESS_OR_EQUAL

RELATIONS = {"eq": EQUAL, "ne": UNEQUAL, "lt": LESS, "le": LESS_OR_EQUAL, "gt": LESS, "ge": LESS_OR_EQUAL}

ctypedef fused number:
    uint8_t
    int32_t
    int64_t
    float
    double


cdef void compare(Relation relation, uint8_t* out, const number* a, const number* b, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if relation == EQUAL:
        for i in range(count):
            out[i] = a[i] == b[i]
    elif relation == UNEQUAL:
        for i in range(count):
            out[i] = a[i] != b[i]
    elif relation == LESS:
        for i in range(count):
            out[i] = a[i] < b[i]
    else:
        for i in range(count):
            out[i] = a[i] <= b[i]


cdef class CompareStep(TileStep):
    cdef Relation relation
    cdef int left  # which input is the relation's left side

    def __init__(self, str name, arrays, shape, strides):
        self.relation = RELATIONS[name]
        self.left = name in ("gt", "ge")
        self.hold(arrays, shape, strides, 0.4)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef const void* a = inputs[self.left]
        cdef const void* b = inputs[1 - self.left]
        if self.lane == FLOAT32:
            compare(self.relation, <uint8_t*>out, <const float*>a, <const float*>b, count)
        elif self.lane == BYTE:
            compare(self.relation, <uint8_t*>out, <const uint8_t*>a, <const uint8_t*>b, count)
        elif self.lane == FLOAT64:
            compare(self.relation, <uint8_t*>out, <const double*>a, <const double*>b, count)
        elif self.lane == INT32:
            compare(self.relation, <uint8_t*>out, <const int32_t*>a, <const int32_t*>b, count)
        else:
            compare(self.relation, <uint8_t*>out, <const int64_t*>a, <const int64_t*>b, count)
        return 0
