"""Convolution in three dimensions that adds each output's products in order, for a tile of outputs at a time."""

from libc.stdint cimport int64_t, uint8_t

from dspsim.kernels._isa cimport InstructionSet, Isa
from dspsim.kernels._kernel cimport Step
from dspsim.kernels.precision cimport FLOAT32, FLOAT64, float4, float4_of, number, rounded

cdef enum:  # as in float_convolution.py
    PIXELS = 4
    LANES = 8

ctypedef struct Tap:
    Py_ssize_t source, weight  # offsets in elements

ctypedef struct Tile:  # pixels of one row that use the same taps; one may appear several times
    Py_ssize_t source[PIXELS]
    Py_ssize_t out[PIXELS]
    Tap* taps
    Py_ssize_t tap_count


cdef class ConvolutionStep(Step):
    """A part is a tile, in all its channels."""

    cdef const Isa* kernels
    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source, weights, bias
    cdef const int64_t[:, ::1] planes, rows, columns, tiles
    cdef Py_ssize_t size[3]
    cdef Py_ssize_t kernel[3]
    cdef Py_ssize_t step[3]
    cdef Py_ssize_t tap_step[3]
    cdef Py_ssize_t groups, depth, filters, tap_pitch  # `depth` and `filters` are one group's channels in and out
    cdef int kind, rounding
    cdef bint taps_outermost, bias_last, depthwise, fused

    def __init__(
        self, InstructionSet isa, memory, codes, source_shape, weight_shape, Py_ssize_t filters, taps, tiles, flags
    ):
        self.kernels = isa.kernels
        self.out, self.source, self.weights, self.bias = memory
        self.kind, self.rounding = codes
        self.taps_outermost, self.bias_last, self.depthwise, self.fused = flags
        self.planes, self.rows, self.columns = [axis.table for axis in taps]
        self.tiles = tiles
        for axis in range(3):
            self.size[axis], self.kernel[axis] = source_shape[1 + axis], weight_shape[3 + axis]
            self.step[axis], self.tap_step[axis] = taps[axis].step, taps[axis].tap_step
        self.tap_pitch, self.depth, self.filters = weight_shape[6], weight_shape[2], filters
        self.groups = self.tap_pitch if self.depthwise else weight_shape[0]
        self.parts = source_shape[0] * self.planes.shape[0] * self.rows.shape[0] * len(tiles)
        self.scratch_bytes = self.kernel[0] * self.kernel[1] * self.kernel[2] * sizeof(Tap)
        self.cycles = self.parts * (50.0 + len(self.weights) / 8.0)

    cdef void locate(self, Tile* tile, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t line = part // self.tiles.shape[0], z, y, x, i, column = 0
        cdef Py_ssize_t row = line % self.rows.shape[0], plane = line // self.rows.shape[0] % self.planes.shape[0]
        cdef Py_ssize_t image = line // self.rows.shape[0] // self.planes.shape[0], channels = self.groups * self.depth
        cdef Py_ssize_t pixel = (image * self.size[0] + self.planes[plane, 0]) * self.size[1] + self.rows[row, 0], tap
        for i in range(PIXELS):
            column = self.tiles[part % self.tiles.shape[0], i]
            tile.source[i] = (pixel * self.size[2] + self.columns[column, 0]) * channels
            tile.out[i] = (line * self.columns.shape[0] + column) * self.groups * self.filters
        i = 0
        for z in range(self.planes[plane, 1]):
            for y in range(self.rows[row, 1]):
                pixel = (z * self.step[0] * self.size[1] + y * self.step[1]) * self.size[2]
                tap = (self.planes[plane, 2] + z * self.tap_step[0]) * self.kernel[1]
                tap = (tap + self.rows[row, 2] + y * self.tap_step[1]) * self.kernel[2] + self.columns[column, 2]
                for x in range(self.columns[column, 1]):
                    tile.taps[i].source = (pixel + x * self.step[2]) * channels
                    tile.taps[i].weight = (tap + x * self.tap_step[2]) * self.tap_pitch
                    i += 1
        tile.tap_count = i

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Tile tile
        cdef Py_ssize_t part
        tile.taps = <Tap*>scratch
        for part in range(first, last):
            self.locate(&tile, part)
            if self.depthwise:
                convolve_depthwise(self, &tile)
            elif self.kind == FLOAT32:
                convolve(self, &tile, <float*>&self.out[0])
            elif self.kind == FLOAT64:
                convolve(self, &tile, <double*>&self.out[0])
            else:
                convolve(self, &tile, <int64_t*>&self.out[0])
        return 0


cdef void convolve(ConvolutionStep step, const Tile* tile, number* out) noexcept nogil:
    cdef number sums[PIXELS * LANES]
    cdef number bias[LANES]
    cdef const number* weights = <const number*>&step.weights[0]
    cdef const number* source = <const number*>&step.source[0]
    cdef Py_ssize_t pitch = step.kernel[0] * step.kernel[1] * step.kernel[2] * LANES
    cdef Py_ssize_t group, block, first, lanes, pixel, i
    for group in range(step.groups):
        for block in range((step.filters + LANES - 1) // LANES):
            first, lanes = group * step.filters + block * LANES, min(step.filters - block * LANES, <Py_ssize_t>LANES)
            for i in range(LANES):
                bias[i] = (<const number*>&step.bias[0])[first + i] if i < lanes else 0
            for pixel in range(PIXELS):
                for i in range(LANES):
                    sums[pixel * LANES + i] = 0 if step.bias_last else bias[i]
            if number is float and step.fused:
                add_fused_products(step, tile, <float*>sums, <const float*>source, <const float*>weights, pitch)
            elif number is float and not step.rounding:
                add_float_products(step, tile, <float4*>sums, <const float*>source, <const float*>weights, pitch)
            else:
                add_products(step, tile, &sums[0], source, weights, pitch)
            if step.bias_last:
                for pixel in range(PIXELS):
                    for i in range(LANES):
                        sums[pixel * LANES + i] += bias[i]
            for pixel in range(PIXELS):
                for i in range(LANES):
                    if i < lanes:
                        out[tile.out[pixel] + first + i] = sums[pixel * LANES + i]
            weights += step.depth * pitch
        source += step.depth


cdef void add_products(
    ConvolutionStep step, const Tile* tile, number* sums, const number* source, const number* weights, Py_ssize_t pitch
) noexcept nogil:
    cdef Py_ssize_t term, tap, channel, pixel, i
    cdef number product
    for term in range(tile.tap_count * step.depth):
        tap = term // step.depth if step.taps_outermost else term % tile.tap_count
        channel = term % step.depth if step.taps_outermost else term // tile.tap_count
        for pixel in range(PIXELS):
            for i in range(LANES):
                product = source[tile.source[pixel] + tile.taps[tap].source + channel]
                product *= weights[channel * pitch + tile.taps[tap].weight + i]
                if step.rounding:
                    product = <number>rounded(product, step.rounding)
                    sums[pixel * LANES + i] = <number>rounded(sums[pixel * LANES + i] + product, step.rounding)
                else:
                    sums[pixel * LANES + i] += product


cdef void add_fused_products(
    ConvolutionStep step, const Tile* tile, float* sums, const float* source, const float* weights, Py_ssize_t pitch
) noexcept nogil:
    cdef float values[PIXELS * LANES]
    cdef float factors[PIXELS * LANES]
    cdef Py_ssize_t outer, inner, tap, channel, pixel, i
    for outer in range(tile.tap_count if step.taps_outermost else step.depth):
        for inner in range(step.depth if step.taps_outermost else tile.tap_count):
            tap = outer if step.taps_outermost else inner
            channel = inner if step.taps_outermost else outer
            for pixel in range(PIXELS):
                for i in range(LANES):
                    values[pixel * LANES + i] = source[tile.source[pixel] + tile.taps[tap].source + channel]
                    factors[pixel * LANES + i] = weights[channel * pitch + tile.taps[tap].weight + i]
            step.kernels.multiply_add(values, factors, sums, sums, PIXELS * LANES)


cdef inline void add_term(float4* sums, const float** pixels, Py_ssize_t at, const float* weights) noexcept nogil:
    cdef int pixel
    for pixel in range(PIXELS):
        sums[2 * pixel] += (<const float4*>weights)[0] * pixels[pixel][at]
        sums[2 * pixel + 1] += (<const float4*>weights)[1] * pixels[pixel][at]


cdef void add_float_products(
    ConvolutionStep step, const Tile* tile, float4* totals, const float* source, const float* weights, Py_ssize_t pitch
) noexcept nogil:
    cdef float4 sums[2 * PIXELS]
    cdef const float* pixels[PIXELS]
    cdef const Tap* taps = tile.taps
    cdef Py_ssize_t tap, channel, i
    for i in range(PIXELS):
        pixels[i] = source + tile.source[i]
        sums[2 * i], sums[2 * i + 1] = totals[2 * i], totals[2 * i + 1]
    if step.taps_outermost or tile.tap_count == 1:
        for tap in range(tile.tap_count):
            for channel in range(step.depth):
                add_term(sums, pixels, taps[tap].source + channel, weights + channel * pitch + taps[tap].weight)
    else:
        for channel in range(step.depth):
            for tap in range(tile.tap_count):
                add_term(sums, pixels, taps[tap].source + channel, weights + channel * pitch + taps[tap].weight)
    for i in range(2 * PIXELS):
        totals[i] = sums[i]


cdef inline void add_fused_term(
    const Isa* kernels, float4* sums, const float* source, const Tile* tile, float4 weights
) noexcept nogil:
    """Through copies, so that the caller's sums can stay in registers."""
    cdef float4 values[PIXELS]
    cdef float4 factors[PIXELS]
    cdef float4 totals[PIXELS]
    cdef int pixel
    for pixel in range(PIXELS):
        values[pixel] = (<const float4*>(source + tile.source[pixel]))[0]
        factors[pixel], totals[pixel] = weights, sums[pixel]
    kernels.multiply_add(<float*>values, <float*>factors, <float*>totals, <float*>totals, 4 * PIXELS)
    for pixel in range(PIXELS):
        sums[pixel] = totals[pixel]


cdef void convolve_depthwise(ConvolutionStep step, const Tile* tile) noexcept nogil:
    """Four channels at a time. The last four may overlap those before."""
    cdef float4 sums[PIXELS]
    cdef const float* bias = <const float*>&step.bias[0]
    cdef const float* source
    cdef const float4* weights
    cdef Py_ssize_t block, channel, pixel, tap
    for block in range((step.groups + 3) // 4):
        channel = min(4 * block, step.groups - 4)
        for pixel in range(PIXELS):
            sums[pixel] = float4_of(0, 0, 0, 0) if step.bias_last else (<const float4*>(bias + channel))[0]
        for tap in range(tile.tap_count):
            source = <const float*>&step.source[0] + tile.taps[tap].source + channel
            weights = <const float4*>(<const float*>&step.weights[0] + tile.taps[tap].weight + channel)
            if step.fused:
                add_fused_term(step.kernels, sums, source, tile, weights[0])
                continue
            for pixel in range(PIXELS):
                sums[pixel] += (<const float4*>(source + tile.source[pixel]))[0] * weights[0]
        for pixel in range(PIXELS):
            if step.bias_last:
                sums[pixel] += (<const float4*>(bias + channel))[0]
            (<float4*>(<float*>&step.out[0] + tile.out[pixel] + channel))[0] = sums[pixel]
