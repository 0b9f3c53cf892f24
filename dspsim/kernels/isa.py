"""Which instruction set the micro-kernels use."""

import os

from dspsim.errors import Error, ErrorCode
from dspsim.kernels._isa import InstructionSet, supported

SUPPORTED = {isa.name: isa for isa in supported()}
_FASTEST = list(SUPPORTED)[-1]
KNOWN = ("portable", "avx2", "avx512vnni", "neon")


def current_isa() -> InstructionSet:
    name = os.environ.get("DSPSIM_ISA", "").strip().lower() or _FASTEST
    if name in SUPPORTED:
        return SUPPORTED[name]
    if name in KNOWN:
        raise Error(
            ErrorCode.NotSupported, f"DSPSIM_ISA is {name}, which this CPU lacks; it has {', '.join(SUPPORTED)}"
        )
    raise Error(ErrorCode.InvalidArgument, f"DSPSIM_ISA must be one of {', '.join(KNOWN)}, found {name!r}")
