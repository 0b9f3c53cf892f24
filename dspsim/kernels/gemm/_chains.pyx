"""Sorts the units of one panel into chains, whose 16-bit sums cannot overflow. See chains.py."""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t
from libc.string cimport memcpy

import numpy

cdef enum:
    COLUMNS = 16
    LANES = 32  # 16-bit sums: each takes one pair of a column's four weights
    ENTRY_BYTES = 64
    PAIR_LIMIT = 128  # on a pair's sum: 255 * 128 fits int16
    LANE_LIMIT = 257  # on the magnitudes in a lane of a chain: 255 * 257 is the width of int16's range
    MOST_PIECES = 4  # of one unit, whose weights are within 255 of 0
    MISSES = 16  # pieces that fail to fit before a chain is closed

ctypedef fused weight:
    int8_t
    uint8_t


cdef struct Piece:
    # A unit's weights, or as much of them as the 8-bit multiply-add takes without saturating.
    int16_t words[LANES]  # each holds a pair of int8
    int16_t magnitudes[LANES]
    int16_t sums[LANES]
    int32_t offset  # of the unit in a column
    bint placed


cdef inline int16_t clamp(int16_t value, int16_t low, int16_t high) noexcept nogil:
    value = low if value < low else value
    return high if value > high else value


cdef inline int16_t magnitude(int16_t value) noexcept nogil:
    cdef int16_t negated = -value
    return negated if negated > value else value


cdef Py_ssize_t cut(const weight* weights, int16_t zero, int32_t offset, Piece* pieces) noexcept nogil:
    """Returns the number of pieces, which add up to the unit: usually one.

    A unit of zeros has none, unless it is the first: each panel needs a chain.
    """
    cdef int16_t firsts[LANES]
    cdef int16_t seconds[LANES]
    cdef int16_t first, second, left = offset == 0
    cdef Py_ssize_t lane, count = 0
    for lane in range(LANES):
        firsts[lane], seconds[lane] = weights[2 * lane] - zero, weights[2 * lane + 1] - zero
        left |= firsts[lane] | seconds[lane]
    while left:
        left = 0
        for lane in range(LANES):
            first = clamp(firsts[lane], -128, 127)
            second = clamp(clamp(seconds[lane], -128, 127), -PAIR_LIMIT - first, PAIR_LIMIT - first)
            pieces[count].words[lane] = first & 255 | second * 256
            pieces[count].magnitudes[lane] = magnitude(first) + magnitude(second)
            pieces[count].sums[lane] = first + second
            firsts[lane] -= first
            seconds[lane] -= second
            left |= firsts[lane] | seconds[lane]
        pieces[count].offset, pieces[count].placed = offset, False
        count += 1
    return count


cdef inline bint fits(const int16_t* room, const Piece* piece) noexcept nogil:
    cdef Py_ssize_t lane
    cdef int16_t signs = 0
    for lane in range(LANES):
        signs |= room[lane] - piece.magnitudes[lane]
    return signs >= 0


cdef Py_ssize_t make_chain(
    Piece* pieces, Py_ssize_t count, int16_t* entries, int32_t* schedule, int32_t* terms, int32_t row_zero
) noexcept nogil:
    """Takes the first piece, and each later one that still fits. Returns the number of entries written."""
    cdef int16_t room[LANES]
    cdef int16_t sums[LANES]
    cdef int16_t negatives, start
    cdef Py_ssize_t i, lane, length = 0, misses = 0
    for lane in range(LANES):
        room[lane], sums[lane] = LANE_LIMIT, 0
    for i in range(count):
        if pieces[i].placed:
            continue
        if fits(room, &pieces[i]):
            length += 1
            schedule[length], pieces[i].placed = pieces[i].offset, True
            memcpy(entries + length * LANES, pieces[i].words, ENTRY_BYTES)
            for lane in range(LANES):
                room[lane] -= pieces[i].magnitudes[lane]
                sums[lane] += pieces[i].sums[lane]
        elif misses == MISSES:
            break
        else:
            misses += 1
    schedule[0] = -length
    for lane in range(LANES):
        negatives = (LANE_LIMIT - room[lane] - sums[lane]) >> 1  # the magnitudes less the sum count them twice
        start = 255 * negatives - 32768  # the lowest sum, with 255 at each negative weight, is then -32768
        entries[lane] = start
        terms[lane] -= start + row_zero * sums[lane]
    return length + 1


cdef class Chainer:
    """Has the memory to chain panels of `units` units, one after another."""

    cdef uint8_t[::1] pieces, entries
    cdef int32_t[::1] schedule

    def __init__(self, Py_ssize_t units):
        self.pieces = numpy.empty(MOST_PIECES * units * sizeof(Piece), numpy.uint8)
        self.entries = numpy.empty(2 * MOST_PIECES * units * ENTRY_BYTES, numpy.uint8)
        self.schedule = numpy.empty(2 * MOST_PIECES * units, numpy.int32)

    def chain(self, const weight[:, ::1] panel, int16_t zero, int32_t row_zero):
        """`panel` is [unit][column * 4], and `zero` within its type. Returns the fields of a Panel in chains.py."""
        cdef Piece* pieces = <Piece*>&self.pieces[0]
        cdef Py_ssize_t i, count = 0, size = 0, chains = 0
        lane_terms = numpy.zeros((COLUMNS, 2), numpy.int32)
        cdef int32_t[:, ::1] terms = lane_terms
        for i in range(panel.shape[0]):
            count += cut(&panel[i, 0], zero, 4 * i, pieces + count)
        for i in range(count):
            if not pieces[i].placed:
                size += make_chain(
                    pieces + i, count - i, <int16_t*>&self.entries[size * ENTRY_BYTES], &self.schedule[size],
                    &terms[0, 0], row_zero,
                )
                chains += 1
        entries, schedule = numpy.array(self.entries[: size * ENTRY_BYTES]), numpy.array(self.schedule[:size])
        return entries, schedule, lane_terms[:, 0] + lane_terms[:, 1], chains
