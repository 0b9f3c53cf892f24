"""Elementwise arithmetic on two operands of one type, and clamping, which has three."""

from libc.math cimport INFINITY, atan2, atan2f, fmod, fmodf, pow, powf, signbit
from libc.stdint cimport INT32_MIN, INT64_MIN, int32_t, int64_t, uint64_t

from dspsim.kernels.elementwise._tile cimport FLOAT32, FLOAT64, INT32, TileStep

cdef enum Function:
    ADD
    SUBTRACT
    MULTIPLY
    MAXIMUM
    MINIMUM
    CLAMP
    # For integers only.
    AND
    OR
    XOR
    SHIFT_LEFT
    SHIFT_RIGHT
    # With one meaning for integers and another for floats.
    DIVIDE
    FLOOR_DIVIDE
    REMAINDER
    # For floats only.
    FMOD
    POWER
    ATAN2

FUNCTIONS = {
    "add": ADD, "sub": SUBTRACT, "mul": MULTIPLY, "maximum": MAXIMUM, "minimum": MINIMUM, "clamp": CLAMP,
    "and": AND, "or": OR, "xor": XOR, "left_shift": SHIFT_LEFT, "right_shift": SHIFT_RIGHT,
    "div": DIVIDE, "floor_divide": FLOOR_DIVIDE, "remainder": REMAINDER, "fmod": FMOD, "pow": POWER, "atan2": ATAN2,
}

ctypedef fused number:
    int32_t
    int64_t
    float
    double

ctypedef fused integer:
    int32_t
    int64_t

ctypedef fused real:
    float
    double


cdef inline bint is_nan(number x) noexcept nogil:
    if number in real:
        return x != x
    else:
        return False


cdef inline number maximum(number a, number b) noexcept nogil:
    """NaN if either is. Of two zeros, the first."""
    cdef number larger = b if b > a else a
    return b if is_nan(b) else larger


cdef inline number minimum(number a, number b) noexcept nogil:
    cdef number smaller = b if b < a else a
    return b if is_nan(b) else smaller


cdef void of_numbers(Function function, number* out, const void** inputs, Py_ssize_t count) noexcept nogil:
    cdef const number* a = <const number*>inputs[0]
    cdef const number* b = <const number*>inputs[1]
    cdef const number* c
    cdef Py_ssize_t i
    if function == ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif function == MULTIPLY:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif function == SUBTRACT:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif function == MAXIMUM:
        for i in range(count):
            out[i] = maximum(a[i], b[i])
    elif function == MINIMUM:
        for i in range(count):
            out[i] = minimum(a[i], b[i])
    else:
        c = <const number*>inputs[2]
        for i in range(count):
            out[i] = minimum(maximum(a[i], b[i]), c[i])


cdef int of_integers(Function function, integer* out, const void** inputs, Py_ssize_t count) noexcept nogil:
    """Fails where x86-64's division traps. A shift takes its count modulo the width, as x86-64's does."""
    cdef const integer* a = <const integer*>inputs[0]
    cdef const integer* b = <const integer*>inputs[1]
    cdef integer quotient, rest, last_bit = 8 * sizeof(integer) - 1
    cdef int64_t lowest = INT32_MIN if integer is int32_t else INT64_MIN
    cdef Py_ssize_t i
    if function <= CLAMP:
        of_numbers(function, out, inputs, count)
    elif function == AND:
        for i in range(count):
            out[i] = a[i] & b[i]
    elif function == OR:
        for i in range(count):
            out[i] = a[i] | b[i]
    elif function == XOR:
        for i in range(count):
            out[i] = a[i] ^ b[i]
    elif function == SHIFT_LEFT:
        for i in range(count):
            out[i] = <integer>(<uint64_t>a[i] << (b[i] & last_bit))
    elif function == SHIFT_RIGHT:
        for i in range(count):
            out[i] = a[i] >> (b[i] & last_bit)
    else:
        for i in range(count):
            if b[i] == 0 or (b[i] == -1 and a[i] == lowest):
                return 1
            quotient, rest = a[i] // b[i], a[i] % b[i]  # C's, which truncate
            if function == FLOOR_DIVIDE and rest != 0 and (a[i] < 0) != (b[i] < 0):
                quotient -= 1
            out[i] = rest if function == REMAINDER else quotient
    return 0


cdef inline real modulo(real a, real b) noexcept nogil:
    if real is float:
        return fmodf(a, b)
    else:
        return fmod(a, b)


cdef inline real floor_divide(real a, real b) noexcept nogil:
    """As upstream: the quotient is not rounded to a whole number, and over zero it takes the dividend's sign."""
    if b == 0:
        return -INFINITY if signbit(a) else INFINITY
    cdef real rest = modulo(a, b), quotient = (a - rest) / b, one = 1
    return quotient - one if rest != 0 and (rest < 0) != (b < 0) else quotient


cdef inline real floored_remainder(real a, real b) noexcept nogil:
    """Upstream keeps the remainder in a float32, also for float64."""
    cdef float rest = <float>modulo(a, b)
    return <float>(rest + b) if rest != 0 and (a < 0) != (b < 0) else rest


cdef void of_reals(Function function, real* out, const void** inputs, Py_ssize_t count) noexcept nogil:
    cdef const real* a = <const real*>inputs[0]
    cdef const real* b = <const real*>inputs[1]
    cdef Py_ssize_t i
    if function <= CLAMP:
        of_numbers(function, out, inputs, count)
    elif function == DIVIDE:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif function == FLOOR_DIVIDE:
        for i in range(count):
            out[i] = floor_divide(a[i], b[i])
    elif function == REMAINDER:
        for i in range(count):
            out[i] = floored_remainder(a[i], b[i])
    elif function == FMOD:
        for i in range(count):
            out[i] = modulo(a[i], b[i])
    elif real is float:
        for i in range(count):
            out[i] = powf(a[i], b[i]) if function == POWER else atan2f(a[i], b[i])
    else:
        for i in range(count):
            out[i] = pow(a[i], b[i]) if function == POWER else atan2(a[i], b[i])


cdef class BinaryStep(TileStep):
    cdef Function function

    def __init__(self, str name, arrays, shape, strides):
        self.function = FUNCTIONS[name]
        self.failure = "an integer is divided by zero, or the lowest one by -1"
        self.hold(arrays, shape, strides, 25 if self.function > DIVIDE else 1 if self.function == DIVIDE else 0.4)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        if self.lane == FLOAT32:
            of_reals(self.function, <float*>out, inputs, count)
        elif self.lane == FLOAT64:
            of_reals(self.function, <double*>out, inputs, count)
        elif self.lane == INT32:
            return of_integers(self.function, <int32_t*>out, inputs, count)
        else:
            return of_integers(self.function, <int64_t*>out, inputs, count)
        return 0
