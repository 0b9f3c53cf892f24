"""One frozen record for each target: what differs between them, by name, and nothing else. Private."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from dspsim.errors import Error, ErrorCode


class Rounding(IntEnum):
    """How a scaled value v and a zero point z become an integer. The numbers are those of kernels/simd/numerics.h."""

    HALF_EVEN_THEN_ZERO = 0  # z + nearbyint(v)
    ZERO_THEN_HALF_AWAY = 1  # roundf(v + z)
    HALF_AWAY_THEN_ZERO = 2  # z + roundf(v)
    ZERO_THEN_HALF_EVEN = 3  # nearbyint(v + z)
    # The rest scale an int32 sum by an integer multiplier and shift: see docs/arithmetic.md.
    DOUBLE = 4
    DOUBLE_NEGATED = 5
    SINGLE = 6


class Label(StrEnum):
    """How well an operator's bits are known."""

    RECORDED = "recorded"  # equal to recordings of upstream code
    MODELLED = "modelled"  # follows published sources, unchecked against a recording or a device
    APPROXIMATE = "approximate"  # depends on the C library, or on a vendor's exp, reciprocal or fused multiply-add


class Target(NamedTuple):
    name: str
    description: str
    release: tuple[int, int]  # of the ExecuTorch whose host kernels run, where no override does
    rounding: Rounding  # of those kernels' float quantizer


_ALL = (
    Target("generic", "the host kernels of ExecuTorch 1.x", (1, 4), Rounding.HALF_EVEN_THEN_ZERO),
    Target("reference", "the host kernels of ExecuTorch 0.5", (0, 5), Rounding.ZERO_THEN_HALF_AWAY),
)
TARGETS = {target.name: target for target in _ALL}


def target_named(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise Error(ErrorCode.InvalidArgument, f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]
