from libc.stdint cimport int16_t, int32_t, uint8_t, uint32_t


cdef extern from "simd/byte_table.h" nogil:
    ctypedef struct Table:
        pass

    void prepare_table(Table*, const uint8_t*, uint8_t)


cdef extern from "simd/isa.h" nogil:
    enum:
        INT8, UINT8, INT16, UINT16, INT32, FLOAT32
        NARROW, WIDE, ORDERED, MIXED, FUSED, CHAINED
        EXP, LOG, GELU, HOST
        TILE_ROWS, SLACK
        POINTS, POINT_VECTORS

    ctypedef struct Requantizer:
        int rounding, type
        int32_t zero
        float postscale
        const float* scales
        const int32_t* multipliers
        const int32_t* shifts
        bint per_channel, bounded, scalar
        int fused_factor
        const Table* table

    ctypedef struct Product:
        const uint8_t* staged
        const uint32_t* row_offsets
        const uint32_t* unit_offsets
        const uint8_t* panels
        const int32_t* column_terms
        const int32_t* row_terms
        int32_t* sums
        Py_ssize_t rows, columns, units
        const uint32_t* firsts

    ctypedef struct Depthwise:
        const int16_t* staged
        const int16_t* weights
        const uint32_t* taps
        const int32_t* bias
        int32_t* sums
        Py_ssize_t lines, line_stride, length, period, tap_count

    ctypedef struct Tiles:
        const uint8_t* factors
        const uint8_t* panels
        const int32_t* bias
        int32_t* products
        int32_t* sums
        Py_ssize_t tiles, across, block_tiles, units, columns, point_bytes, line_sums

    ctypedef struct Quantized:
        const void* data
        int type
        int32_t zero
        float scale

    ctypedef struct Isa:
        const char* name
        int lanes, panel_columns, narrow_type
        bint has_chains
        void (*multiply)(int, const Product*) noexcept nogil
        void (*depthwise)(const Depthwise*) noexcept nogil
        void (*stage)(
            int, int, int32_t, const uint8_t*, Py_ssize_t, uint8_t*, Py_ssize_t, Py_ssize_t, Py_ssize_t
        ) noexcept nogil
        int32_t (*sum_staged)(int, bint, const uint8_t*, Py_ssize_t) noexcept nogil
        void (*requantize)(const Requantizer*, const void*, bint, void*, Py_ssize_t, Py_ssize_t) noexcept nogil
        void (*dequantize)(const Quantized*, float*, Py_ssize_t) noexcept nogil
        void (*combine)(const Quantized*, const Quantized*, bint, float*, Py_ssize_t) noexcept nogil
        void (*moments)(const Quantized*, Py_ssize_t, int32_t*) noexcept nogil
        void (*normalize)(float*, float, float, const float*, const float*, bint, Py_ssize_t) noexcept nogil
        void (*divide)(float*, float, Py_ssize_t) noexcept nogil
        void (*multiply_add)(const float*, const float*, const float*, float*, Py_ssize_t) noexcept nogil
        void (*evaluate)(int, int, const float*, float*, Py_ssize_t) noexcept nogil
        void (*power)(int, const float*, const float*, float*, Py_ssize_t) noexcept nogil
        void (*look_up)(const Table*, const uint8_t*, uint8_t*, Py_ssize_t) noexcept nogil
        void (*spread_tile)(const uint8_t*, Py_ssize_t, Py_ssize_t, uint8_t*, Py_ssize_t) noexcept nogil
        void (*multiply_tiles)(const Tiles*) noexcept nogil


cdef class InstructionSet:
    cdef const Isa* kernels
    cdef readonly str name
    cdef readonly int lanes, panel_columns
    cdef readonly object narrow_dtype
    cdef readonly bint has_chains


cdef class Epilogue:
    cdef Requantizer requantizer
    cdef Table table
    cdef const float[::1] scales
    cdef const int32_t[::1] multipliers, shifts
    cdef readonly int itemsize
    cdef readonly bint per_channel
    cdef object dtype, entries


cdef int type_code(object dtype) except -1


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    """The scratch memory to set aside for a buffer of `size` bytes that micro-kernels work on."""
    return (size + SLACK + 63) // 64 * 64
