"""The C libraries whose float32 functions are modelled."""

from enum import IntEnum


class MathsLibrary(IntEnum):
    """Whose bits a maths function gives. The numbers are those of simd/isa.h."""

    GLIBC = 0  # version 2.36 on x86-64
    NEWLIB = 1
    NEWLIB_FMA = 2  # as Debian builds it for a Cortex-M7: with fused multiply-adds, and float64 in software
    HOST = 3  # the one that this process is linked to, which is then really called
