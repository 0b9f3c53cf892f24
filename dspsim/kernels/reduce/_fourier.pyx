"""The discrete Fourier transform, as direct sums."""

from libc.stdint cimport uint8_t

from dspsim.kernels._kernel cimport Step


cdef class FourierStep(Step):
    """A part is one bin of one line."""

    cdef const uint8_t[::1] lines, roots
    cdef uint8_t[::1] out
    cdef Py_ssize_t length, bins
    cdef bint is_complex
    cdef double scale

    def __init__(self, out, lines, roots, scale):
        self.out, self.lines, self.roots, self.scale = out.bytes(), lines.bytes(), roots.bytes(), scale
        self.length, self.bins = roots.shape[0], out.shape[len(out.shape) - 1]
        self.is_complex = lines.dtype == out.dtype
        self.parts = out.size
        self.cycles = 4.0 * out.size * self.length

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, j, turn, frequency, length = self.length
        cdef const double* roots = <const double*>&self.roots[0]
        cdef float* out = <float*>&self.out[0]
        cdef const float* line
        cdef double real, imaginary, cosine, sine
        for part in range(first, last):
            line = <const float*>&self.lines[part // self.bins * length * (8 if self.is_complex else 4)]
            frequency, turn, real, imaginary = part % self.bins, 0, 0, 0
            for j in range(length):
                cosine, sine = roots[2 * turn], roots[2 * turn + 1]
                if self.is_complex:
                    real += line[2 * j] * cosine - line[2 * j + 1] * sine
                    imaginary += line[2 * j] * sine + line[2 * j + 1] * cosine
                else:
                    real += line[j] * cosine
                    imaginary += line[j] * sine
                turn += frequency
                if turn >= length:
                    turn -= length
            out[2 * part], out[2 * part + 1] = <float>(real * self.scale), <float>(imaginary * self.scale)
        return 0
