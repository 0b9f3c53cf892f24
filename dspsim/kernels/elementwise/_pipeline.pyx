"""Runs several tile steps on one tile after another, so that their results stay in the first-level cache."""

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dspsim.kernels.elementwise._tile cimport TileStep

cdef enum:
    LENGTH = 512
    LINKS = 8
    SLOT_BYTES = 8 * LENGTH
    SHORT = 128  # shorter rows are gathered, several to a tile
    SLOTS = 3 + 3 * LINKS + LINKS  # inputs, numbers and results

TILE_LENGTH, MOST_LINKS, SHORT_ROW = LENGTH, LINKS, SHORT

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct BoundLink:
    PyObject* step
    int arguments[3]


cdef inline void gather_rows(
    element* tile, const element* source, Py_ssize_t row_stride, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t _, i, piece = 16 // sizeof(element)
    cdef element repeated
    for _ in range(rows):
        if stride == 1 and width >= piece:  # the last piece overlaps the one before
            i = 0
            while i + piece < width:
                memcpy(tile + i, source + i, 16)
                i += piece
            memcpy(tile + width - piece, source + width - piece, 16)
        elif stride == 0:
            repeated = source[0]
            for i in range(width):
                tile[i] = repeated
        else:
            for i in range(width):
                tile[i] = source[i * stride]
        tile, source = tile + width, source + row_stride


cdef class PipelineStep(TileStep):
    """Each of `links` is a step and the slots of its arguments.

    The slots are the inputs, then `numbers`, which are whole tiles of one value, then the result of each link in turn.
    """

    cdef object held
    cdef BoundLink links[LINKS]
    cdef const void* slots[SLOTS]
    cdef int link_count, first_result
    cdef Py_ssize_t width  # if not 0, the walk is over short rows of this many elements
    cdef Py_ssize_t within[4]  # each operand's stride in such a row

    def __init__(self, links, numbers, arrays, shape, strides):
        cdef TileStep step
        cdef const uint8_t[::1] number
        assert len(links) <= LINKS and len(arrays) <= 4 and len(numbers) <= 3 * LINKS
        self.held, self.link_count, self.first_result = (links, numbers), len(links), len(arrays) - 1
        for number in numbers:
            self.slots[self.first_result] = &number[0]
            self.first_result += 1
        cycles = 0
        for index, (step, arguments) in enumerate(links):
            self.links[index].step = <PyObject*>step
            self.links[index].arguments = (arguments * 3)[:3]
            cycles += step.cycles / step.size
        self.hold(arrays, shape, strides, cycles)
        if len(shape) > 1 and shape[len(shape) - 1] < SHORT:
            *outer, self.width = shape
            for index, each in enumerate(strides):
                self.within[index] = each[len(outer)]
            self.walk(outer, [each[: len(outer)] for each in strides], cycles * self.width)
            self.scratch_bytes, self.path = 3 * SLOT_BYTES, "short rows"

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef const void* inputs[3]
        cdef const uint8_t* source
        cdef Py_ssize_t done = 0, rows
        cdef int k
        if not self.width:
            return TileStep.row(self, at, count, scratch)
        while done < count:
            rows = min(count - done, LENGTH // self.width)
            for k in range(1, self.operands):
                source = &self.first[0] if k == 1 else &self.second[0] if k == 2 else &self.third[0]
                source += (at[k] + done * self.inner[k]) * self.itemsize[k]
                if self.within[k] == 1 and self.inner[k] == self.width:
                    inputs[k - 1] = source
                elif self.inner[k] or not done:  # a row that repeats is still there
                    inputs[k - 1] = scratch + (k - 1) * SLOT_BYTES
                    self.gather(<uint8_t*>inputs[k - 1], source, k, rows)
            self.tile(&self.out[(at[0] + done * self.width) * self.itemsize[0]], inputs, rows * self.width)
            done += rows
        return 0

    cdef void gather(self, uint8_t* tile, const uint8_t* source, int k, Py_ssize_t rows) noexcept nogil:
        if self.itemsize[k] == 4:
            gather_rows(<uint32_t*>tile, <const uint32_t*>source, self.inner[k], self.within[k], rows, self.width)
        elif self.itemsize[k] == 1:
            gather_rows(tile, source, self.inner[k], self.within[k], rows, self.width)
        elif self.itemsize[k] == 2:
            gather_rows(<uint16_t*>tile, <const uint16_t*>source, self.inner[k], self.within[k], rows, self.width)
        else:
            gather_rows(<uint64_t*>tile, <const uint64_t*>source, self.inner[k], self.within[k], rows, self.width)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef uint8_t room[LINKS * SLOT_BYTES]
        cdef uint8_t* results = <uint8_t*>((<size_t>&room[0] + 63) & ~<size_t>63)  # the last link needs no slot
        cdef const void* slots[SLOTS]
        cdef const void* arguments[3]
        cdef void* result
        cdef Py_ssize_t done = 0, length
        cdef int link, k
        for k in range(self.first_result):
            slots[k] = self.slots[k]
        while done < count:
            length = min(count - done, <Py_ssize_t>LENGTH)
            for k in range(1, self.operands):
                slots[k - 1] = <const uint8_t*>inputs[k - 1] + done * self.itemsize[k]
            for link in range(self.link_count):
                for k in range(3):
                    arguments[k] = slots[self.links[link].arguments[k]]
                result = results + link * SLOT_BYTES
                if link == self.link_count - 1:
                    result = <uint8_t*>out + done * self.itemsize[0]
                (<TileStep>self.links[link].step).tile(result, arguments, length)
                slots[self.first_result + link] = result
            done += length
        return 0
