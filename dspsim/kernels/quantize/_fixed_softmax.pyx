"""The int8 softmax in fixed point. A number in Qn has n fractional bits."""

from libc.stdint cimport INT32_MAX, INT32_MIN, int8_t, int32_t, int64_t, uint8_t, uint32_t

from dspsim.kernels._kernel cimport Step


cdef extern from "simd/numerics.h" nogil:
    enum: DOUBLE
    int32_t scale_by_integer(int rounding, int32_t total, int32_t multiplier, int32_t shift)
    int64_t clamp_integer(int64_t value, int64_t low, int64_t high)

cdef enum:
    SUM_BITS = 12  # the integer bits of a row's sum

# exp(-2^k) in Q31, for k from -2 to 4.
cdef int32_t[7] POWERS = [1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242]


cdef inline int32_t times(int32_t a, int32_t b) noexcept nogil:
    return scale_by_integer(DOUBLE, a, b, 0)


cdef inline int32_t halved(int64_t value, int count) noexcept nogil:
    """Divided by 2^count, with ties away from zero."""
    cdef int64_t half = (<int64_t>1 << count) >> 1
    return <int32_t>(-((half - value) >> count) if value < 0 else (value + half) >> count)


cdef inline int32_t saturated(int64_t value) noexcept nogil:
    return <int32_t>clamp_integer(value, INT32_MIN, INT32_MAX)


cdef int32_t exponential(int32_t value) noexcept nogil:
    """From Q26 to Q31: a Taylor series about -1/8 for the last quarter, and a factor for each bit of the rest."""
    cdef int32_t quarter = 1 << 24, exp_of_eighth = 1895147668, third = 715827883
    cdef int32_t fraction = (value & (quarter - 1)) - quarter
    cdef int64_t rest = <int64_t>fraction - value
    cdef int32_t x = fraction * 32 + (1 << 28), square = times(x, x)
    cdef int32_t higher = times(halved(times(square, square), 2) + times(square, x), third)
    cdef int32_t result = <int32_t>(<int64_t>exp_of_eighth + times(exp_of_eighth, x + halved(higher + square, 1)))
    cdef int k
    for k in range(7):
        if rest & (quarter << k):
            result = times(result, POWERS[k])
    return result if value else INT32_MAX


cdef int32_t reciprocal(int32_t half) noexcept nogil:
    """1 / (2 * half) in Q31, for a half from 1/2 to 1: three Newton steps in Q29, from 48/17 - 32/17 * half."""
    cdef int32_t x = 1515870810 + times(half, -1010580540)
    for _ in range(3):
        x += saturated(4 * <int64_t>times(x, (1 << 29) - times(half, x)))
    return saturated(2 * <int64_t>x)


cdef class FixedSoftmaxStep(Step):
    """A part is a row."""

    cdef const int8_t[::1] source
    cdef int8_t[::1] out
    cdef Py_ssize_t length
    cdef int32_t exponentials[256]  # by the distance below the row's maximum
    cdef int32_t addends[256]

    def __init__(self, out, source, int32_t multiplier, int shift, int32_t lowest_difference):
        cdef int distance
        self.out, self.source = out.flat(), source.flat()
        self.parts, self.length = source.shape
        self.cycles = 8.0 * source.size
        for distance in range(256):
            self.exponentials[distance] = 0
            if -distance >= lowest_difference:
                self.exponentials[distance] = exponential(times(<int32_t>(<uint32_t>(-distance) << shift), multiplier))
            self.addends[distance] = halved(self.exponentials[distance], SUM_BITS)

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t row, i, length = self.length
        cdef const int8_t* values
        cdef int8_t* out
        cdef int8_t top
        cdef int64_t total
        cdef int32_t factor, share
        cdef int shift
        for row in range(first, last):
            values, out = &self.source[row * length], &self.out[row * length]
            top, total = values[0], 0
            for i in range(length):
                top = max(top, values[i])
            for i in range(length):
                total += self.addends[top - values[i]]
            factor, shift = 0, 0
            if 0 < total <= INT32_MAX:  # a larger sum leaves every share below half a step
                shift = SUM_BITS + 23
                while total <= INT32_MAX:
                    total, shift = 2 * total, shift - 1
                factor = reciprocal(<int32_t>(total >> 1))
            for i in range(length):
                share = halved(times(factor, self.exponentials[top - values[i]]), shift)
                out[i] = <int8_t>(clamp_integer(share, 0, 255) - 128)
        return 0
