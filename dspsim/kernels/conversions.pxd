from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t


cdef extern from "conversions.h" nogil:
    float float_of_bits(uint32_t bits)
    uint32_t bits_of_float(float value)
    float float_of_half(uint16_t half)
    uint16_t half_of_float(float value)
    float float_of_bfloat(uint16_t bfloat)
    uint16_t bfloat_of_float(float value)
    int32_t int32_of_float(float value)
    int32_t int32_of_double(double value)
    int64_t int64_of_double(double value)
    uint64_t uint64_of_double(double value)
