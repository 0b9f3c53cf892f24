"""The loops behind the bounds of sum_bounds.py, and the steps that check one at run time."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from dspsim.kernels._isa cimport InstructionSet, Isa, Quantized, type_code
from dspsim.kernels._kernel cimport Step

cdef enum:
    RUN = 16384  # elements whose sum fits int32

ctypedef fused weight:
    signed char
    uint8_t
    int16_t


def signed_sums(const weight[:, ::1] weights, int16_t zero, bint squares, int64_t[:, ::1] sums):
    """For each row, adds up the positive and the negative values of `weights - zero` apart.

    The values must fit int16, or with `squares`, which keep their signs, be at most 255 in magnitude.
    """
    cdef Py_ssize_t row, start, i
    cdef int32_t positives, negatives
    cdef int16_t term, positive, negative  # so that compilers take eight at a time
    cdef const weight* values
    for row in range(weights.shape[0]):
        for start in range(0, weights.shape[1], RUN):
            values = &weights[row, start]
            positives = negatives = 0
            for i in range(min(<Py_ssize_t>RUN, weights.shape[1] - start)):
                term = values[i] - zero
                positive = term if term > 0 else 0
                negative = term - positive
                if squares:
                    positives += positive * positive
                    negatives -= negative * negative
                else:
                    positives += positive
                    negatives += negative
            sums[row, 0] += positives
            sums[row, 1] += negatives


cdef class EnergyStep(Step):
    """Sets `within[0]` to whether, in every pixel, the squares of `value - zero` add up to at most `limit`."""

    cdef const Isa* kernels
    cdef const uint8_t[::1] image
    cdef const int64_t[::1] lines
    cdef uint8_t[::1] within
    cdef Quantized values
    cdef Py_ssize_t width, pixel_stride, channels
    cdef int64_t limit

    def __init__(
        self, InstructionSet isa, image, const int64_t[::1] lines, int zero, int64_t limit, uint8_t[::1] within
    ):
        self.kernels, self.image, self.lines, self.limit, self.within = isa.kernels, image.bytes(), lines, limit, within
        self.values = Quantized(NULL, type_code(image.dtype), zero, 1)
        *_, self.width, self.channels = image.shape
        *_, self.pixel_stride, _ = image.strides
        self.cycles, self.path = image.size / isa.lanes, "bound check"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Quantized values = self.values
        cdef int32_t moments[2]
        cdef int64_t zero = values.zero, largest = 0
        cdef Py_ssize_t line, pixel
        for line in range(self.lines.shape[0]):
            for pixel in range(self.width):
                values.data = &self.image[self.lines[line] + pixel * self.pixel_stride]
                self.kernels.moments(&values, self.channels, moments)
                largest = max(largest, moments[1] - 2 * zero * moments[0] + self.channels * zero * zero)
        self.within[0] = largest <= self.limit
        return 0


cdef class GuardedStep(Step):
    """Runs `step` only while `flag[0]` is `wanted`."""

    cdef Step step
    cdef const uint8_t[::1] flag
    cdef bint wanted

    def __init__(self, Step step, const uint8_t[::1] flag, bint wanted):
        self.step, self.flag, self.wanted = step, flag, wanted
        self.parts, self.cycles, self.scratch_bytes = step.parts, step.cycles, step.scratch_bytes
        self.path = step.path if wanted else f"if past the bound, {step.path}"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        return self.step.run(first, last, scratch) if self.flag[0] == self.wanted else 0
