"""What `fit` finds, as plain records. All sizes are in bytes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dspsim.analysis.pages.frame import Provenance
from dspsim.errors import Site

BEFORE = -1  # the time before the first instruction


class Flash(NamedTuple):
    program: int  # the .pte without its constants
    constants: int  # in the .pte, with the first values of state
    external: int  # the .ptd files


class Ram(NamedTuple):
    arenas: int
    unplanned: int  # inputs and outputs outside the memory plan, for which the caller brings buffers
    method_allocator: int  # in firmware without a temporary allocator, which needs more
    temporary: int  # the most that one kernel asks for


class LayerCost(NamedTuple):
    """Of one operator call. None stands for what is not known."""

    site: Site
    macs: int | None
    constant_bytes: int
    result_bytes: int
    temporary_bytes: int | None
    library_scratch: bool  # the vendor's library asks for more temporary memory
    runs_on: str | None
    on_library: bool | None

    def to_dict(self) -> dict[str, Any]:
        figures = self._asdict()
        del figures["site"]
        return self.site.to_dict() | figures


class Tenancy(NamedTuple):
    """Bytes of an arena that hold a value, from one instruction to another."""

    start: int
    end: int
    first: int  # the one that writes them, or BEFORE for inputs and state
    last: int
    is_state: bool

    @property
    def span(self) -> range:
        return range(max(self.first, 0), self.last + 1)


class ArenaUse(NamedTuple):
    arena: int
    nbytes: int
    state_bytes: int
    tenancies: list[Tenancy]
    live_bytes: list[int]  # during each instruction

    @property
    def peak(self) -> int:
        return max(self.live_bytes, default=0)

    def to_dict(self) -> dict[str, Any]:
        sizes = {"bytes": self.nbytes, "state_bytes": self.state_bytes, "peak_bytes": self.peak}
        return {"arena": self.arena, **sizes, "live_bytes": self.live_bytes}


@dataclass(frozen=True, repr=False)
class FitRecord:
    provenance: Provenance
    flash: Flash
    ram: Ram
    flash_limit: int | None
    ram_limit: int | None
    arenas: list[ArenaUse]
    layers: list[LayerCost]
    operators: dict[str, list[str]]  # of all methods, each with the types of its tensors
    unregistered: list[str]  # those that the target's stock build lacks
    has_library: bool
    method_allocator_with_temporary: int
    notes: list[str]
    not_counted: list[str]

    @property
    def flash_bytes(self) -> int:
        return sum(self.flash)

    @property
    def ram_bytes(self) -> int:
        return sum(self.ram)

    @property
    def state_bytes(self) -> int:
        """It is part of the arenas."""
        return sum(arena.state_bytes for arena in self.arenas)

    @property
    def ok(self) -> bool:
        """Whether what was counted is within the limits that were given."""
        pairs = (self.flash_bytes, self.flash_limit), (self.ram_bytes, self.ram_limit)
        return all(limit is None or need <= limit for need, limit in pairs)

    @property
    def ram_is_complete(self) -> bool:
        """False if some kernel's temporary memory is not known."""
        return not any(layer.library_scratch or layer.temporary_bytes is None for layer in self.layers)

    @property
    def macs(self) -> int:
        return sum(layer.macs or 0 for layer in self.layers)

    @property
    def plain_macs(self) -> int:
        """Those that are not known to run on a vendor's library."""
        return sum(layer.macs or 0 for layer in self.layers if not layer.on_library)

    @property
    def plain_share(self) -> float:
        return self.plain_macs / self.macs if self.macs else 0.0
