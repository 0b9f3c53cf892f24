"""The base of the elementwise steps, which need a loop for contiguous operands only, and the step that selects."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from dspsim.kernels._kernel cimport RowStep

cdef enum:
    TILE = 256
    TILE_BYTES = 8 * TILE

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

LANES = {("i", 4): INT32, ("i", 8): INT64, ("f", 4): FLOAT32, ("f", 8): FLOAT64}


cdef inline void gather_elements(
    element* tile, const element* source, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef element repeated = source[0]
    if stride == 0:
        for i in range(count):
            tile[i] = repeated
    else:
        for i in range(count):
            tile[i] = source[i * stride]


cdef void gather(
    uint8_t* tile, const uint8_t* source, Py_ssize_t itemsize, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    if itemsize == 4:
        gather_elements(<uint32_t*>tile, <const uint32_t*>source, stride, count)
    elif itemsize == 1:
        gather_elements(tile, source, stride, count)
    elif itemsize == 2:
        gather_elements(<uint16_t*>tile, <const uint16_t*>source, stride, count)
    else:
        gather_elements(<uint64_t*>tile, <const uint64_t*>source, stride, count)


cdef class TileStep(RowStep):
    """Gathers strided and repeated inputs into tiles that stay in the first-level cache."""

    cdef int hold(self, object arrays, object shape, object strides, double cycles_per_element) except -1:
        """`arrays` are the flat output and one to three inputs. `lane` becomes the first input's type."""
        cdef int k
        memory = [array.view("uint8") for array in arrays]
        self.out = memory[0]
        self.first, self.second, self.third = (memory[1:] * 3)[:3]
        self.lane = LANES.get((arrays[1].dtype.kind, arrays[1].itemsize), BYTE)
        self.walk(shape, strides, cycles_per_element)
        self.tile_length = self.size
        for k in range(self.operands):
            self.itemsize[k] = arrays[k].itemsize
            if self.inner[k] != 1:
                self.tile_length = TILE
                self.scratch_bytes = 3 * TILE_BYTES
        return 0

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        """Computes `count` elements. All operands are contiguous, and `out` may be one of the inputs."""
        return 0

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef const void* inputs[3]
        cdef const uint8_t* source
        cdef Py_ssize_t done = 0, length, offset
        cdef int k
        while done < count:
            length = min(count - done, self.tile_length)
            for k in range(1, self.operands):
                offset = (at[k] + done * self.inner[k]) * self.itemsize[k]
                source = &self.first[offset] if k == 1 else &self.second[offset] if k == 2 else &self.third[offset]
                inputs[k - 1] = source if self.inner[k] == 1 else scratch + (k - 1) * TILE_BYTES
                if self.inner[k] > 1 or (self.inner[k] == 0 and done == 0):
                    gather(<uint8_t*>inputs[k - 1], source, self.itemsize[k], self.inner[k], length)
            if self.tile(&self.out[(at[0] + done) * self.itemsize[0]], inputs, length):
                return 1
            done += length
        return 0


cdef inline void select(element* out, const void** inputs, Py_ssize_t count) noexcept nogil:
    cdef const uint8_t* condition = <const uint8_t*>inputs[0]
    cdef const element* if_true = <const element*>inputs[1]
    cdef const element* if_false = <const element*>inputs[2]
    cdef element a, b
    cdef Py_ssize_t i
    for i in range(count):
        a, b = if_true[i], if_false[i]  # both are loaded, so that the loop needs no branch
        out[i] = a if condition[i] else b


cdef class SelectStep(TileStep):
    def __init__(self, arrays, shape, strides):
        self.hold(arrays, shape, strides, 0.5)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        if self.itemsize[0] == 4:
            select(<uint32_t*>out, inputs, count)
        elif self.itemsize[0] == 1:
            select(<uint8_t*>out, inputs, count)
        elif self.itemsize[0] == 2:
            select(<uint16_t*>out, inputs, count)
        else:
            select(<uint64_t*>out, inputs, count)
        return 0
