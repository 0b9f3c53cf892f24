"""What oneDNN's references need beyond NumPy: float sums in a fixed order, and the C library's own functions."""

from libc.math cimport erff, expf, expm1f, log1pf, logf, powf, tanhf
from libc.string cimport memcpy, memset

ctypedef float (*function)(float) noexcept nogil

cdef enum:
    TILE_ROWS = 2
    TILE_COLUMNS = 16
    PANEL_DEPTH = 256


cdef inline void add_tile(
    const float* upper, const float* lower, const float* panel, Py_ssize_t depth, float* sums
) noexcept nogil:
    """The sums of a tile advance together, each in its own order, so the compiler can keep them in vectors."""
    cdef float tile[TILE_ROWS * TILE_COLUMNS]
    cdef Py_ssize_t k, j
    memcpy(tile, sums, sizeof(tile))
    for k in range(depth):
        for j in range(TILE_COLUMNS):
            tile[j] += upper[k] * panel[k * TILE_COLUMNS + j]
            tile[TILE_COLUMNS + j] += lower[k] * panel[k * TILE_COLUMNS + j]
    memcpy(sums, tile, sizeof(tile))


def ordered_matmul(const float[:, ::1] left, const float[:, ::1] right, float[:, ::1] result):
    """Each result starts at 0 and takes its products for k ascending, unfused. No dimension may be 0."""
    cdef Py_ssize_t m = left.shape[0], k = left.shape[1], n = right.shape[1]
    cdef Py_ssize_t first_k = 0, across, down, first_column, row, below, depth, i
    cdef size_t row_bytes
    cdef float panel[PANEL_DEPTH * TILE_COLUMNS]
    cdef float sums[TILE_ROWS * TILE_COLUMNS]
    if right.shape[0] != k or result.shape[0] != m or result.shape[1] != n or m == 0 or k == 0 or n == 0:
        raise ValueError("the shapes do not agree")
    with nogil:
        memset(&result[0, 0], 0, m * n * sizeof(float))
        memset(panel, 0, sizeof(panel))
        memset(sums, 0, sizeof(sums))
        while first_k < k:
            depth = min(<Py_ssize_t>PANEL_DEPTH, k - first_k)
            for across in range((n + TILE_COLUMNS - 1) // TILE_COLUMNS):
                first_column = across * TILE_COLUMNS
                row_bytes = min(<Py_ssize_t>TILE_COLUMNS, n - first_column) * sizeof(float)
                for i in range(depth):
                    memcpy(&panel[i * TILE_COLUMNS], &right[first_k + i, first_column], row_bytes)
                for down in range((m + TILE_ROWS - 1) // TILE_ROWS):
                    row = down * TILE_ROWS
                    below = min(row + 1, m - 1)  # an odd last row is computed twice
                    memcpy(sums, &result[row, first_column], row_bytes)
                    memcpy(&sums[TILE_COLUMNS], &result[below, first_column], row_bytes)
                    add_tile(&left[row, first_k], &left[below, first_k], panel, depth, sums)
                    memcpy(&result[row, first_column], sums, row_bytes)
                    memcpy(&result[below, first_column], &sums[TILE_COLUMNS], row_bytes)
            first_k += depth


cdef function function_named(str name) except NULL:
    if name == "erf":
        return erff
    if name == "exp":
        return expf
    if name == "expm1":
        return expm1f
    if name == "log":
        return logf
    if name == "log1p":
        return log1pf
    if name == "tanh":
        return tanhf
    raise KeyError(name)


def apply_libm(str name, const float[::1] values, float exponent, float[::1] results):
    """`name` is that of a float function without its final f. Only "pow" reads `exponent`."""
    cdef Py_ssize_t i, count = min(values.shape[0], results.shape[0])
    cdef function apply = NULL if name == "pow" else function_named(name)
    with nogil:
        for i in range(count):
            results[i] = powf(values[i], exponent) if apply == NULL else apply(values[i])
