from dspsim.kernels.precision cimport real


cdef extern from "simd/fused.h" nogil:
    float fused_multiply_add(float, float, float)


cdef inline real contracted(bint fused, real a, real b, real c) noexcept nogil:
    """a * b + c, which is rounded once if `fused`. A DSP has that instruction for float32 alone."""
    if real is float:
        if fused:
            return fused_multiply_add(a, b, c)
    return a * b + c
