"""Cadence's two operators for small geometry, in float32 and in upstream's order of operations."""

from libc.math cimport M_PI, atan2f, cosf, fabsf, roundf, sinf, sqrtf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from dspsim.kernels._kernel cimport Step
from dspsim.kernels.conversions cimport int32_of_float

cdef float TINY = 1e-10

cdef enum:
    ROTATIONS = 100
    FIELD_BITS = 29
    FIELDS = 22
    BOX_BYTES = 80


cdef inline float dot(const float* a, Py_ssize_t a_stride, const float* b, Py_ssize_t b_stride) noexcept nogil:
    cdef float total = 0
    cdef int k
    for k in range(3):
        total += a[k * a_stride] * b[k * b_stride]
    return total


cdef inline void rotate(float* first, float* second, float c, float s) noexcept nogil:
    first[0], second[0] = c * first[0] - s * second[0], s * first[0] + c * second[0]


cdef void diagonalize(float* d, float* vectors) noexcept nogil:
    """Jacobi's method on a symmetric matrix. The eigenvectors are the rows of `vectors`."""
    cdef int i, p, q, other, _rotation
    cdef float angle, c, s, pp, qq, mixed
    for i in range(9):
        vectors[i] = i % 4 == 0
    for _rotation in range(ROTATIONS):
        p, q = 0, 2 if fabsf(d[2]) > fabsf(d[1]) else 1
        if fabsf(d[5]) > fabsf(d[q]):
            p, q = 1, 2
        if fabsf(d[3 * p + q]) < TINY:
            return
        pp, qq, other = d[4 * p], d[4 * q], 3 - p - q
        angle = <float>(M_PI / 4 if fabsf(pp - qq) < TINY else 0.5 * atan2f(<float>2 * d[3 * p + q], qq - pp))
        c, s = cosf(angle), sinf(angle)
        mixed = <float>2 * s * c * d[3 * p + q]
        d[4 * p], d[4 * q] = c * c * pp - mixed + s * s * qq, s * s * pp + mixed + c * c * qq
        d[3 * p + q] = d[3 * q + p] = 0
        rotate(d + 3 * p + other, d + 3 * q + other, c, s)
        d[3 * other + p], d[3 * other + q] = d[3 * p + other], d[3 * q + other]
        for i in range(3):
            rotate(vectors + 3 * p + i, vectors + 3 * q + i, c, s)


cdef void complete_basis(float* u, int column) noexcept nogil:
    """For a singular value of zero: a unit vector across the columns before, or zeros if there are none."""
    cdef float other[3]
    cdef float across[3]
    cdef float length
    cdef int i, axis = fabsf(u[0] + u[3] * <float>0 + u[6] * <float>0) > 0.9
    for i in range(3):
        other[i] = u[3 * i + 1] if column == 2 else i == axis
    for i in range(3):
        across[i] = u[(i + 1) % 3 * 3] * other[(i + 2) % 3] - u[(i + 2) % 3 * 3] * other[(i + 1) % 3] if column else 0
    length = sqrtf(dot(across, 1, across, 1))
    for i in range(3):
        u[3 * i + column] = across[i] / length if length > TINY else across[i]


cdef void decompose(const float* a, float* u, float* values, float* vh) noexcept nogil:
    cdef float d[9]
    cdef float vectors[9]
    cdef int order[3]
    cdef int i, k, at
    for i in range(9):
        d[i], u[i] = dot(a + i // 3, 3, a + i % 3, 3), 0
    diagonalize(d, vectors)
    for i in range(3):  # an insertion sort that looks at the front first, which shows only if there are NaNs
        at = i
        while at and (d[4 * i] > d[4 * order[0]] or d[4 * i] > d[4 * order[at - 1]]):
            order[at] = order[at - 1]
            at -= 1
        order[at] = i
    for i in range(3):
        values[i] = sqrtf(d[4 * order[i]]) if d[4 * order[i]] > 0 else 0
        for k in range(3):
            vh[3 * i + k] = vectors[3 * order[i] + k]
        if values[i] > TINY:
            for k in range(3):
                u[3 * k + i] = dot(a + 3 * k, 1, vh + 3 * i, 1) / values[i]
        else:
            complete_basis(u, i)


cdef class SvdStep(Step):
    cdef float[::1] u, values, vh
    cdef const float[::1] matrices

    def __init__(self, u, values, vh, matrices):
        self.u, self.values, self.vh, self.matrices = u, values, vh, matrices
        self.parts = len(matrices) // 9
        self.cycles = 2000.0 * self.parts

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(first, last):
            decompose(&self.matrices[9 * i], &self.u[9 * i], &self.values[3 * i], &self.vh[9 * i])
        return 0


cdef inline int32_t fixed_point(float value) noexcept nogil:
    return int32_of_float(roundf(value * <float>65536))


cdef class BoxStep(Step):
    cdef uint8_t[::1] out
    cdef const float[::1] boxes
    cdef int32_t samples[2]
    cdef bint aligned

    def __init__(self, out, boxes, int32_t height, int32_t width, bint aligned):
        self.out, self.boxes, self.aligned = out, boxes, aligned
        self.samples[0], self.samples[1] = width, height
        self.parts = len(boxes) // 5
        self.cycles = 1500.0 * self.parts
        self.failure = "each box of rois must belong to image 0, and its coordinates and steps must be within 4096"

    cdef void describe_axis(self, int32_t* fields, const float* box, int axis) noexcept nogil:
        """The first sample's position, and what the hardware adds to it as each of its nested loops advances."""
        cdef float start = box[1 + axis], step = (box[3 + axis] - start) / <float>self.samples[axis]
        cdef int32_t increment = 0, rewind = 0, stride
        cdef int loop
        fields[axis] = fixed_point((start - <float>0.5 if self.aligned else start) + step / <float>2)
        for loop in range(10):
            stride = fixed_point(step if loop == axis else step * <float>self.samples[axis] if loop == axis + 2 else 0)
            increment += stride - rewind
            rewind = stride * self.samples[loop] if loop < 2 else stride
            fields[2 + 10 * axis + loop] = increment

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        cdef int32_t fields[FIELDS]
        cdef Py_ssize_t box
        cdef int i, bit
        for box in range(first, last):
            if int32_of_float(self.boxes[5 * box]):
                return 1
            self.describe_axis(fields, &self.boxes[5 * box], 0)
            self.describe_axis(fields, &self.boxes[5 * box], 1)
            memset(&self.out[BOX_BYTES * box], 0, BOX_BYTES)
            for i in range(FIELDS):
                if not -(1 << (FIELD_BITS - 1)) <= fields[i] < 1 << (FIELD_BITS - 1):
                    return 1
            for bit in range(FIELDS * FIELD_BITS):
                self.out[BOX_BYTES * box + bit // 8] |= (fields[bit // FIELD_BITS] >> bit % FIELD_BITS & 1) << bit % 8
        return 0
