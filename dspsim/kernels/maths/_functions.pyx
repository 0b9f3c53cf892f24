"""Steps that hand each tile to the micro-kernels' maths functions, or to their fused multiply-add."""

from dspsim.kernels._isa cimport GELU, HOST, InstructionSet, Isa
from dspsim.kernels.elementwise._tile cimport TileStep


cdef class MathsStep(TileStep):
    cdef const Isa* kernels
    cdef int function, library

    def __init__(self, InstructionSet isa, int function, int library, arrays, shape, strides):
        self.kernels, self.function, self.library = isa.kernels, function, library
        self.hold(arrays, shape, strides, 25 if library == HOST else (150.0 if function == GELU else 40.0) / isa.lanes)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        self.kernels.evaluate(self.function, self.library, <const float*>inputs[0], <float*>out, count)
        return 0


cdef class PowerStep(TileStep):
    cdef const Isa* kernels
    cdef int library

    def __init__(self, InstructionSet isa, int library, arrays, shape, strides):
        self.kernels, self.library = isa.kernels, library
        self.hold(arrays, shape, strides, 25 if library == HOST else 150.0 / isa.lanes)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        self.kernels.power(self.library, <const float*>inputs[0], <const float*>inputs[1], <float*>out, count)
        return 0


cdef class MultiplyAddStep(TileStep):
    cdef const Isa* kernels

    def __init__(self, InstructionSet isa, arrays, shape, strides):
        self.kernels = isa.kernels
        self.hold(arrays, shape, strides, 0.5)

    cdef int tile(self, void* out, const void** inputs, Py_ssize_t count) noexcept nogil:
        cdef const float** operands = <const float**>inputs
        self.kernels.multiply_add(operands[0], operands[1], operands[2], <float*>out, count)
        return 0
