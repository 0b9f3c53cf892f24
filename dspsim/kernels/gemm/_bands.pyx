"""Copies lines of an image into scratch memory, padded and in a product's format. No kernel then meets a border."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from dspsim.kernels._isa cimport InstructionSet, type_code


cdef class Stager:
    """`image` is an operand [..., height, width, channels] with adjacent channels. See Encoding in encoding.py.

    A staged line has `phases` runs of `phase_pixels`: padded column i is pixel i // phases of run i % phases.
    """

    def __init__(self, InstructionSet isa, image, encoding, padding, Py_ssize_t phases, Py_ssize_t phase_pixels):
        self.kernels = isa.kernels
        self.source = image.bytes()
        self.format, self.offset, self.fill = encoding.rows.format, encoding.row_offset, encoding.row_rest & 255
        self.type, self.itemsize = type_code(image.dtype), image.dtype.itemsize
        *_, self.height, self.width, self.channels = image.shape
        *_, line, pixel, _ = image.strides
        self.line_stride, self.pixel_stride = line * self.itemsize, pixel * self.itemsize
        self.top, self.left = padding
        self.phases, self.phase_pixels = phases, phase_pixels
        self.width = max(0, min(self.width, phases * phase_pixels - self.left))
        self.pixel_bytes = self.channels * encoding.rows.itemsize
        self.line_bytes = phases * phase_pixels * self.pixel_bytes

    cdef void stage(
        self, Py_ssize_t image, Py_ssize_t first, Py_ssize_t lines, uint8_t* staged, bint fresh
    ) noexcept nogil:
        """`first` counts the padding. Unless `fresh`, the sides are still padded from a call with as many lines."""
        cdef Py_ssize_t start = min(max(self.top - first, 0), lines), phase, column, pixels
        cdef Py_ssize_t stop = max(min(self.top + self.height - first, lines), start)
        if fresh and self.width < self.phases * self.phase_pixels:
            memset(staged, self.fill, lines * self.line_bytes)
        else:
            memset(staged, self.fill, start * self.line_bytes)
            memset(staged + stop * self.line_bytes, self.fill, (lines - stop) * self.line_bytes)
        if start == stop or not self.width or not self.channels:
            return
        cdef const uint8_t* source = &self.source[image + (first + start - self.top) * self.line_stride]
        for column in range(min(self.phases, self.width)):
            phase, pixels = (self.left + column) % self.phases, (self.left + column) // self.phases
            stage_block(
                self,
                source + column * self.pixel_stride,
                staged + start * self.line_bytes + (phase * self.phase_pixels + pixels) * self.pixel_bytes,
                stop - start,
                (self.width - column + self.phases - 1) // self.phases,
            )


cdef void stage_block(
    Stager s, const uint8_t* source, uint8_t* staged, Py_ssize_t lines, Py_ssize_t pixels
) noexcept nogil:
    """In as few and as long runs as the strides allow."""
    cdef Py_ssize_t line, step = s.pixel_stride * s.phases, count = pixels * s.channels
    if pixels > 1 and step != s.channels * s.itemsize:
        for line in range(lines):
            s.kernels.stage(
                s.format, s.type, s.offset, source + line * s.line_stride, step,
                staged + line * s.line_bytes, s.pixel_bytes, pixels, s.channels,
            )
    elif s.line_stride == count * s.itemsize and s.line_bytes == pixels * s.pixel_bytes:
        s.kernels.stage(s.format, s.type, s.offset, source, 0, staged, 0, 1, lines * count)
    else:
        s.kernels.stage(s.format, s.type, s.offset, source, s.line_stride, staged, s.line_bytes, lines, count)
