cdef extern from "reduce/row_sums.h" nogil:
    enum: SUMMED_ROWS
    void add_rows(const float* x, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t length, float* sums, float* squares)
