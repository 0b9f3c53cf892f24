"""The steps behind every matrix product and convolution: stage a band of lines, multiply, requantize."""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from dspsim.kernels._isa cimport CHAINED, FUSED, ORDERED, Depthwise, InstructionSet, Product, padded
from dspsim.kernels.gemm._bands cimport Stager


cdef class BandStep(Step):
    """Works on bands of output lines. See Bands in bands.py. Without an epilogue the output is the sums."""

    cdef int set_bands(self, InstructionSet isa, Stager stager, runs, uint8_t[::1] out, bands) except -1:
        self.kernels, self.stager, self.out = isa.kernels, stager, out
        self.epilogue, self.run_rows = runs
        self.images, self.height, self.width, self.band_lines = bands.images, bands.height, bands.width, bands.lines
        self.line_step, self.extent = bands.line_step, bands.extent
        self.band_count = (self.height + self.band_lines - 1) // self.band_lines
        self.staged_bytes = padded(bands.staged_lines * stager.line_bytes)
        self.itemsize = 4 if self.epilogue is None else self.epilogue.itemsize
        return 0

    cdef Py_ssize_t stage(self, Py_ssize_t band, uint8_t* staged, Py_ssize_t* most_staged) noexcept nogil:
        """Returns the band's number of output lines. `most_staged` starts at 0 and tracks how much is padded."""
        cdef Py_ssize_t line = band % self.band_count * self.band_lines
        cdef Py_ssize_t lines = min(self.band_lines, self.height - line)
        self.stager.stage(
            self.images[band // self.band_count, 0], line * self.line_step, (lines - 1) * self.line_step + self.extent,
            staged, lines > most_staged[0],
        )
        most_staged[0] = max(most_staged[0], lines)
        return lines

    cdef void finish(
        self, const int32_t* sums, bint floats, uint8_t* out, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t slot
    ) noexcept nogil:
        """`slot` is where the parameters of these columns begin, if they differ by channel."""
        cdef Py_ssize_t done = 0, count = rows * columns, run = self.run_rows * columns if self.run_rows else count
        if self.epilogue is None:
            memcpy(out, sums, 4 * count)
            return
        while done < count:
            self.kernels.requantize(
                &self.epilogue.requantizer, sums + done, floats, out + done * self.itemsize,
                min(run, count - done), slot,
            )
            done += run

    cdef void store(
        self, const int32_t* sums, bint floats, uint8_t* out, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t slot,
        uint8_t* spare,
    ) noexcept nogil:
        """`finish` for what may be only some of the output's columns. `spare` is as large as the sums."""
        cdef Py_ssize_t row, stride = self.out_columns * self.itemsize
        if self.epilogue is None:
            for row in range(rows):
                self.finish(sums + row * columns, floats, out + row * stride, 1, columns, slot)
        elif columns == self.out_columns or rows == 1:
            self.finish(sums, floats, out, rows, columns, slot)
        else:  # one long run requantizes faster than many short ones
            self.finish(sums, floats, spare, rows, columns, slot)
            for row in range(rows):
                memcpy(out + row * stride, spare + row * columns * self.itemsize, columns * self.itemsize)


cdef class ProductStep(BandStep):
    """A part is a block of columns in a band. Its sums are made and requantized `block_rows` at a time."""

    cdef const uint32_t[::1] row_offsets, unit_offsets, firsts
    cdef const uint8_t[::1] panels
    cdef const int32_t[::1] terms
    cdef Py_ssize_t units, columns, padded_columns, block_rows, block_columns, block_count, block_bytes
    cdef int32_t column_rest
    cdef int format, unit_bytes

    def __init__(
        self, InstructionSet isa, Stager stager, runs, uint8_t[::1] out, bands, blocks, packed, encoding
    ):
        self.set_bands(isa, stager, runs, out, bands)
        self.row_offsets, self.unit_offsets, self.units = blocks.row_offsets, blocks.unit_offsets, blocks.units
        self.block_rows, self.block_columns, self.out_columns = blocks.rows, blocks.columns, blocks.out_columns
        self.panels, self.terms, self.columns, self.padded_columns = packed
        self.firsts = blocks.firsts
        self.column_rest = encoding.column_rest
        self.format, self.unit_bytes = encoding.format, encoding.column_unit_bytes
        self.block_count = (self.columns + self.block_columns - 1) // self.block_columns
        self.block_bytes = padded(4 * self.block_rows * self.block_columns)
        self.parts = self.images.shape[0] * self.band_count * self.block_count
        rows = self.images.shape[0] * (self.height * self.width + 1.0)  # the extra one is for reading the weights
        self.cycles = (self.units * 0.5 + 4) / isa.lanes * self.padded_columns * rows
        self.scratch_bytes = self.staged_bytes + 2 * self.block_bytes + 4 * self.row_offsets.shape[0]
        self.path = f"{isa.name} gemm {encoding.name}"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef int32_t* row_terms = <int32_t*>(scratch + self.staged_bytes + 2 * self.block_bytes)
        cdef Py_ssize_t part, band = -1, rows = 0, row, most_staged = 0
        for part in range(first, last):
            if part // self.block_count != band:
                band = part // self.block_count
                rows = self.stage(band, scratch, &most_staged) * self.width
                for row in range(rows if self.column_rest else 0):
                    row_terms[row] = -self.column_rest * self.kernels.sum_staged(
                        self.stager.format, False, scratch + self.row_offsets[row], self.stager.channels
                    )
            self.multiply(band, rows, part % self.block_count * self.block_columns, row_terms, scratch)
        return 0

    cdef void multiply(
        self, Py_ssize_t band, Py_ssize_t rows, Py_ssize_t column, const int32_t* row_terms, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t image = band // self.band_count, row = 0
        cdef Py_ssize_t packed_column = self.images[image, 2] * self.padded_columns + column
        cdef Py_ssize_t at = self.images[image, 1] + column
        cdef Py_ssize_t slot = at % self.out_columns * self.run_rows
        at += band % self.band_count * self.band_lines * self.width * self.out_columns
        cdef Product product
        product.staged, product.unit_offsets, product.units = scratch, &self.unit_offsets[0], self.units
        if self.format == CHAINED:
            product.panels, product.firsts = &self.panels[0], &self.firsts[packed_column // self.kernels.panel_columns]
        else:
            product.panels = &self.panels[packed_column * self.units * self.unit_bytes]
        product.column_terms = &self.terms[packed_column]
        product.sums = <int32_t*>(scratch + self.staged_bytes)
        product.columns = min(self.block_columns, self.columns - column)
        while row < rows:
            product.rows = min(self.block_rows, rows - row)
            product.row_offsets = &self.row_offsets[row]
            product.row_terms = row_terms + row if self.column_rest else NULL
            self.kernels.multiply(self.format, &product)
            self.store(
                product.sums, self.format == ORDERED or self.format == FUSED,
                &self.out[(at + row * self.out_columns) * self.itemsize], product.rows, product.columns, slot,
                <uint8_t*>product.sums + self.block_bytes,
            )
            row += product.rows


cdef class DepthwiseStep(BandStep):
    """A part is a band. The micro-kernel takes `merged` output lines as one, so that a short line fills its vectors."""

    cdef const uint32_t[::1] taps
    cdef const int16_t[:, ::1] weights
    cdef const int32_t[::1] bias
    cdef Py_ssize_t merged

    def __init__(
        self,
        InstructionSet isa,
        Stager stager,
        runs,
        uint8_t[::1] out,
        bands,
        Py_ssize_t merged,
        const uint32_t[::1] taps,
        const int16_t[:, ::1] weights,
        const int32_t[::1] bias,
    ):
        self.set_bands(isa, stager, runs, out, bands)
        self.merged, self.taps, self.weights, self.bias = merged, taps, weights, bias
        self.parts = self.images.shape[0] * self.band_count
        self.cycles = (taps.shape[0] * 0.5 + 4) / isa.lanes * out.shape[0] / self.itemsize
        self.staged_bytes += padded(merged * stager.line_bytes)
        self.scratch_bytes = self.staged_bytes + padded(4 * (self.band_lines + merged) * self.width * stager.channels)
        self.path = f"{isa.name} depthwise"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t band, lines, at, most_staged = 0, length = self.width * self.stager.channels
        cdef Depthwise task
        task.staged, task.sums = <const int16_t*>scratch, <int32_t*>(scratch + self.staged_bytes)
        task.weights, task.bias, task.period = &self.weights[0, 0], &self.bias[0], self.bias.shape[0]
        task.taps, task.tap_count = &self.taps[0], self.taps.shape[0]
        task.length, task.line_stride = self.merged * length, self.merged * self.line_step * self.stager.line_bytes // 2
        for band in range(first, last):
            lines = self.stage(band, scratch, &most_staged)
            task.lines = (lines + self.merged - 1) // self.merged
            self.kernels.depthwise(&task)
            at = self.images[band // self.band_count, 1] + band % self.band_count * self.band_lines * length
            self.finish(task.sums, False, &self.out[at * self.itemsize], lines * self.width, self.stager.channels, 0)
        return 0
