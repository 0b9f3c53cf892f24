"""The pointwise steps of quantized operators. `layout` is what `tile_arguments` gives."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dspsim.kernels._isa cimport Epilogue, InstructionSet, Isa, Quantized, Table, prepare_table, type_code
from dspsim.kernels.elementwise._tile cimport FLOAT32, TileStep

cdef enum:
    CHUNK = 1024  # elements between two micro-kernels

ctypedef fused entry:
    uint16_t
    uint32_t
    uint64_t


cdef class VectorStep(TileStep):
    cdef const Isa* kernels

    cdef int set_operands(self, InstructionSet isa, layout, double cycles_per_element) except -1:
        self.kernels, self.path = isa.kernels, isa.name
        return self.hold(layout[0], layout[1], layout[2], cycles_per_element)


cdef class QuantizeStep(VectorStep):
    """With parameters for each channel, there is one row, and each element is a channel."""

    cdef Epilogue epilogue

    def __init__(self, InstructionSet isa, layout, Epilogue epilogue):
        self.set_operands(isa, layout, 3.0 / isa.lanes)
        self.epilogue = epilogue

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t channel = (<uint8_t*>out - &self.out[0]) // self.itemsize[0] if self.epilogue.per_channel else 0
        self.kernels.requantize(&self.epilogue.requantizer, inputs[0], self.lane == FLOAT32, out, count, channel)
        return 0


cdef class DequantizeStep(VectorStep):
    cdef Quantized values

    def __init__(self, InstructionSet isa, layout, dtype, float scale, int32_t zero):
        self.set_operands(isa, layout, 1.5 / isa.lanes)
        self.values = Quantized(NULL, type_code(dtype), zero, scale)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef Quantized values = self.values
        values.data = inputs[0]
        self.kernels.dequantize(&values, <float*>out, count)
        return 0


cdef class CombineStep(VectorStep):
    cdef Quantized values[2]
    cdef Epilogue epilogue
    cdef bint multiply

    def __init__(self, InstructionSet isa, layout, dtype, scales, zeros, bint multiply, Epilogue epilogue):
        self.set_operands(isa, layout, 6.0 / isa.lanes)
        self.multiply, self.epilogue = multiply, epilogue
        for i in range(2):
            self.values[i] = Quantized(NULL, type_code(dtype), zeros[i], scales[i])

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef float room[CHUNK + 16]
        cdef float* reals = <float*>((<size_t>&room[0] + 63) & ~<size_t>63)
        cdef Quantized x = self.values[0], y = self.values[1]
        cdef Py_ssize_t done = 0, size
        while done < count:
            size = min(<Py_ssize_t>CHUNK, count - done)
            x.data, y.data = <const uint8_t*>inputs[0] + done, <const uint8_t*>inputs[1] + done
            self.kernels.combine(&x, &y, self.multiply, reals, size)
            self.kernels.requantize(&self.epilogue.requantizer, reals, True, <uint8_t*>out + done, size, 0)
            done += size
        return 0


cdef void look_up(entry* out, const entry* entries, const uint8_t* indices, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + 4 <= count:  # unrolled, or the compiler makes slow gathers of it
        out[i] = entries[indices[i]]
        out[i + 1] = entries[indices[i + 1]]
        out[i + 2] = entries[indices[i + 2]]
        out[i + 3] = entries[indices[i + 3]]
        i += 4
    while i < count:
        out[i] = entries[indices[i]]
        i += 1


cdef class LookUpStep(VectorStep):
    cdef const uint8_t[::1] entries
    cdef Table table

    def __init__(self, InstructionSet isa, layout, dtype, const uint8_t[::1] entries):
        self.set_operands(isa, layout, 2.0 / isa.lanes if entries.shape[0] == 256 else 1.0)
        self.entries = entries
        self.path += " table"
        if self.itemsize[0] == 1:
            prepare_table(&self.table, &entries[0], 0x80 if dtype.kind == "i" else 0)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef const uint8_t* indices = <const uint8_t*>inputs[0]
        if self.itemsize[0] == 1:
            self.kernels.look_up(&self.table, indices, <uint8_t*>out, count)
        elif self.itemsize[0] == 2:
            look_up(<uint16_t*>out, <const uint16_t*>&self.entries[0], indices, count)
        elif self.itemsize[0] == 4:
            look_up(<uint32_t*>out, <const uint32_t*>&self.entries[0], indices, count)
        else:
            look_up(<uint64_t*>out, <const uint64_t*>&self.entries[0], indices, count)
        return 0


cdef class PairLookUpStep(VectorStep):
    """`entries` has one of the output's type for each pair of bytes, by the first and then by the second."""

    cdef const uint8_t[::1] entries

    def __init__(self, InstructionSet isa, layout, const uint8_t[::1] entries):
        self.set_operands(isa, layout, 1.0)
        self.entries, self.path = entries, "table of pairs"

    cdef int tile(self, void* results, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef const uint8_t* entries = &self.entries[0]
        cdef const uint8_t* x = <const uint8_t*>inputs[0]
        cdef const uint8_t* y = <const uint8_t*>inputs[1]
        cdef uint8_t* out = <uint8_t*>results
        cdef uint16_t pairs[CHUNK]
        cdef Py_ssize_t size, i, itemsize = self.itemsize[0]
        while count:
            size = min(<Py_ssize_t>CHUNK, count)
            for i in range(size):
                pairs[i] = x[i] << 8 | y[i]
            i = 0
            while itemsize == 1 and i + 4 <= size:  # unrolled, or the compiler makes slow gathers of it
                out[i] = entries[pairs[i]]
                out[i + 1] = entries[pairs[i + 1]]
                out[i + 2] = entries[pairs[i + 2]]
                out[i + 3] = entries[pairs[i + 3]]
                i += 4
            while i < size:
                memcpy(out + i * itemsize, entries + pairs[i] * itemsize, itemsize)
                i += 1
            x, y, out, count = x + size, y + size, out + size * itemsize, count - size
        return 0
