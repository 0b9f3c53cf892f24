"""Elementwise functions of one operand."""

from libc.math cimport INFINITY, M_SQRT1_2, erf, exp, sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t

from dspsim.kernels.elementwise._tile cimport FLOAT32, FLOAT64, INT32, TileStep


cdef extern from *:
    """
    #include <math.h>
    typedef struct { const char* name; float (*of_float)(float); double (*of_double)(double); } LibraryFunction;
    #define BOTH(name) {#name, name##f, name}
    static const LibraryFunction LIBRARY[] = {
        BOTH(acos), BOTH(acosh), BOTH(asin), BOTH(asinh), BOTH(atan), BOTH(atanh), BOTH(ceil), BOTH(cos), BOTH(cosh),
        BOTH(erf), BOTH(exp), BOTH(expm1), BOTH(floor), BOTH(log), BOTH(log10), BOTH(log1p), BOTH(log2), BOTH(rint),
        BOTH(sin), BOTH(sinh), BOTH(tan), BOTH(tanh), BOTH(trunc), {NULL, NULL, NULL},
    };
    """
    ctypedef struct LibraryFunction:
        const char* name
        float (*of_float)(float) noexcept nogil
        double (*of_double)(double) noexcept nogil

    const LibraryFunction* LIBRARY

cdef enum Function:
    NEGATE
    ABSOLUTE
    SIGN
    RELU
    # The rest are for floats only.
    SQRT
    FROM_LIBRARY
    # For float64 only.
    SIGMOID
    GELU

FUNCTIONS = {
    "neg": NEGATE, "abs": ABSOLUTE, "sign": SIGN, "relu": RELU, "sqrt": SQRT, "sigmoid": SIGMOID, "gelu": GELU
}

ctypedef fused number:
    int32_t
    int64_t
    float
    double

ctypedef fused real:
    float
    double


cdef void of_numbers(Function function, number* out, const number* source, Py_ssize_t count) noexcept nogil:
    """NaN and -0.0 pass through abs and relu unchanged."""
    cdef Py_ssize_t i
    cdef number x, zero = 0
    if function == RELU:
        for i in range(count):
            x = source[i]
            out[i] = zero if x < zero else x
    elif function == NEGATE:
        for i in range(count):
            out[i] = -source[i]
    elif function == ABSOLUTE:
        for i in range(count):
            x = source[i]
            out[i] = -x if x < zero else x
    else:
        for i in range(count):
            x = source[i]
            out[i] = 1 if x > zero else -1 if x < zero else zero if x == zero else x


cdef void of_reals(
    Function function, const LibraryFunction* library, real* out, const real* source, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double x
    if function == FROM_LIBRARY:
        for i in range(count):
            if real is float:
                out[i] = library.of_float(source[i])
            else:
                out[i] = library.of_double(source[i])
    elif function == SQRT:
        for i in range(count):
            if real is float:
                out[i] = sqrtf(source[i])
            else:
                out[i] = sqrt(source[i])
    elif function == SIGMOID:
        for i in range(count):
            out[i] = <real>(1.0 / (1.0 + exp(-source[i])))
    elif function == GELU:
        for i in range(count):
            x = source[i]
            out[i] = <real>(0.0 if x == -INFINITY else 0.5 * x * (1.0 + erf(x * M_SQRT1_2)))
    else:
        of_numbers(function, out, source, count)


cdef class UnaryStep(TileStep):
    cdef Function function
    cdef const LibraryFunction* library

    def __init__(self, str name, arrays, shape, strides):
        self.function = FUNCTIONS.get(name, FROM_LIBRARY)
        if self.function == FROM_LIBRARY:
            self.library = LIBRARY
            while self.library.name != NULL and self.library.name.decode() != name:
                self.library += 1
            assert self.library.name != NULL, name
        self.hold(arrays, shape, strides, 25 if self.function > SQRT else 0.3)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        if self.lane == FLOAT32:
            of_reals(self.function, self.library, <float*>out, <const float*>inputs[0], count)
        elif self.lane == FLOAT64:
            of_reals(self.function, self.library, <double*>out, <const double*>inputs[0], count)
        elif self.lane == INT32:
            of_numbers(self.function, <int32_t*>out, <const int32_t*>inputs[0], count)
        else:
            of_numbers(self.function, <int64_t*>out, <const int64_t*>inputs[0], count)
        return 0
