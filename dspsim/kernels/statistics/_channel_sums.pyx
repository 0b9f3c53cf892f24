"""One pass over a tensor and its reference gives all the sums of each channel."""

from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t

cdef enum:
    WIDTH = 64  # channels at a time. Their sums are on the stack, so the compiler can vectorise across them
    DEPTH = 256  # rows that are summed in float32, before the sums move to float64
    GROUP = 4  # rows that are summed in registers
    SUMS = 7

ctypedef fused element:
    int8_t
    uint8_t
    int16_t
    uint16_t
    float


cdef inline void widen_as(const element* source, float* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        out[index] = source[index]


cdef inline void widen(const uint8_t* row, int kind, Py_ssize_t first, float* out, Py_ssize_t count) noexcept nogil:
    if kind == 0:
        widen_as(<const int8_t*>row + first, out, count)
    elif kind == 1:
        widen_as(row + first, out, count)
    elif kind == 2:
        widen_as(<const int16_t*>row + first, out, count)
    elif kind == 3:
        widen_as(<const uint16_t*>row + first, out, count)
    else:
        widen_as(<const float*>row + first, out, count)


def add_sums(
    const uint8_t[:, :, :] ours,
    int our_kind,
    float our_scale,
    float our_zero,
    const uint8_t[:, :, :] theirs,
    int their_kind,
    float their_scale,
    float their_zero,
    float lowest,
    float highest,
    const float[::1] pivots,
    double[:, ::1] sums,
):
    """`ours` and `theirs` are [samples, rows, bytes], and the bytes of a row lie together."""
    cdef float[SUMS][WIDTH] partial
    cdef float[GROUP][WIDTH] stored, reference
    cdef float[WIDTH] pivot
    cdef float[GROUP] counts  # 1, or 0 for a row past the last
    cdef float value, error, centred, at_limit, s0, s1, s2, s3, s4, s5, s6
    cdef Py_ssize_t per_sample = ours.shape[1], rows = ours.shape[0] * per_sample, channels = pivots.shape[0]
    cdef Py_ssize_t block, strip, group, member, first, width, sample, row, channel, which
    with nogil:
        for block in range((rows + DEPTH - 1) // DEPTH):
            for strip in range((channels + WIDTH - 1) // WIDTH):
                first = strip * WIDTH
                width = min(<Py_ssize_t>WIDTH, channels - first)
                for channel in range(width):
                    pivot[channel] = pivots[first + channel]
                    for which in range(SUMS):
                        partial[which][channel] = 0
                sample, row = block * DEPTH // per_sample, block * DEPTH % per_sample
                for group in range(block * DEPTH // GROUP, (min(rows, (block + 1) * DEPTH) + GROUP - 1) // GROUP):
                    for member in range(GROUP):
                        widen(&ours[sample, row, 0], our_kind, first, stored[member], width)
                        widen(&theirs[sample, row, 0], their_kind, first, reference[member], width)
                        counts[member] = group * GROUP + member < rows
                        if group * GROUP + member + 1 < rows:
                            row += 1
                            if row == per_sample:
                                sample, row = sample + 1, 0
                    for channel in range(width):
                        s0 = s1 = s2 = s3 = s4 = s5 = s6 = 0
                        for member in range(GROUP):
                            value = (reference[member][channel] - their_zero) * their_scale
                            error = ((stored[member][channel] - our_zero) * our_scale - value) * counts[member]
                            centred = (value - pivot[channel]) * counts[member]
                            value = stored[member][channel]
                            at_limit = <int>((value == lowest) | (value == highest)) * counts[member]
                            s0 += centred
                            s1 += centred * centred
                            s2 += error
                            s3 += error * error
                            s4 += error * centred
                            s5 += at_limit
                            s6 += at_limit * (error * error)
                        partial[0][channel] += s0
                        partial[1][channel] += s1
                        partial[2][channel] += s2
                        partial[3][channel] += s3
                        partial[4][channel] += s4
                        partial[5][channel] += s5
                        partial[6][channel] += s6
                for which in range(SUMS):
                    for channel in range(width):
                        sums[which, first + channel] += partial[which][channel]
