"""One frozen record for each target: what differs between them, by name, and nothing else. Private."""

from enum import StrEnum
from typing import NamedTuple

from dspsim.errors import Error, ErrorCode
from dspsim.kernels.quantize.requantization import Rounding as Rounding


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
    build: str = "generic"  # whose list in targets/stock.py says what is registered
    overrides: str = ""  # the module of ops/ with the tables of what runs in the place of host kernels
    product_rounding: Rounding | None = None  # of an integer library's linear, matmul and convolution
    relu_rounding: Rounding | None = None


_GENERIC = Target("generic", "the host kernels of ExecuTorch 1.x", (1, 4), Rounding.HALF_EVEN_THEN_ZERO)
_HIFI4 = _GENERIC._replace(
    name="hifi4",
    description="a stock HiFi4 build of ExecuTorch 1.4, modelled from published sources",
    build="hifi",
    overrides="hifi",
    product_rounding=Rounding.DOUBLE,
    relu_rounding=Rounding.DOUBLE_NEGATED,
)
_ALL = (
    _GENERIC,
    Target("reference", "the host kernels of ExecuTorch 0.5", (0, 5), Rounding.ZERO_THEN_HALF_AWAY, "reference"),
    _HIFI4,
    _HIFI4._replace(
        name="hifi4-single",
        description="hifi4, with its integer library built for single rounding",
        product_rounding=Rounding.SINGLE,
        relu_rounding=Rounding.SINGLE,
    ),
    _GENERIC._replace(
        name="onednn",
        description="generic, with oneDNN's arithmetic in quantize, dequantize, linear and matmul",
        overrides="onednn",
    ),
)
TARGETS = {target.name: target for target in _ALL}


def target_named(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise Error(ErrorCode.InvalidArgument, f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]


def stand_in(target: Target) -> Target:
    """The target whose kernels run in the place of one with a known defect: the generic core at the same release."""
    return next(other for other in _ALL if other.release == target.release and not other.overrides)
