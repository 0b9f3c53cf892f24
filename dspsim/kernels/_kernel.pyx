"""The base classes of all compiled kernels."""

from libc.stdint cimport uint8_t

cdef double PART_CYCLES = 2048


cdef class Step:
    """A kernel call over real memory. A subclass sets these in its constructor:

    parts          how many independent pieces the work has; threads run ranges of them at the same time
    cycles         a rough cost of the whole, which decides on threads and on pauses for Ctrl-C
    scratch_bytes  memory that `run` needs, aligned to 64 bytes, private to the thread and not cleared
    path           which implementation runs, for the profile
    failure        the cause to report if `run` returns anything but 0
    """

    def __cinit__(self):
        self.parts = 1
        self.path = "plain"
        self.failure = ""

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        """Computes the parts from `first` up to, but not including, `last`."""
        return 0


cdef class RowStep(Step):
    """Walks up to four strided operands of one shape together, a run of the last dimension at a time."""

    cdef int walk(self, object shape, object strides, double cycles_per_element) except -1:
        """Sets up the walk from the result of `merge_dimensions`. `inner[k]` is then operand k's stride in a row."""
        cdef int dim, k
        assert 0 < len(shape) <= MAX_DIMS and len(strides) <= MAX_OPERANDS
        self.rank = len(shape)
        self.operands = len(strides)
        self.size = 1
        for dim in range(self.rank):
            self.shape[dim] = shape[dim]
            self.size *= self.shape[dim]
            for k in range(self.operands):
                self.strides[k][dim] = strides[k][dim]
        for k in range(self.operands):
            self.inner[k] = self.strides[k][self.rank - 1]
        self.part_size = 1
        while self.part_size * cycles_per_element < PART_CYCLES and self.part_size < self.size:
            self.part_size *= 2
        self.parts = (self.size + self.part_size - 1) // self.part_size
        self.cycles = self.size * cycles_per_element
        return 0

    cdef int row(self, const Py_ssize_t* at, Py_ssize_t count, uint8_t* scratch) noexcept nogil:
        """Computes `count` elements. Operand k's first one has the index `at[k]`."""
        return 0

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t index[MAX_DIMS]
        cdef Py_ssize_t at[MAX_OPERANDS]
        cdef Py_ssize_t position = first * self.part_size, count
        cdef Py_ssize_t remaining = min(last * self.part_size, self.size) - position
        cdef int dim, k, status, row_dim = self.rank - 1
        for k in range(MAX_OPERANDS):
            at[k] = 0
        for dim in range(row_dim, -1, -1):
            index[dim] = 0
            if position:
                index[dim] = position % self.shape[dim]
                position //= self.shape[dim]
                for k in range(MAX_OPERANDS):
                    at[k] += index[dim] * self.strides[k][dim]
        while remaining > 0:
            count = min(self.shape[row_dim] - index[row_dim], remaining)
            status = self.row(at, count, scratch)
            if status:
                return status
            remaining -= count
            dim = row_dim
            while dim > 0:
                for k in range(MAX_OPERANDS):
                    at[k] += self.strides[k][dim - 1] - index[dim] * self.strides[k][dim]
                index[dim] = 0
                dim -= 1
                index[dim] += 1
                if index[dim] < self.shape[dim]:
                    break
        return 0
