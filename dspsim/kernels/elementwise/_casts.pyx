"""C++'s `static_cast` between any two scalar types, through one of five wide types that holds the source exactly."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from dspsim.kernels._kernel cimport RowStep
from dspsim.kernels.conversions cimport (
    bfloat_of_float,
    float_of_bfloat,
    float_of_half,
    half_of_float,
    int32_of_double,
    int32_of_float,
    int64_of_double,
    uint64_of_double,
)

cdef enum:
    TILE = 512

cdef enum ScalarType:  # ExecuTorch's codes
    UINT8 = 0
    INT8 = 1
    INT16 = 2
    INT32 = 3
    INT64 = 4
    FLOAT16 = 5
    FLOAT32 = 6
    FLOAT64 = 7
    BOOL = 11
    BFLOAT16 = 15
    UINT16 = 27
    UINT32 = 28
    UINT64 = 29

ctypedef fused short_integer:
    uint8_t
    int8_t
    int16_t
    uint16_t

ctypedef fused wide:
    int32_t
    int64_t
    uint64_t
    float
    double

ctypedef fused low_bits:
    uint8_t
    uint16_t
    uint32_t


cdef inline void widen_integers(
    int32_t* tile, const short_integer* source, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        tile[i] = source[i * stride]


cdef inline void gather(wide* tile, const wide* source, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        tile[i] = source[i * stride]


cdef const void* widen(
    void* tile, const uint8_t* source, ScalarType kind, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    """Where the elements lie contiguous in their wide type: in `tile`, unless they already do in `source`."""
    cdef Py_ssize_t i
    if kind == UINT8:
        widen_integers(<int32_t*>tile, source, stride, count)
    elif kind == INT8:
        widen_integers(<int32_t*>tile, <const int8_t*>source, stride, count)
    elif kind == INT16:
        widen_integers(<int32_t*>tile, <const int16_t*>source, stride, count)
    elif kind == UINT16:
        widen_integers(<int32_t*>tile, <const uint16_t*>source, stride, count)
    elif kind == BOOL:
        for i in range(count):
            (<int32_t*>tile)[i] = source[i * stride] != 0
    elif kind == UINT32:
        for i in range(count):
            (<int64_t*>tile)[i] = (<const uint32_t*>source)[i * stride]
    elif kind == FLOAT16:
        for i in range(count):
            (<float*>tile)[i] = float_of_half((<const uint16_t*>source)[i * stride])
    elif kind == BFLOAT16:
        for i in range(count):
            (<float*>tile)[i] = float_of_bfloat((<const uint16_t*>source)[i * stride])
    elif stride == 1:
        return source
    elif kind == INT32 or kind == FLOAT32:
        gather(<int32_t*>tile, <const int32_t*>source, stride, count)
    else:
        gather(<int64_t*>tile, <const int64_t*>source, stride, count)
    return tile


cdef inline void wrap(low_bits* out, const wide* source, Py_ssize_t count) noexcept nogil:
    """A float becomes an int32 first, as on x86-64."""
    cdef Py_ssize_t i
    for i in range(count):
        if wide is float:
            out[i] = <low_bits>int32_of_float(source[i])
        elif wide is double:
            out[i] = <low_bits>int32_of_double(source[i])
        else:
            out[i] = <low_bits>source[i]


cdef void narrow(uint8_t* out, ScalarType kind, const wide* source, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if kind == UINT8 or kind == INT8:
        wrap(out, source, count)
    elif kind == UINT16 or kind == INT16:
        wrap(<uint16_t*>out, source, count)
    elif kind == INT32:
        wrap(<uint32_t*>out, source, count)
    elif kind == BOOL:
        for i in range(count):
            out[i] = source[i] != 0
    elif kind == FLOAT32:
        for i in range(count):
            (<float*>out)[i] = <float>source[i]
    elif kind == FLOAT64:
        for i in range(count):
            (<double*>out)[i] = <double>source[i]
    elif kind == FLOAT16:  # upstream's 16-bit floats are made from a float32 only, so wider types round twice
        for i in range(count):
            (<uint16_t*>out)[i] = half_of_float(<float>source[i])
    elif kind == BFLOAT16:
        for i in range(count):
            (<uint16_t*>out)[i] = bfloat_of_float(<float>source[i])
    elif kind == UINT32:
        for i in range(count):
            (<uint32_t*>out)[i] = <uint32_t>as_int64(source[i])
    elif kind == UINT64 and (wide is float or wide is double):
        for i in range(count):
            (<uint64_t*>out)[i] = uint64_of_double(source[i])
    else:
        for i in range(count):
            (<int64_t*>out)[i] = as_int64(source[i])


cdef inline int64_t as_int64(wide value) noexcept nogil:
    if wide is float or wide is double:
        return int64_of_double(value)
    else:
        return <int64_t>value


cdef class CastStep(RowStep):
    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source
    cdef ScalarType out_kind, source_kind
    cdef Py_ssize_t out_itemsize, source_itemsize

    def __init__(self, uint8_t[::1] out, const uint8_t[::1] source, codes, itemsizes, shape, strides):
        self.out = out
        self.source = source
        self.out_kind, self.source_kind = codes
        self.out_itemsize, self.source_itemsize = itemsizes
        self.scratch_bytes = TILE * 8
        self.walk(shape, strides, 0.5)

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t done = 0, length
        cdef ScalarType kind = self.source_kind
        cdef uint8_t* out
        cdef const uint8_t* source
        cdef const void* tile
        while done < count:
            length = min(count - done, <Py_ssize_t>TILE)
            out = &self.out[(at[0] + done) * self.out_itemsize]
            source = &self.source[(at[1] + done * self.inner[1]) * self.source_itemsize]
            tile = widen(scratch, source, kind, self.inner[1], length)
            if kind == FLOAT32 or kind == FLOAT16 or kind == BFLOAT16:
                narrow(out, self.out_kind, <const float*>tile, length)
            elif kind == FLOAT64:
                narrow(out, self.out_kind, <const double*>tile, length)
            elif kind == INT64 or kind == UINT32:
                narrow(out, self.out_kind, <const int64_t*>tile, length)
            elif kind == UINT64:
                narrow(out, self.out_kind, <const uint64_t*>tile, length)
            else:
                narrow(out, self.out_kind, <const int32_t*>tile, length)
            done += length
        return 0
