"""Reductions that take each result's terms in order, and work on many results at once."""

from libc.stdint cimport int64_t, uint8_t

from dspsim.kernels._kernel cimport MAX_DIMS, RowStep, Step
from dspsim.kernels.precision cimport FLOAT32, FLOAT64, UINT8, number, rounded
from dspsim.kernels.reduce.row_sums cimport SUMMED_ROWS, add_rows

cdef enum:
    LANES = 256  # results in progress
    CHAINS = 8  # of those, how many hide the latency of an addition

cdef enum Fold:  # as in reductions.py
    SUM = 0
    PRODUCT = 1
    MAXIMUM = 2
    MINIMUM = 3

ctypedef fused term:
    float
    double
    int64_t
    uint8_t


cdef inline bint is_nan(term x) noexcept nogil:
    if term is float or term is double:
        return x != x
    else:
        return False


cdef inline term folded(Fold fold, term total, term x, int rounding) noexcept nogil:
    if fold == MAXIMUM:
        total = x if x > total else total
        return x if is_nan(x) else total
    if fold == MINIMUM:
        total = x if x < total else total
        return x if is_nan(x) else total
    total = total + x if fold == SUM else total * x
    return <term>rounded(total, rounding) if rounding else total


cdef inline void fold_row(Fold fold, term* totals, const term* x, Py_ssize_t lanes) noexcept nogil:
    """One more term for each result."""
    cdef Py_ssize_t i
    if fold == SUM:
        for i in range(lanes):
            totals[i] = folded(SUM, totals[i], x[i], 0)
    elif fold == MAXIMUM:
        for i in range(lanes):
            totals[i] = folded(MAXIMUM, totals[i], x[i], 0)
    else:
        for i in range(lanes):
            totals[i] = folded(fold, totals[i], x[i], 0)


cdef inline void fold_chains(
    Fold fold, term* totals, const term* x, Py_ssize_t lane_stride, Py_ssize_t length, Py_ssize_t stride
) noexcept nogil:
    cdef term chains[CHAINS]
    cdef Py_ssize_t i, k
    for i in range(CHAINS):
        chains[i] = totals[i]
    for k in range(length):
        for i in range(CHAINS):
            chains[i] = folded(fold, chains[i], x[i * lane_stride + k * stride], 0)
    for i in range(CHAINS):
        totals[i] = chains[i]


cdef inline term fold_run(
    Fold fold, term total, const term* x, Py_ssize_t length, Py_ssize_t stride, int rounding
) noexcept nogil:
    cdef Py_ssize_t k
    if fold == MAXIMUM and stride == 1:
        for k in range(length):
            total = folded(MAXIMUM, total, x[k], 0)
    elif fold == SUM and not rounding:
        for k in range(length):
            total += x[k * stride]
    else:
        for k in range(length):
            total = folded(fold, total, x[k * stride], rounding)
    return total


cdef class ReduceStep(RowStep):
    """Walks the results. The terms of each have a shape and strides of their own."""

    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source, initial
    cdef int kind, rounding, term_rank
    cdef Fold fold
    cdef bint divides
    cdef double divisor
    cdef Py_ssize_t term_shape[MAX_DIMS]
    cdef Py_ssize_t term_strides[MAX_DIMS]

    def __init__(self, out, source, codes, int fold, initial, divisor, results, terms):
        cdef double count = 1
        self.out, self.source, self.initial = out, source, initial
        self.kind, self.rounding = codes
        self.fold = <Fold>fold
        self.divides = divisor is not None
        self.divisor = divisor if self.divides else 1
        self.term_rank = len(terms[0])
        assert self.term_rank <= MAX_DIMS
        for dim in range(self.term_rank):
            self.term_shape[dim], self.term_strides[dim] = terms[0][dim], terms[1][0][dim]
            count *= self.term_shape[dim]
        self.walk(results[0], results[1], 1 + count / 2)
        self.part_size = max(self.part_size, <Py_ssize_t>16)
        self.parts = (self.size + self.part_size - 1) // self.part_size

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        if self.kind == FLOAT32:
            reduce_row(self, <float*>&self.out[0] + at[0], <const float*>&self.source[0] + at[1], count)
        elif self.kind == FLOAT64:
            reduce_row(self, <double*>&self.out[0] + at[0], <const double*>&self.source[0] + at[1], count)
        elif self.kind == UINT8:
            reduce_row(self, &self.out[0] + at[0], &self.source[0] + at[1], count)
        else:
            reduce_row(self, <int64_t*>&self.out[0] + at[0], <const int64_t*>&self.source[0] + at[1], count)
        return 0


cdef void reduce_row(ReduceStep step, term* out, const term* x, Py_ssize_t count) noexcept nogil:
    cdef term totals[LANES]
    cdef Py_ssize_t index[MAX_DIMS]
    cdef Py_ssize_t done = 0, lanes, i, offset
    cdef int dim
    while done < count:
        lanes = min(count - done, <Py_ssize_t>LANES)
        for i in range(lanes):
            totals[i] = (<const term*>&step.initial[0])[0]
        for dim in range(step.term_rank):
            index[dim] = 0
        offset, dim = done * step.inner[1], 0
        while dim >= 0:
            fold_runs(step, &totals[0], x + offset, lanes)
            dim = step.term_rank - 2
            while dim >= 0 and index[dim] + 1 == step.term_shape[dim]:
                offset -= index[dim] * step.term_strides[dim]
                index[dim] = 0
                dim -= 1
            if dim >= 0:
                index[dim] += 1
                offset += step.term_strides[dim]
        if step.divides:  # a float32 quotient is the same by way of a double
            for i in range(lanes):
                totals[i] = <term>(totals[i] / step.divisor)
        for i in range(lanes):
            out[(done + i) * step.inner[0]] = totals[i]
        done += lanes


cdef inline void fold_runs(ReduceStep step, term* totals, const term* x, Py_ssize_t lanes) noexcept nogil:
    """Takes in the last dimension of the terms."""
    cdef Py_ssize_t length = step.term_shape[step.term_rank - 1], stride = step.term_strides[step.term_rank - 1]
    cdef Py_ssize_t lane_stride = step.inner[1], i = 0, k
    if lane_stride == 1 and lanes >= CHAINS and not step.rounding:
        for k in range(length):
            fold_row(step.fold, totals, x + k * stride, lanes)
        return
    if term is float:
        while step.fold == SUM and not step.rounding and stride == 1 and i + SUMMED_ROWS <= lanes:
            add_rows(x + i * lane_stride, lane_stride, SUMMED_ROWS, length, totals + i, NULL)
            i += SUMMED_ROWS
    while step.fold == SUM and not step.rounding and i + CHAINS <= lanes:
        fold_chains(SUM, totals + i, x + i * lane_stride, lane_stride, length, stride)
        i += CHAINS
    while term is float and step.fold == MAXIMUM and i + CHAINS <= lanes:
        fold_chains(MAXIMUM, totals + i, x + i * lane_stride, lane_stride, length, stride)
        i += CHAINS
    for k in range(i, lanes):
        totals[k] = fold_run(step.fold, totals[k], x + k * lane_stride, length, stride, step.rounding)


cdef inline int64_t extreme_position(const number* x, Py_ssize_t length, bint largest) noexcept nogil:
    cdef Py_ssize_t k, position = 0
    cdef number best = x[0]
    for k in range(length):
        if is_nan(x[k]):
            return k
        if x[k] > best if largest else x[k] < best:
            best, position = x[k], k
    return position


cdef class ExtremePositionStep(Step):
    cdef int64_t[::1] out
    cdef const uint8_t[::1] source
    cdef int kind
    cdef bint largest
    cdef Py_ssize_t length

    def __init__(self, out, source, int kind, Py_ssize_t length, bint largest):
        self.out, self.source, self.kind, self.length, self.largest = out, source, kind, length, largest
        self.parts = len(out)
        self.cycles = 2.0 * self.parts * length

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t row, length = self.length
        for row in range(first, last):
            if self.kind == FLOAT32:
                self.out[row] = extreme_position(<const float*>&self.source[0] + row * length, length, self.largest)
            elif self.kind == FLOAT64:
                self.out[row] = extreme_position(<const double*>&self.source[0] + row * length, length, self.largest)
            else:
                self.out[row] = extreme_position(<const int64_t*>&self.source[0] + row * length, length, self.largest)
        return 0


cdef inline void running_sum(
    number* out, const number* x, Py_ssize_t start, Py_ssize_t length, Py_ssize_t lanes, int rounding
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, start + lanes):
        out[i] = x[i]
    for i in range(start + lanes, start + length * lanes):
        out[i] = folded(SUM, out[i - lanes], x[i], rounding)


cdef class RunningSumStep(Step):
    cdef uint8_t[::1] out
    cdef const uint8_t[::1] source
    cdef int kind, rounding
    cdef Py_ssize_t length, lanes

    def __init__(self, out, source, codes, shape):
        self.out, self.source = out, source
        self.kind, self.rounding = codes
        self.parts, self.length, self.lanes = shape
        self.cycles = 2.0 * self.parts * self.length * self.lanes

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, start
        cdef void* out = &self.out[0]
        cdef const void* x = &self.source[0]
        for part in range(first, last):
            start = part * self.length * self.lanes
            if self.kind == FLOAT32:
                running_sum(<float*>out, <const float*>x, start, self.length, self.lanes, self.rounding)
            elif self.kind == FLOAT64:
                running_sum(<double*>out, <const double*>x, start, self.length, self.lanes, 0)
            else:
                running_sum(<int64_t*>out, <const int64_t*>x, start, self.length, self.lanes, 0)
        return 0
