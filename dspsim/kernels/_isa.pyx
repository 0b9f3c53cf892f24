"""The way to the C micro-kernels: their table for each instruction set, and the parameters of their epilogue."""

from libc.stdint cimport int32_t, uint8_t

import numpy


cdef extern from "simd/isa.h":
    const Isa* supported_isa(int index)

FORMATS = {"narrow": NARROW, "wide": WIDE, "ordered": ORDERED, "mixed": MIXED, "fused": FUSED, "chained": CHAINED}
cdef list TYPES = [numpy.dtype(name) for name in ("int8", "uint8", "int16", "uint16", "int32", "float32")]


cdef int type_code(object dtype) except -1:
    return TYPES.index(dtype)


cdef class InstructionSet:
    pass


def supported():
    """From the slowest to the fastest."""
    cdef InstructionSet isa
    found = []
    while supported_isa(len(found)):
        isa = InstructionSet()
        isa.kernels = supported_isa(len(found))
        isa.name = isa.kernels.name.decode()
        isa.lanes, isa.panel_columns = isa.kernels.lanes, isa.kernels.panel_columns
        isa.narrow_dtype = TYPES[isa.kernels.narrow_type] if isa.kernels.narrow_type >= 0 else None
        isa.has_chains = isa.kernels.has_chains
        found.append(isa)
    return found


CHANNEL_PADDING = 64  # elements that the widest vector code reads past the last channel


cdef class Epilogue:
    """See Requantizer in simd/isa.h. `table` has an entry for each byte, or is None."""

    def __init__(
        self,
        int rounding,
        dtype,
        int32_t zero,
        float postscale,
        const float[::1] scales,
        const int32_t[::1] multipliers,
        const int32_t[::1] shifts,
        bint bounded,
        bint scalar,
        int fused_factor,
        const uint8_t[::1] table,
    ):
        self.scales, self.multipliers, self.shifts = scales, multipliers, shifts
        self.itemsize, self.per_channel = dtype.itemsize, scales.shape[0] > 1
        self.dtype, self.entries = dtype, table
        self.requantizer = Requantizer(
            rounding, type_code(dtype), zero, postscale, &scales[0], &multipliers[0], &shifts[0],
            self.per_channel, bounded, scalar, fused_factor, NULL,
        )
        if table is not None:
            prepare_table(&self.table, &table[0], 0x80 if self.requantizer.type == INT8 else 0)
            self.requantizer.table = &self.table

    def reordered(self, channels):
        """The same, with the parameters of these channels in turn."""
        cdef Requantizer q = self.requantizer
        order = numpy.concatenate([channels, numpy.zeros(CHANNEL_PADDING, channels.dtype)])
        scales, multipliers = numpy.asarray(self.scales)[order], numpy.asarray(self.multipliers)[order]
        shifts = numpy.asarray(self.shifts)[order]
        return Epilogue(
            q.rounding, self.dtype, q.zero, q.postscale, scales, multipliers, shifts, q.bounded, q.scalar,
            q.fused_factor, self.entries,
        )
