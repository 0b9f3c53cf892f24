"""Max pooling of 8-bit channels-last images."""

from libc.stdint cimport uint8_t

from dspsim.kernels._kernel cimport Step


cdef extern from "spatial/byte_pool.h" nogil:
    void pool_pixel(uint8_t*, const uint8_t*, Py_ssize_t, uint8_t, const Py_ssize_t*, const Py_ssize_t*)

cdef struct Axis:
    Py_ssize_t size, outputs, taps, stride, padding, dilation


cdef inline Py_ssize_t taps_inside(const Axis* axis, Py_ssize_t output, Py_ssize_t* first) noexcept nogil:
    """How many of this output's taps lie in the image. `first` is set to the position of the first of them."""
    cdef Py_ssize_t start = output * axis.stride - axis.padding, skipped = 0, taps = axis.taps
    if start < 0:
        skipped = (axis.dilation - 1 - start) // axis.dilation
    if start + (taps - 1) * axis.dilation >= axis.size:
        taps = (axis.size - start + axis.dilation - 1) // axis.dilation
    first[0] = start + skipped * axis.dilation
    return max(taps - skipped, 0)


cdef class ByteMaxPoolStep(Step):
    """A part is one output line."""

    cdef const uint8_t[::1] source
    cdef uint8_t[::1] out
    cdef Axis axes[2]
    cdef Py_ssize_t channels
    cdef uint8_t flip

    def __init__(self, out, source, taps, window):
        self.out, self.source, self.channels = out.bytes(), source.bytes(), out.shape[3]
        self.flip = 0x80 if out.dtype.kind == "i" else 0
        self.cycles = out.size / 12.0
        for i in range(2):
            self.axes[i] = Axis(
                source.shape[1 + i], out.shape[1 + i], taps[i], window.stride[i], window.padding[i], window.dilation[i]
            )
            self.cycles *= min(taps[i], source.shape[1 + i])
        self.parts = out.shape[0] * out.shape[1]

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t line, pixel, top, left, channels = self.channels
        cdef Py_ssize_t taps[2]
        cdef Py_ssize_t steps[2]
        cdef const uint8_t* corner
        cdef uint8_t* out = &self.out[first * self.axes[1].outputs * channels]
        steps[0], steps[1] = self.axes[0].dilation * self.axes[1].size * channels, self.axes[1].dilation * channels
        for line in range(first, last):
            taps[0] = taps_inside(&self.axes[0], line % self.axes[0].outputs, &top)
            top += line // self.axes[0].outputs * self.axes[0].size
            for pixel in range(self.axes[1].outputs):
                taps[1] = taps_inside(&self.axes[1], pixel, &left)
                corner = &self.source[(top * self.axes[1].size + left) * channels if taps[0] and taps[1] else 0]
                pool_pixel(out, corner, channels, self.flip, taps, steps)
                out += channels
        return 0
