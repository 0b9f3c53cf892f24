"""Softmax along rows. Each sum runs in order, and each float32 exponential is that of a `MathsLibrary`."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int16_t, int64_t, uint8_t

import numpy

from dspsim.kernels._isa cimport EXP, LOG, Epilogue, InstructionSet, Isa, Quantized, type_code
from dspsim.kernels._kernel cimport Step
from dspsim.kernels.precision cimport real, rounded
from dspsim.kernels.reduce.row_sums cimport SUMMED_ROWS as ROWS, add_rows


cdef extern from * nogil:
    """
    /* The larger in each lane, skipping a NaN in `values`. Compilers do not vectorise a maximum of floats. */
    static inline void keep_larger(float* tops, const float* values) {
        typedef float Reals __attribute__((vector_size(16), aligned(4)));
        typedef int Bits __attribute__((vector_size(16)));
        Reals top = *(Reals*)tops, value = *(const Reals*)values;
        Bits larger = value > top;
        *(Reals*)tops = (Reals)((larger & (Bits)value) | (~larger & (Bits)top));
    }
    """
    void keep_larger(float* tops, const float* values)

cdef enum:
    TABLE_ROWS = 4  # looked up and added together, which hides the latency of addition
    HIDDEN = 256  # the index, after those of the bytes, whose exponential is 0
    MAXIMA = 16  # found side by side in a row

cdef double EXP_CYCLES = 10

ctypedef fused index:
    uint8_t
    int16_t


cdef inline void exponentiate(const Isa* kernels, int library, real* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if real is float:
        kernels.evaluate(EXP, library, values, values, count)
    else:
        for i in range(count):
            values[i] = exp(values[i])


cdef inline real largest(const real* values, Py_ssize_t count) noexcept nogil:
    """Skips NaN. It may be either of two zeros, which gives the same softmax."""
    cdef float tops[MAXIMA]
    cdef real result = -INFINITY
    cdef Py_ssize_t i, done = 0
    if real is float and count >= MAXIMA:
        for i in range(MAXIMA):
            tops[i] = -INFINITY
        while done + MAXIMA <= count:
            for i in range(0, MAXIMA, 4):
                keep_larger(tops + i, <const float*>values + done + i)
            done += MAXIMA
        for i in range(4, MAXIMA, 4):
            keep_larger(tops, tops + i)
        for i in range(4):
            result = tops[i] if tops[i] > result else result
    for i in range(done, count):
        result = values[i] if values[i] > result else result
    return result


cdef void softmax_rows(
    SoftmaxStep step, real* out, const real* values, Py_ssize_t rows, int rounding
) noexcept nogil:
    """The exponentials of several rows are taken in one run, since a short row would not fill a vector."""
    cdef real tops[ROWS]
    cdef real totals[ROWS]
    cdef Py_ssize_t row, i, length = step.length
    for row in range(rows):
        tops[row] = largest(values + row * length, length)
        for i in range(row * length, (row + 1) * length):
            out[i] = <real>rounded(values[i] - tops[row], rounding) if rounding else values[i] - tops[row]
    exponentiate(step.kernels, step.library, out, rows * length)
    add_terms(out, rows, length, &totals[0], rounding)
    for row in range(rows):
        finish_row(step, out + row * length, values + row * length, tops[row], totals[row], rounding)


cdef inline void add_terms(real* terms, Py_ssize_t rows, Py_ssize_t length, real* totals, int rounding) noexcept nogil:
    cdef Py_ssize_t row, i
    for row in range(ROWS):
        totals[row] = 0
    if real is float and not rounding:
        add_rows(<float*>terms, length, rows, length, <float*>totals, NULL)
        return
    for row in range(rows):
        for i in range(row * length, (row + 1) * length):
            terms[i] = <real>rounded(terms[i], rounding)
            totals[row] = <real>rounded(totals[row] + terms[i], rounding)


cdef void finish_row(
    SoftmaxStep step, real* out, const real* values, real top, real total, int rounding
) noexcept nogil:
    """`out` holds the exponentials."""
    cdef Py_ssize_t i, count = step.length
    cdef real total_log
    if step.logarithm:
        if real is float:
            total_log = total
            step.kernels.evaluate(LOG, step.library, &total_log, &total_log, 1)
        else:
            total_log = log(total)
        total = <real>rounded(total_log, rounding)
        for i in range(count):
            out[i] = (<real>rounded(values[i] - top, rounding) if rounding else values[i] - top) - total
    elif real is float:
        step.kernels.divide(out, total, count)
    else:
        for i in range(count):
            out[i] /= total


cdef class SoftmaxStep(Step):
    cdef const Isa* kernels
    cdef const uint8_t[::1] source
    cdef uint8_t[::1] out
    cdef Py_ssize_t length
    cdef int itemsize, rounding, library
    cdef bint logarithm

    def __init__(self, InstructionSet isa, out, source, bint logarithm, int rounding, int library):
        self.kernels, self.out, self.source, self.library = isa.kernels, out.bytes(), source.bytes(), library
        self.itemsize, self.logarithm, self.rounding = out.dtype.itemsize, logarithm, rounding
        self.length = out.shape[len(out.shape) - 1]
        self.parts, self.cycles = out.size // self.length, EXP_CYCLES * out.size

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t rows, at
        while first < last:
            rows, at = min(last - first, <Py_ssize_t>ROWS), first * self.length * self.itemsize
            if self.itemsize == 4:
                softmax_rows(self, <float*>&self.out[at], <const float*>&self.source[at], rows, self.rounding)
            else:
                softmax_rows(self, <double*>&self.out[at], <const double*>&self.source[at], rows, 0)
            first += rows
        return 0


cdef class QuantizedSoftmaxStep(Step):
    cdef const Isa* kernels
    cdef const uint8_t[::1] source
    cdef const int64_t[::1] position
    cdef uint8_t[::1] out
    cdef Epilogue epilogue
    cdef Quantized values
    cdef Py_ssize_t length, source_row_bytes
    cdef int library

    def __init__(
        self, InstructionSet isa, out, source, const int64_t[::1] position, float scale, int zero, Epilogue epilogue,
        int library,
    ):
        self.library = library
        self.kernels, self.out, self.source, self.position = isa.kernels, out.bytes(), source.bytes(), position
        self.values, self.epilogue = Quantized(NULL, type_code(source.dtype), zero, scale), epilogue
        self.length = out.shape[len(out.shape) - 1]
        self.parts, self.cycles = out.size // self.length, EXP_CYCLES * out.size
        self.source_row_bytes, self.scratch_bytes = self.length * source.dtype.itemsize, 4 * ROWS * self.length

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        while first < last:
            self.run_rows(first, min(last - first, <Py_ssize_t>ROWS), <float*>scratch)
            first += ROWS
        return 0

    cdef void run_rows(self, Py_ssize_t first, Py_ssize_t rows, float* reals) noexcept nogil:
        cdef Quantized values = self.values
        cdef Py_ssize_t seen[ROWS]
        cdef float* terms
        cdef float top, total
        cdef Py_ssize_t row, i, at, length = self.length, position = min(self.position[0], self.length)
        values.data = &self.source[first * self.source_row_bytes]
        self.kernels.dequantize(&values, reals, rows * length)
        for row in range(rows):
            terms, seen[row] = reals + row * length, min(position + first + row + 1, length) if position >= 0 else 0
            top = largest(terms, seen[row])
            top = 0 if top == -INFINITY else top
            for i in range(length):
                terms[i] -= top
        exponentiate(self.kernels, self.library, reals, rows * length)
        for row in range(rows):
            terms, total = reals + row * length, 0
            for i in range(seen[row]):
                total += terms[i]
            total = <float>1 / total if total > 0 else 0
            for i in range(length):
                terms[i] = terms[i] * total if i < seen[row] else 0
        at = first * length * self.epilogue.itemsize
        self.kernels.requantize(&self.epilogue.requantizer, reals, True, &self.out[at], rows * length, 0)


cdef inline uint8_t largest_byte(const uint8_t* values, Py_ssize_t count, uint8_t flip) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t result = 0, value
    for i in range(count):
        value = values[i] ^ flip
        result = value if value > result else result
    return result


cdef inline void look_up_rows(
    float* reals, const index** indices, const float** tables, float* totals, Py_ssize_t rows, Py_ssize_t length
) noexcept nogil:
    """Gives the exponentials and their sums. Past the last row, `indices` and `tables` repeat it."""
    cdef float* results[TABLE_ROWS]
    cdef float term
    cdef Py_ssize_t row, i
    for row in range(TABLE_ROWS):
        results[row], totals[row] = reals + min(row, rows - 1) * length, 0
    for i in range(length):
        for row in range(TABLE_ROWS):
            term = tables[row][indices[row][i]]
            results[row][i] = term
            totals[row] += term


cdef class ByteSoftmaxStep(SoftmaxStep):
    """Of 8-bit values that stand for `reals`, which must rise with them. Every exponential comes from a table."""

    cdef float[:, ::1] exponentials  # by the row's largest byte, and then by the element's
    cdef Epilogue epilogue
    cdef Py_ssize_t rows
    cdef uint8_t flip

    def __init__(self, InstructionSet isa, out, source, const float[::1] reals, Epilogue epilogue, int library):
        cdef int top, byte
        SoftmaxStep.__init__(self, isa, out, source, False, 0, library)
        self.epilogue, self.flip = epilogue, 0x80 if source.dtype.kind == "i" else 0
        self.exponentials = numpy.full((256, HIDDEN + 1), -INFINITY, numpy.float32)
        for top in range(256):
            for byte in range(256):  # no row reads the entries of bytes above its largest
                self.exponentials[top, byte] = min(reals[byte] - reals[top ^ self.flip], <float>0)
        exponentiate(self.kernels, library, &self.exponentials[0, 0], 256 * (HIDDEN + 1))
        self.rows = out.size // self.length
        self.parts, self.cycles = (self.rows + TABLE_ROWS - 1) // TABLE_ROWS, 2.5 * out.size
        self.scratch_bytes = 4 * TABLE_ROWS * self.length
        self.path = f"{isa.name} table"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t part, rows, start
        cdef const float* known = NULL
        cdef float* reals
        for part in range(first, last):
            rows, start = min(<Py_ssize_t>TABLE_ROWS, self.rows - part * TABLE_ROWS), part * TABLE_ROWS * self.length
            reals = <float*>(&self.out[4 * start] if self.epilogue is None else scratch)
            self.run_rows(reals, part * TABLE_ROWS, rows, scratch + 4 * TABLE_ROWS * self.length, &known)
            if self.epilogue is not None:
                self.kernels.requantize(
                    &self.epilogue.requantizer, reals, True, &self.out[start * self.itemsize], rows * self.length, 0
                )
        return 0

    cdef void run_rows(
        self, float* reals, Py_ssize_t first, Py_ssize_t rows, uint8_t* scratch, const float** known
    ) noexcept nogil:
        """`scratch` and `known`, which starts as NULL, last from call to call for a subclass."""
        cdef const uint8_t* values[TABLE_ROWS]
        cdef const float* tables[TABLE_ROWS]
        cdef float totals[TABLE_ROWS]
        cdef Py_ssize_t row
        for row in range(TABLE_ROWS):
            values[row] = &self.source[(first + min(row, rows - 1)) * self.length]
            tables[row] = &self.exponentials[largest_byte(values[row], self.length, self.flip), 0]
        look_up_rows[uint8_t](reals, values, tables, totals, rows, self.length)
        for row in range(rows):
            self.kernels.divide(reals + row * self.length, totals[row], self.length)


cdef class MaskedSoftmaxStep(ByteSoftmaxStep):
    """The same after a mask, whose rows begin at `starts`. It is added, or `replaces` each value where it is not 0.

    The table serves a row whose mask has only zeros, at least one, and values so low that their exponentials are 0.
    """

    cdef const float[::1] reals, mask
    cdef const int64_t[::1] starts
    cdef float hiding  # a mask at or below this puts an element more than 256 below any that is not masked
    cdef bint replaces

    def __init__(
        self, InstructionSet isa, out, source, reals, Epilogue epilogue, int library, mask, starts, bint replaces
    ):
        ByteSoftmaxStep.__init__(self, isa, out, source, reals, epilogue, library)
        self.reals, self.mask, self.starts, self.replaces = reals, mask, starts, replaces
        self.hiding = -4.0 * float(abs(reals).max()) - 256
        self.scratch_bytes += 2 * (1 + TABLE_ROWS) * self.length
        self.path += " masked"

    cdef bint read_mask(self, const float* mask, int16_t* hidden) noexcept nogil:
        """Marks elements with HIDDEN or 0, and says whether the table serves."""
        cdef Py_ssize_t i, length = self.length
        cdef int other = 0, seen = 0
        cdef float hiding = self.hiding
        for i in range(length):
            hidden[i] = HIDDEN * (mask[i] != 0)
            seen |= mask[i] == 0
            other |= (mask[i] != 0) & (1 - (mask[i] <= hiding))
        return seen and not other

    cdef void run_rows(
        self, float* reals, Py_ssize_t first, Py_ssize_t rows, uint8_t* scratch, const float** known
    ) noexcept nogil:
        """`known` is the row of the mask whose marks are in `scratch`."""
        cdef int16_t* hidden = <int16_t*>scratch
        cdef const int16_t* indices[TABLE_ROWS]
        cdef const float* tables[TABLE_ROWS]
        cdef float totals[TABLE_ROWS]
        cdef Py_ssize_t row, at, length = self.length
        cdef const float* mask
        cdef int16_t* own
        for row in range(TABLE_ROWS):
            at, own = first + min(row, rows - 1), hidden + (1 + row) * length
            mask = &self.mask[self.starts[at]]
            if mask != known[0] and not self.read_mask(mask, hidden):
                known[0] = NULL
                self.run_in_full(reals, first, rows)
                return
            known[0], indices[row] = mask, own
            tables[row] = &self.exponentials[hide(own, &self.source[at * length], hidden, length, self.flip), 0]
        look_up_rows[int16_t](reals, indices, tables, totals, rows, length)
        for row in range(rows):
            self.kernels.divide(reals + row * length, totals[row], length)

    cdef void run_in_full(self, float* reals, Py_ssize_t first, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t row, i, length = self.length
        cdef const uint8_t* values
        cdef const float* mask
        cdef float value
        for row in range(rows):
            values, mask = &self.source[(first + row) * length], &self.mask[self.starts[first + row]]
            for i in range(length):
                value = self.reals[values[i]]
                reals[row * length + i] = value + mask[i] if not self.replaces else mask[i] if mask[i] != 0 else value
        softmax_rows[float](self, reals, reals, rows, 0)


cdef inline int16_t hide(
    int16_t* indices, const uint8_t* values, const int16_t* hidden, Py_ssize_t count, uint8_t flip
) noexcept nogil:
    """Gives each element's index in a table, and returns the largest byte that is not hidden."""
    cdef Py_ssize_t i
    cdef int16_t top = 0, value
    for i in range(count):
        value = (values[i] ^ flip) - hidden[i]
        top = value if value > top else top
        value = values[i]
        indices[i] = hidden[i] if hidden[i] > value else value
    return top
