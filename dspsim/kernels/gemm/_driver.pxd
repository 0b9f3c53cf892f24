from libc.stdint cimport int32_t, int64_t, uint8_t

from dspsim.kernels._isa cimport Epilogue, InstructionSet, Isa
from dspsim.kernels._kernel cimport Step
from dspsim.kernels.gemm._bands cimport Stager


cdef class BandStep(Step):
    cdef const Isa* kernels
    cdef Stager stager
    cdef Epilogue epilogue
    cdef const int64_t[:, ::1] images
    cdef uint8_t[::1] out
    cdef Py_ssize_t height, width, out_columns, band_lines, band_count, line_step, extent, staged_bytes
    cdef Py_ssize_t run_rows  # see `in_runs` in runs.py
    cdef int itemsize
    cdef int set_bands(self, InstructionSet isa, Stager stager, runs, uint8_t[::1] out, bands) except -1
    cdef Py_ssize_t stage(self, Py_ssize_t band, uint8_t* staged, Py_ssize_t* most_staged) noexcept nogil
    cdef void finish(
        self, const int32_t* sums, bint floats, uint8_t* out, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t slot
    ) noexcept nogil
    cdef void store(
        self, const int32_t* sums, bint floats, uint8_t* out, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t slot,
        uint8_t* spare,
    ) noexcept nogil
