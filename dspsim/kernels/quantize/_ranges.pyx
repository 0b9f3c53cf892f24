"""Chooses a scale and a zero point from the range of some floats."""

from libc.math cimport fabs, isinf, isnan, nearbyintf
from libc.stdint cimport INT32_MIN, int64_t, uint8_t

from dspsim.kernels._kernel cimport Step

cdef float SMALLEST_SCALE = 6.1e-5


cdef class ChooseParametersStep(Step):
    """A part is a row."""

    cdef const float[::1] source
    cdef double[::1] scales
    cdef int64_t[::1] zero_points
    cdef Py_ssize_t length
    cdef int64_t lowest, highest

    def __init__(self, scales, zero_points, source, int64_t lowest, int64_t highest):
        self.scales, self.zero_points, self.source = scales.flat(), zero_points.flat(), source.flat()
        self.parts, self.length = source.shape
        self.lowest, self.highest = lowest, highest
        self.cycles = 2.0 * source.size
        self.failure = "a range starts with a NaN, so it has no scale"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t row, i
        cdef const float* values
        cdef float low, high
        for row in range(first, last):
            values = &self.source[row * self.length]
            if isnan(values[0]):  # it would stay the extreme, while a later one is passed over
                return 1
            low = high = 0
            for i in range(self.length):
                low = values[i] if values[i] < low else low
                high = values[i] if values[i] > high else high
            self.choose(row, low, high)
        return 0

    cdef void choose(self, Py_ssize_t row, float low, float high) noexcept nogil:
        cdef float steps = self.highest - self.lowest, one = 1, stretch
        cdef double scale = (<double>high - low) / (self.highest - self.lowest), zero
        if <float>scale == 0 or isinf(one / <float>scale):
            scale = 0.1
        if scale < SMALLEST_SCALE:
            stretch, scale = SMALLEST_SCALE / <float>scale, SMALLEST_SCALE
            if low == 0:
                high = SMALLEST_SCALE * steps
            elif high == 0:
                low = -SMALLEST_SCALE * steps
            else:
                low, high = low * stretch, high * stretch
        if fabs(<double>self.lowest) - fabs(low / scale) < fabs(<double>self.highest) - fabs(high / scale):
            zero = self.lowest - low / scale
        else:
            zero = self.highest - high / scale
        self.scales[row] = scale
        if isnan(zero):  # from an infinite range; this is what x86-64 converts it to
            self.zero_points[row] = INT32_MIN
        elif self.lowest <= zero <= self.highest:
            self.zero_points[row] = <int64_t>nearbyintf(<float>zero)
        else:
            self.zero_points[row] = self.lowest if zero < self.lowest else self.highest
