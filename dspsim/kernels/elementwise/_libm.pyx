"""The C library's own float functions, which oneDNN's post-ops call."""

from libc.math cimport erff, expf, expm1f, log1pf, logf, powf, tanhf

ctypedef float (*function)(float) noexcept nogil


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
