"""The pointwise steps of quantized operators. Every row of their operands is contiguous."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dspsim.kernels._isa cimport Epilogue, InstructionSet, Isa, Quantized, Table, prepare_table, type_code
from dspsim.kernels._kernel cimport RowStep

cdef enum:
    CHUNK = 1024  # floats between two micro-kernels

ctypedef fused entry:
    uint16_t
    uint32_t
    uint64_t


cdef class VectorStep(RowStep):
    """From `source` to `out`, which are operands 1 and 0 of the walk."""

    cdef const Isa* kernels
    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source
    cdef int out_size, source_size

    cdef int set_operands(self, InstructionSet isa, out, source, layout, double cycles_per_element) except -1:
        self.kernels, self.path = isa.kernels, isa.name
        self.out, self.out_size = out.bytes(), out.dtype.itemsize
        self.source, self.source_size = source.bytes(), source.dtype.itemsize
        return self.walk(layout[0], layout[1], cycles_per_element)


cdef class QuantizeStep(VectorStep):
    """With parameters for each channel, there is one row, and each element is a channel."""

    cdef Epilogue epilogue
    cdef bint floats

    def __init__(self, InstructionSet isa, out, source, layout, Epilogue epilogue):
        self.set_operands(isa, out, source, layout, 3.0 / isa.lanes)
        self.epilogue, self.floats = epilogue, source.dtype.kind == "f"

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        self.kernels.requantize(
            &self.epilogue.requantizer, &self.source[4 * at[1]], self.floats, &self.out[at[0] * self.out_size],
            count, at[0],
        )
        return 0


cdef class DequantizeStep(VectorStep):
    cdef Quantized values

    def __init__(self, InstructionSet isa, out, source, layout, float scale, int32_t zero):
        self.set_operands(isa, out, source, layout, 1.5 / isa.lanes)
        self.values = Quantized(NULL, type_code(source.dtype), zero, scale)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef Quantized values = self.values
        values.data = &self.source[at[1] * self.source_size]
        self.kernels.dequantize(&values, <float*>&self.out[4 * at[0]], count)
        return 0


cdef class CombineStep(VectorStep):
    cdef const uint8_t[::1] other
    cdef Quantized values[2]
    cdef Epilogue epilogue
    cdef bint multiply

    def __init__(self, InstructionSet isa, out, sources, layout, scales, zeros, bint multiply, Epilogue epilogue):
        self.set_operands(isa, out, sources[0], layout, 6.0 / isa.lanes)
        self.other, self.multiply, self.epilogue = sources[1].bytes(), multiply, epilogue
        for i in range(2):
            self.values[i] = Quantized(NULL, type_code(sources[i].dtype), zeros[i], scales[i])
        self.scratch_bytes = 4 * CHUNK

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef Quantized x = self.values[0], y = self.values[1]
        cdef Py_ssize_t done = 0, size
        while done < count:
            size = min(<Py_ssize_t>CHUNK, count - done)
            x.data, y.data = &self.source[at[1] + done], &self.other[at[2] + done]
            self.kernels.combine(&x, &y, self.multiply, <float*>scratch, size)
            self.kernels.requantize(&self.epilogue.requantizer, scratch, True, &self.out[at[0] + done], size, 0)
            done += size
        return 0


cdef void look_up(entry* out, const entry* entries, const uint8_t* indices, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = entries[indices[i]]


cdef class LookUpStep(VectorStep):
    cdef const uint8_t[::1] entries
    cdef Table table

    def __init__(self, InstructionSet isa, out, source, layout, const uint8_t[::1] entries):
        self.set_operands(isa, out, source, layout, 2.0 / isa.lanes if out.dtype.itemsize == 1 else 1.0)
        self.entries = entries
        self.path += " table"
        if self.out_size == 1:
            prepare_table(&self.table, &entries[0], 0x80 if source.dtype.kind == "i" else 0)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef uint8_t* out = &self.out[at[0] * self.out_size]
        cdef const uint8_t* indices = &self.source[at[1]]
        if self.out_size == 1:
            self.kernels.look_up(&self.table, indices, out, count)
        elif self.out_size == 2:
            look_up(<uint16_t*>out, <const uint16_t*>&self.entries[0], indices, count)
        elif self.out_size == 4:
            look_up(<uint32_t*>out, <const uint32_t*>&self.entries[0], indices, count)
        else:
            look_up(<uint64_t*>out, <const uint64_t*>&self.entries[0], indices, count)
        return 0


cdef class PairLookUpStep(VectorStep):
    """`entries` has one of the output's type for each pair of bytes, by the first and then by the second."""

    cdef const uint8_t[::1] other, entries

    def __init__(self, InstructionSet isa, out, sources, layout, const uint8_t[::1] entries):
        self.set_operands(isa, out, sources[0], layout, 1.0)
        self.other, self.entries, self.path = sources[1].bytes(), entries, "table of pairs"
        self.scratch_bytes = 2 * CHUNK

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef const uint8_t* entries = &self.entries[0]
        cdef const uint8_t* x = &self.source[at[1]]
        cdef const uint8_t* y = &self.other[at[2]]
        cdef uint8_t* out = &self.out[at[0] * self.out_size]
        cdef uint16_t* pairs = <uint16_t*>scratch
        cdef Py_ssize_t size, i, itemsize = self.out_size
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
