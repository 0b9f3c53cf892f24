from libc.stdint cimport int64_t

from dspsim.kernels.conversions cimport bfloat_of_float, float_of_bfloat, float_of_half, half_of_float


# For sums side by side. Left to itself, the compiler vectorises along each sum and then has to undo it.
cdef extern from * nogil:
    """
    typedef float float4 __attribute__((vector_size(16), aligned(4)));
    #define float4_of(a, b, c, d) ((float4){a, b, c, d})
    """
    ctypedef float float4
    float4 float4_of(float, float, float, float)

cdef enum:  # ExecuTorch's codes
    UINT8 = 0
    INT64 = 4
    FLOAT16 = 5
    FLOAT32 = 6
    FLOAT64 = 7
    BFLOAT16 = 15

ctypedef fused number:
    float
    double
    int64_t

ctypedef fused real:
    float
    double


cdef inline double rounded(double value, int rounding) noexcept nogil:
    """Upstream's 16-bit floats compute in float32 and round after each operation. `rounding` is from `type_codes`."""
    if rounding == FLOAT16:
        return float_of_half(half_of_float(<float>value))
    if rounding == BFLOAT16:
        return float_of_bfloat(bfloat_of_float(<float>value))
    return <float>value if rounding == FLOAT32 else value
