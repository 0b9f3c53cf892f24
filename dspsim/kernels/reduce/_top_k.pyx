"""Selects the first k elements of rows.

Upstream leaves the choice among equal elements, and the order of an unsorted result, to the C++ library. These are the
textbook heap select, introselect and introsort, with GNU's pivots and thresholds, so that both come out as on a host.
"""

from libc.stdint cimport INT64_MAX, int64_t, uint8_t
from libc.string cimport memcpy

from dspsim.kernels._kernel cimport Step

ctypedef struct Entry:
    int64_t key, position


cdef inline int64_t key_of(double value) noexcept nogil:
    """Integers in the order of the floats. The two zeros are equal, and NaN is the largest."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return INT64_MAX if value != value else -(bits & INT64_MAX) if bits < 0 else bits


cdef inline void swap(Entry* a, Entry* b) noexcept nogil:
    a[0], b[0] = b[0], a[0]


cdef void sift(Entry* heap, Py_ssize_t size, Py_ssize_t top, Entry entry) noexcept nogil:
    """Moves the hole at `top` down to a leaf, and `entry` up from there."""
    cdef Py_ssize_t hole = top, child
    while 2 * hole + 1 < size:
        child = 2 * hole + 2
        if child == size or heap[child].key < heap[child - 1].key:
            child -= 1
        heap[hole], hole = heap[child], child
    while hole > top and heap[(hole - 1) // 2].key < entry.key:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = entry


cdef inline void replace_top(Entry* heap, Py_ssize_t size, Py_ssize_t outsider) noexcept nogil:
    cdef Entry entry = heap[outsider]
    heap[outsider] = heap[0]
    sift(heap, size, 0, entry)


cdef void heap_select(Entry* entries, Py_ssize_t size, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(k // 2 - 1, -1, -1):
        sift(entries, k, i, entries[i])
    for i in range(k, size):
        if entries[i].key < entries[0].key:
            replace_top(entries, k, i)


cdef void heap_sort(Entry* entries, Py_ssize_t size, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    heap_select(entries, size, k)
    for i in range(k - 1, 0, -1):
        replace_top(entries, i, i)


cdef void insertion_sort(Entry* entries, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, at
    for i in range(1, size):
        at = i
        while at and entries[at].key < entries[at - 1].key:
            swap(entries + at, entries + at - 1)
            at -= 1


cdef Py_ssize_t partition(Entry* entries, Py_ssize_t size) noexcept nogil:
    """Around the median of the second, the middle and the last entry."""
    cdef Py_ssize_t low = 1, middle = size // 2, high = size - 1
    cdef int64_t a = entries[low].key, b = entries[middle].key, c = entries[high].key
    if a < b:
        swap(entries, entries + (middle if b < c else high if a < c else low))
    else:
        swap(entries, entries + (low if a < c else high if b < c else middle))
    while True:
        while entries[low].key < entries[0].key:
            low += 1
        while entries[0].key < entries[high].key:
            high -= 1
        if low >= high:
            return low
        swap(entries + low, entries + high)
        low, high = low + 1, high - 1


cdef inline int depth_limit(Py_ssize_t size) noexcept nogil:
    cdef int depth = 0
    while size > 1:
        size, depth = size // 2, depth + 2
    return depth


cdef void introselect(Entry* entries, Py_ssize_t size, Py_ssize_t nth) noexcept nogil:
    cdef int depth = depth_limit(size)
    cdef Py_ssize_t cut
    while size > 3:
        if not depth:
            heap_select(entries, size, nth + 1)
            swap(entries, entries + nth)
            return
        depth -= 1
        cut = partition(entries, size)
        if cut <= nth:
            entries, size, nth = entries + cut, size - cut, nth - cut
        else:
            size = cut
    insertion_sort(entries, size)


cdef void introsort(Entry* entries, Py_ssize_t size, int depth) noexcept nogil:
    cdef Py_ssize_t cut
    if size <= 16:
        insertion_sort(entries, size)
    elif not depth:
        heap_sort(entries, size, size)
    else:
        cut = partition(entries, size)
        introsort(entries, cut, depth - 1)
        introsort(entries + cut, size - cut, depth - 1)


cdef class TopKStep(Step):
    cdef int64_t[::1] out
    cdef const uint8_t[::1] source
    cdef Py_ssize_t length, k
    cdef bint floating, largest, ordered

    def __init__(self, out, source, bint floating, Py_ssize_t length, Py_ssize_t k, bint largest, bint ordered):
        self.out, self.source, self.length, self.k = out, source, length, k
        self.floating, self.largest, self.ordered = floating, largest, ordered
        self.parts = len(out) // k
        self.cycles = self.parts * (10.0 * length + 100.0 * k)
        self.scratch_bytes = length * sizeof(Entry)

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Entry* entries = <Entry*>scratch
        cdef Py_ssize_t row, i, k = self.k
        cdef int64_t key
        for row in range(first, last):
            for i in range(self.length):
                if self.floating:
                    key = key_of((<const double*>&self.source[0])[row * self.length + i])
                else:
                    key = (<const int64_t*>&self.source[0])[row * self.length + i]
                entries[i].key, entries[i].position = ~key if self.largest else key, i
            if 64 * k <= self.length:
                heap_sort(entries, self.length, k)
            else:
                introselect(entries, self.length, k - 1)
                if self.ordered:
                    introsort(entries, k - 1, depth_limit(k - 1))
            for i in range(k):
                self.out[row * k + i] = entries[i].position
        return 0
