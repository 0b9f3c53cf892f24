"""Runs several tile steps on one tile after another, so that what passes between them stays in the first-level cache."""

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from dspsim.kernels.elementwise._tile cimport TileStep

cdef enum:
    LENGTH = 512
    LINKS = 8
    SLOT_BYTES = 8 * LENGTH
    SLOTS = 3 + 3 * LINKS + LINKS  # inputs, numbers and results

TILE_LENGTH, MOST_LINKS = LENGTH, LINKS

cdef struct BoundLink:
    PyObject* step
    int arguments[3]


cdef class PipelineStep(TileStep):
    """Each of `links` is a step and the slots of its arguments.

    The slots are the inputs, then `numbers`, which are whole tiles of one value, then the result of each link in turn.
    """

    cdef object held
    cdef BoundLink links[LINKS]
    cdef const void* slots[SLOTS]
    cdef int link_count, first_result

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
