"""Where a tensor's bytes lie, what lay there before, and whose that was."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from dspsim.analysis.comparison.pieces import PIECE_ELEMENTS
from dspsim.kernels.operand import Storage
from dspsim.program.dtypes import Array
from dspsim.program.identity import ProgramFile
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.tensor import Tensor
from dspsim.text.words import listed

Stretch = tuple[int, int]  # a tensor's first byte and the one past its last
_ALIGNMENTS = {128: "a cache line", 64: "a cache line", 32: "a cache line", 16: "a DMA burst"}
_ALIGNED_BY_CHANCE = 1 / 32
SHIFTS = (1, -1, 2, -2, 4, -4, 8, -8, 16, -16)  # bytes by which an address may be wrong
GAP = 8  # places that happen to be equal, which end a stretch of unknown ones


def bytes_of(tensor: Tensor) -> Array:
    return tensor.raw.array().reshape(-1).view(np.uint8)


class Address(NamedTuple):
    name: str  # of the arena or the file; empty if it lies in neither
    block: Array  # all the bytes there
    offset: int


class MemoryMap:
    """Follows a walk. It is told of each write before that happens."""

    def __init__(self, arena_of: Callable[[Tensor], int], file: ProgramFile | None) -> None:
        self._arena_of = arena_of
        self._file = np.frombuffer(file.content if file else b"", np.uint8)
        self._owners, self._earlier_owners = LastWriters[str](), LastWriters[str]()
        self._earlier: dict[Storage, Array] = {}
        self._arenas: dict[Storage, Address] = {}

    def note_input(self, tensor: Tensor, number: int) -> None:
        self._owners.write(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes, f"input {number}")
        self._note_arena(tensor)

    def note_write(self, tensor: Tensor, instruction: int) -> Array:
        """Returns what lies in its memory now, in its logical shape. That holds until the next write there is noted."""
        storage, start, end = tensor.storage, tensor.offset, tensor.offset + tensor.nbytes
        assert storage is not None
        if storage not in self._earlier:
            self._earlier[storage] = np.zeros(storage.nbytes, np.uint8)
        if np.count_nonzero(own := bytes_of(tensor)) or np.count_nonzero(self._earlier[storage][start:end]):
            self._earlier[storage][start:end] = own  # zeros that are never written take no memory
        for piece in self._owners.read(storage, start, end):
            self._earlier_owners.write(storage, *piece)
        self._owners.write(storage, start, end, f"the result of instruction {instruction}")
        self._note_arena(tensor)
        return tensor.view._replace(storage=Storage(storage.nbytes, self._earlier[storage])).array()

    def _note_arena(self, tensor: Tensor) -> None:
        if tensor.storage and tensor.storage not in self._arenas and self._arena_of(tensor):
            self._arenas[tensor.storage] = self.place(tensor)

    def earlier(self, tensor: Tensor) -> Array | None:
        """What lay in its memory before it was written."""
        found = self._earlier.get(tensor.storage) if tensor.storage else None
        return None if found is None else found[tensor.offset : tensor.offset + tensor.nbytes]

    def earlier_owners(self, tensor: Tensor, stretches: Sequence[Stretch]) -> str:
        return _owners_in(self._earlier_owners, tensor.storage, tensor.offset, stretches)

    def place(self, tensor: Tensor) -> Address:
        own = bytes_of(tensor)
        if arena := self._arena_of(tensor):
            assert tensor.storage is not None and tensor.storage.data is not None
            return Address(f"arena {arena}", tensor.storage.data, tensor.offset)
        offset = own.ctypes.data - self._file.ctypes.data
        return Address("the file", self._file, offset) if 0 <= offset < len(self._file) else Address("", own, 0)

    def source_of(self, wanted: Array, writing: Tensor) -> str:
        """An arena or the file, if it holds these bytes, in words. `writing` has been noted but not yet written."""
        if not is_distinctive(wanted):
            return ""
        for storage, place in [*self._arenas.items(), (None, Address("the file", self._file, 0))]:
            if (found := place.block.tobytes().find(wanted.tobytes())) >= 0:
                is_replaced = storage is writing.storage and 0 <= found - writing.offset < writing.nbytes
                owners = self._earlier_owners if is_replaced else self._owners
                whose = f", {_owners_in(owners, storage, found, [(0, len(wanted))])}" if storage else ""
                return f"those at {found:#x} in {place.name}{whose}"
        return ""

    def words(
        self,
        name: str,
        tensor: Tensor,
        stretches: Sequence[Stretch],
        also_fit: Callable[[list[Stretch]], bool] = lambda wider: False,
    ) -> str:
        """Of damaged bytes: their place, and what its alignment suggests.

        Bytes at a stretch's ends may be damaged without showing it. `also_fit` says whether wider ones would do.
        """
        place = self.place(tensor)
        for unit, cause in _ALIGNMENTS.items() if place.name else ():
            wider = _aligned(stretches, place.offset, tensor, unit)
            if wider and (wider == list(stretches) or also_fit(wider)):
                note = f"; aligned to {unit} bytes, which suggests {cause}"
                if _are_aligned_as_rows(wider, tensor, unit):
                    note = f"; whole rows, each aligned to {unit} bytes like {cause}"
                return self.place_words(name, tensor, wider, note)
        return self.place_words(name, tensor, stretches)

    def place_words(self, name: str, tensor: Tensor, stretches: Sequence[Stretch], note: str = "") -> str:
        """As in "bytes 0 to 63 of weight (the file, 0x940 to 0x97f)"."""
        place = self.place(tensor)
        is_one = len(stretches) == 1 and stretches[0][1] - stretches[0][0] == 1
        inside = listed([_span(start, end, ",") for start, end in stretches])
        outside = listed([_span(place.offset + start, place.offset + end, "#x") for start, end in stretches])
        where = f" ({place.name}, {outside}{note})" if place.name else ""
        return f"{'byte' if is_one else 'bytes'} {inside} of {name}{where}"


def row_sizes(tensor: Tensor) -> list[int]:
    """The bytes of a row, of a plane and so on up to the whole tensor, as it lies in memory."""
    sizes = [tensor.shape[dim] for dim in reversed(tensor.dim_order) if tensor.shape[dim] > 1] or [1]
    return [tensor.dtype.itemsize * count for count in accumulate(sizes, mul)]


def ends_on(stretches: Sequence[Stretch], unit: int, offset: int = 0) -> bool:
    """Whether all begin and end on a multiple of `unit`, in a tensor that lies at `offset`."""
    return all((offset + end) % unit == 0 for stretch in stretches for end in stretch)


def _are_aligned_as_rows(stretches: Sequence[Stretch], tensor: Tensor, unit: int) -> bool:
    """Any other rows would be as well aligned, so a fault in a kernel's loops may look the same."""
    return any(row % unit == 0 and ends_on(stretches, row) for row in row_sizes(tensor))


def is_distinctive(data: Array) -> bool:
    """Fewer bytes, or fewer different ones, are found anywhere."""
    return len(data) >= 16 and len(np.unique(data)) >= 6


def _owners_in(owners: LastWriters[str], storage: Storage | None, offset: int, stretches: Sequence[Stretch]) -> str:
    pieces = (piece for start, end in stretches for piece in owners.read(storage, offset + start, offset + end))
    return listed(list(dict.fromkeys(owner or "bytes that no instruction had written" for _, _, owner in pieces)))


def _span(start: int, end: int, form: str) -> str:
    return f"{start:{form}}" if end - start == 1 else f"{start:{form}} to {end - 1:{form}}"


def _aligned(stretches: Sequence[Stretch], offset: int, tensor: Tensor, unit: int) -> list[Stretch] | None:
    """The stretches widened to whole units within the tensor, if that takes little, and would seldom by chance."""
    size, element = tensor.nbytes, tensor.dtype.itemsize
    wider = [
        (max(start - (offset + start) % unit, 0), min(end + -(offset + end) % unit, size)) for start, end in stretches
    ]
    ends, moves = np.ravel(wider), abs(np.subtract(wider, stretches)).ravel()
    is_inner = np.ravel(stretches) % size > 0  # the tensor's own ends tell nothing
    chance = np.prod((moves[is_inner] + (element if ends_on(stretches, element) else 1)) / unit)
    aligned_ends = np.count_nonzero((offset + ends) % unit == 0)
    is_telling = aligned_ends >= 2 and chance <= _ALIGNED_BY_CHANCE and wider != [(0, size)]
    return wider if is_telling and moves.max() <= unit // 8 else None


def stretches_over(needed: Array, possible: Array) -> list[Stretch]:
    """The fewest and shortest that cover all `needed` places, and only `possible` ones, which include those.

    It stops once there are tens of thousands, which no cause could name.
    """
    found: list[Stretch] = []
    for start in range(0, len(needed), PIECE_ELEMENTS):
        piece = slice(start, start + PIECE_ELEMENTS)
        if not len(places := np.flatnonzero(needed[piece])):
            continue
        breaks = np.flatnonzero(np.diff(np.cumsum(~possible[piece])[places]))
        firsts, ends = (start + places[np.r_[0, breaks + 1]]).tolist(), (start + places[np.r_[breaks, -1]] + 1).tolist()
        if found and possible[found[-1][1] : firsts[0]].all():
            firsts[0] = found.pop()[0]
        found += zip(firsts, ends, strict=True)
        if len(found) > PIECE_ELEMENTS:
            break
    return found


def loose_stretches(needed: Array) -> list[Stretch]:
    """A few places that are not needed do not end one."""
    places = np.flatnonzero(needed)
    breaks = np.flatnonzero(np.diff(places) > GAP)
    return list(zip(places[np.r_[0, breaks + 1]].tolist(), (places[np.r_[breaks, -1]] + 1).tolist(), strict=True))


def compact_stretches(needed: Array, density: float = 0.4) -> list[Stretch]:
    """None, unless they are as few and as dense as overwritten memory is, and leave most of the tensor alone."""
    count = np.count_nonzero(needed)
    found = loose_stretches(needed) if 0 < count <= len(needed) / 4 else []
    covered = sum(end - start for start, end in found)
    return found if len(found) <= 4 and density * covered <= count and covered <= len(needed) / 4 else []


def patched(own: Array, other: Array, stretches: Sequence[Stretch]) -> Array:
    result = own.copy()
    for start, end in stretches:
        result[start:end] = other[start:end]
    return result


def freedom_of(stretches: Sequence[Stretch], size: int) -> float:
    """The bits that it takes to name them: a length for each, and a start unless it is the tensor's head or tail."""
    return sum(
        2 + float(np.log2(end - start)) + (float(np.log2(size)) if start and end < size else 0)
        for start, end in stretches
    )


def rearranged(place: Address, size: int) -> Iterator[tuple[str, Array]]:
    """What a reader of these bytes gets from a wrong address or in a wrong byte order."""
    yield from byte_swaps(place.block[place.offset : place.offset + size])
    for distance in SHIFTS:
        start = place.offset + distance
        inside = place.block[max(start, 0) : max(start + size, 0)]
        if len(inside) > size / 2:
            before = max(-start, 0)
            yield shift_words(distance), np.pad(inside, (before, size - before - len(inside)))


def shift_words(distance: int) -> str:
    return (
        f"{abs(distance)} {'byte' if abs(distance) == 1 else 'bytes'} too {'high' if distance > 0 else 'low'} in memory"
    )


def byte_swaps(data: Array) -> Iterator[tuple[str, Array]]:
    for width in (2, 4, 8):
        swapped, whole = data.copy(), len(data) // width * width
        swapped[:whole] = data[:whole].reshape(-1, width)[:, ::-1].reshape(-1)
        yield f"byte-swapped, in words of {width} bytes", swapped
