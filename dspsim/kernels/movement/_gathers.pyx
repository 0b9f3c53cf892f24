"""Reads and writes at positions that come from a tensor."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dspsim.kernels._kernel cimport RowStep
from dspsim.kernels.precision cimport FLOAT32, FLOAT64, number, rounded

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef class ResolveStep(RowStep):
    cdef int64_t[::1] out
    cdef const int64_t[::1] index, outer
    cdef int64_t lowest, length

    def __init__(self, out, index, outer, int64_t lowest, int64_t length, shape, strides):
        self.out, self.index, self.outer, self.lowest, self.length = out, index, outer, lowest, length
        self.walk(shape, strides, 2)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t position
        for i in range(count):
            position = self.index[at[1] + i * self.inner[1]]
            if position < self.lowest or position >= self.length:
                return 1
            self.out[at[0] + i] = (self.outer[at[2] + i * self.inner[2]] + (position < 0)) * self.length + position
        return 0


cdef class IndexedStep(RowStep):
    """Walks the output, the source and the positions. One of the first two also moves by `pitch` for each position."""

    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source
    cdef const int64_t[::1] positions
    cdef Py_ssize_t itemsize, pitch

    def __init__(self, out, source, positions, Py_ssize_t itemsize, Py_ssize_t pitch, shape, strides):
        self.out, self.source, self.positions, self.itemsize, self.pitch = out, source, positions, itemsize, pitch
        self.walk(shape, strides, 1.5 if strides[2][len(shape) - 1] else itemsize / 16.0)


cdef inline void gather_row(
    IndexedStep step, element* out, const element* source, const int64_t* positions, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, stride = step.inner[1], position_stride = step.inner[2], pitch = step.pitch
    for i in range(count):
        out[i] = source[i * stride + positions[i * position_stride] * pitch]


cdef class GatherStep(IndexedStep):
    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef uint8_t* out = &self.out[at[0] * self.itemsize]
        cdef const uint8_t* source = &self.source[at[1] * self.itemsize]
        cdef const int64_t* positions = &self.positions[at[2]]
        if self.itemsize == 1:
            gather_row(self, out, source, positions, count)
        elif self.itemsize == 2:
            gather_row(self, <uint16_t*>out, <const uint16_t*>source, positions, count)
        elif self.itemsize == 4:
            gather_row(self, <uint32_t*>out, <const uint32_t*>source, positions, count)
        else:
            gather_row(self, <uint64_t*>out, <const uint64_t*>source, positions, count)
        return 0


cdef class GatherRunsStep(IndexedStep):
    """Each position of the walk is a whole run of adjacent elements, such as a pixel's channels."""

    cdef Py_ssize_t run_bytes

    def __init__(self, out, source, positions, itemsize, pitch, shape, strides, Py_ssize_t run):
        IndexedStep.__init__(self, out, source, positions, itemsize, pitch, shape, strides)
        self.run_bytes = run * self.itemsize
        self.walk(shape, strides, 8 + self.run_bytes / 16.0)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef uint8_t* out = &self.out[at[0] * self.itemsize]
        cdef Py_ssize_t i, start
        for i in range(count):
            start = at[1] + i * self.inner[1] + self.positions[at[2] + i * self.inner[2]] * self.pitch
            memcpy(out + i * self.run_bytes, &self.source[start * self.itemsize], self.run_bytes)
        return 0


cdef inline void scatter_row(
    IndexedStep step, element* out, const element* source, const int64_t* positions, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, out_stride = step.inner[0], stride = step.inner[1], position_stride = step.inner[2]
    cdef Py_ssize_t pitch = step.pitch
    if position_stride == 0 and stride == 1 and out_stride == 1:
        memcpy(out + positions[0] * pitch, source, count * sizeof(element))
    else:
        for i in range(count):
            out[i * out_stride + positions[i * position_stride] * pitch] = source[i * stride]


cdef inline void add_row(
    IndexedStep step, number* out, const number* source, const int64_t* positions, Py_ssize_t count, int rounding
) noexcept nogil:
    cdef Py_ssize_t i, at
    for i in range(count):
        at = i * step.inner[0] + positions[i * step.inner[2]] * step.pitch
        out[at] += source[i * step.inner[1]]
        if rounding:
            out[at] = <number>rounded(out[at], rounding)


cdef class ScatterStep(IndexedStep):
    """Has one part, since positions may repeat and then the order decides."""

    cdef bint adds
    cdef int kind, rounding

    def __init__(self, out, source, positions, itemsize, pitch, shape, strides, codes):
        IndexedStep.__init__(self, out, source, positions, itemsize, pitch, shape, strides)
        self.adds = codes is not None
        self.kind, self.rounding = codes or (0, 0)
        self.parts, self.part_size = 1, self.size

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef uint8_t* out = &self.out[at[0] * self.itemsize]
        cdef const uint8_t* source = &self.source[at[1] * self.itemsize]
        cdef const int64_t* positions = &self.positions[at[2]]
        if self.adds and self.kind == FLOAT32:
            add_row(self, <float*>out, <const float*>source, positions, count, self.rounding)
        elif self.adds and self.kind == FLOAT64:
            add_row(self, <double*>out, <const double*>source, positions, count, 0)
        elif self.adds:
            add_row(self, <int64_t*>out, <const int64_t*>source, positions, count, 0)
        elif self.itemsize == 1:
            scatter_row(self, out, source, positions, count)
        elif self.itemsize == 2:
            scatter_row(self, <uint16_t*>out, <const uint16_t*>source, positions, count)
        elif self.itemsize == 4:
            scatter_row(self, <uint32_t*>out, <const uint32_t*>source, positions, count)
        else:
            scatter_row(self, <uint64_t*>out, <const uint64_t*>source, positions, count)
        return 0
