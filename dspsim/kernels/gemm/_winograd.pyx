"""The steps of winograd.py: one transforms the weights, and the other convolves with them."""

from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memset

from dspsim.kernels._isa cimport INT8, POINT_VECTORS, POINTS, InstructionSet, Tiles, padded, type_code
from dspsim.kernels._kernel cimport Step
from dspsim.kernels.gemm._bands cimport Stager
from dspsim.kernels.gemm._driver cimport BandStep

cdef int16_t[6][3] WEIGHT_ROWS = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 6]]


cdef class WinogradStep(BandStep):
    """A part is a block of columns in a band. The bands are whole tiles high, and so may reach below the output."""

    cdef const int16_t[::1] panels
    cdef const int32_t[::1] bias
    cdef Py_ssize_t out_height, across, units, columns, padded_columns, block_columns, block_count, block_tiles
    cdef Py_ssize_t pieces_down, pieces_across, point_bytes, line_sums, products_at, sums_at, spare_at

    def __init__(
        self, InstructionSet isa, Stager stager, runs, uint8_t[::1] out, bands, tiling, packed, double cycles
    ):
        self.set_bands(isa, stager, runs, out, bands)
        self.out_height, self.out_columns, self.units, self.block_columns, self.block_tiles, pieces = tiling
        self.pieces_down, self.pieces_across = pieces
        self.panels, self.bias, self.columns, self.padded_columns = packed
        self.across = (self.width + 3) // 4
        self.block_count = (self.columns + self.block_columns - 1) // self.block_columns
        # A last vector may run past the end of either. An odd number of cache lines keeps the points in different sets.
        self.point_bytes = 64 * ((self.band_lines // 4 * self.across * 4 * self.units + 127) // 64 | 1)
        self.line_sums = 4 * self.across * self.block_columns + 16
        self.products_at = self.staged_bytes + POINTS * self.point_bytes
        self.sums_at = self.products_at + padded(4 * self.block_tiles * POINTS * POINT_VECTORS * isa.lanes)
        self.spare_at = self.sums_at + padded(4 * self.band_lines * self.line_sums)
        self.scratch_bytes = self.spare_at + padded(4 * self.line_sums)
        self.parts = self.images.shape[0] * self.band_count * self.block_count
        self.cycles, self.path = cycles, f"{isa.name} winograd"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, band = -1, lines = 0, most_staged = 0
        for part in range(first, last):
            if part // self.block_count != band:
                band = part // self.block_count
                lines = self.stage(band, scratch, &most_staged)
                self.spread(lines, scratch)
            self.multiply(band, lines, part % self.block_count * self.block_columns, scratch)
        return 0

    cdef void spread(self, Py_ssize_t lines, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t y, x, i, j, pixel_bytes = self.stager.pixel_bytes, line_bytes = self.stager.line_bytes
        cdef Py_ssize_t piece_bytes = 4 * self.units // (self.pieces_down * self.pieces_across)
        cdef uint8_t* factors = scratch + self.staged_bytes
        for y in range(0, lines, 4):
            for x in range(0, self.width, 4):
                for i in range(y, y + 3 * self.pieces_down, 3):
                    for j in range(x, x + 3 * self.pieces_across, 3):
                        self.kernels.spread_tile(
                            scratch + i * line_bytes + j * pixel_bytes, pixel_bytes, line_bytes, factors,
                            self.point_bytes,
                        )
                        factors += piece_bytes

    cdef void multiply(self, Py_ssize_t band, Py_ssize_t lines, Py_ssize_t column, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t line, image = band // self.band_count, first_line = band % self.band_count * self.band_lines
        cdef Py_ssize_t packed_column = self.images[image, 2] * self.padded_columns + column
        cdef Py_ssize_t at = self.images[image, 1] + column
        cdef Py_ssize_t slot = at % self.out_columns * self.run_rows
        cdef Tiles task
        task.factors, task.point_bytes, task.units = scratch + self.staged_bytes, self.point_bytes, self.units
        task.panels = <const uint8_t*>&self.panels[packed_column * POINTS * 2 * self.units]
        task.bias, task.columns = &self.bias[packed_column], min(self.block_columns, self.columns - column)
        task.tiles, task.across, task.block_tiles = lines // 4 * self.across, self.across, self.block_tiles
        task.products, task.sums = <int32_t*>(scratch + self.products_at), <int32_t*>(scratch + self.sums_at)
        task.line_sums = self.line_sums
        self.kernels.multiply_tiles(&task)
        for line in range(min(lines, self.out_height - first_line)):
            self.store(
                task.sums + line * self.line_sums, False,
                &self.out[(at + (first_line + line) * self.width * self.out_columns) * self.itemsize],
                self.width, task.columns, slot, scratch + self.spare_at,
            )


cdef class WinogradPackStep(Step):
    """Makes the panels of Tiles (see simd/isa.h) from 8-bit `weights`, an operand [matrix, column, y, x, channel]."""

    cdef const uint8_t[::1] weights
    cdef int16_t[::1] panels
    cdef Py_ssize_t strides[5]
    cdef Py_ssize_t columns, padded_columns, panel_columns, panel_count, height, width, channels, units
    cdef int16_t zero
    cdef uint8_t flip

    def __init__(
        self, InstructionSet isa, weights, int zero, Py_ssize_t units, Py_ssize_t padded_columns, int16_t[::1] panels
    ):
        self.weights, self.strides, self.panels = weights.bytes(), weights.strides, panels
        matrices, self.columns, self.height, self.width, self.channels = weights.shape
        self.flip = 128 if type_code(weights.dtype) == INT8 else 0  # makes every weight an unsigned byte
        self.zero, self.units, self.padded_columns = zero + self.flip, units, padded_columns
        self.panel_columns = POINT_VECTORS * isa.lanes
        self.panel_count = (self.columns + self.panel_columns - 1) // self.panel_columns
        self.parts, self.cycles, self.path = matrices * self.panel_count, panels.shape[0], "pack"
        # A panel's 3 x 3 taps, and the 6 x 3 values after they are spread along one axis.
        self.scratch_bytes = (9 + 18) * 4 * units * self.panel_columns

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, matrix, column, size, y
        cdef int16_t* taps = <int16_t*>scratch
        cdef int16_t* panel
        for part in range(first, last):
            matrix, column = part // self.panel_count, part % self.panel_count * self.panel_columns
            size = 2 * self.units * min(self.panel_columns, self.padded_columns - column)  # of one tap or point
            panel = &self.panels[(matrix * self.padded_columns + column) * POINTS * 2 * self.units]
            memset(taps, 0, 2 * 9 * size)
            self.gather(&self.weights[matrix * self.strides[0]], column, size, taps)
            spread_weights(taps, 3 * size, taps + 9 * size)
            for y in range(6):
                spread_weights(taps + (9 + 3 * y) * size, size, panel + 6 * y * size)
        return 0

    cdef void gather(self, const uint8_t* matrix, Py_ssize_t first, Py_ssize_t size, int16_t* taps) noexcept nogil:
        """A panel's weights less their zero point, as [tap of a piece][piece][unit][column]."""
        cdef Py_ssize_t column, y, x, _, step = self.strides[4], unit_size = size // self.units
        cdef Py_ssize_t pieces_across = (self.width + 2) // 3, pairs = self.channels // 2
        cdef Py_ssize_t piece_size = size // ((self.height + 2) // 3 * pieces_across)
        cdef const uint8_t* source
        cdef int16_t* out
        cdef int16_t zero = self.zero
        cdef uint8_t flip = self.flip
        for y in range(self.height):
            for x in range(self.width):
                for column in range(first, min(first + self.panel_columns, self.columns)):
                    source = matrix + column * self.strides[1] + y * self.strides[2] + x * self.strides[3]
                    out = taps + (y % 3 * 3 + x % 3) * size + (y // 3 * pieces_across + x // 3) * piece_size
                    out += 2 * (column - first)
                    for _ in range(pairs):
                        out[0], out[1] = (source[0] ^ flip) - zero, (source[step] ^ flip) - zero
                        source += 2 * step
                        out += unit_size
                    if self.channels % 2:
                        out[0] = (source[0] ^ flip) - zero


cdef void spread_weights(const int16_t* taps, Py_ssize_t size, int16_t* points) noexcept nogil:
    """Three runs of `size` weights along one axis become the six runs of factors at its points."""
    cdef Py_ssize_t point, i
    cdef int16_t a, b, c
    for point in range(6):
        a, b, c = WEIGHT_ROWS[point][0], WEIGHT_ROWS[point][1], WEIGHT_ROWS[point][2]
        for i in range(size):
            points[point * size + i] = a * taps[i] + b * taps[size + i] + c * taps[2 * size + i]
