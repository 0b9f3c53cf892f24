"""FlatBuffers reading in which every access is checked, and total work is bounded by the size of the buffer."""

import struct
from typing import Any

from dspsim.errors import Error, ErrorCode

_SCALARS = {code: struct.Struct("<" + code) for code in "bBhHiIqQfd?"}
_WORK_PER_BYTE = 4  # tables can be shared, so a small file could otherwise describe a huge program


class BufferReader:
    """`what` names the file in errors, as in "the .pte file"."""

    def __init__(self, data: bytes | memoryview, what: str, code: ErrorCode = ErrorCode.InvalidProgram) -> None:
        self.data = memoryview(data)
        self._what = what
        self._code = code
        self._budget = _WORK_PER_BYTE * len(data) + 1024
        self._vtables: dict[int, tuple[int, ...]] = {}

    def damaged(self, cause: str) -> Error:
        return Error(self._code, f"{self._what} is truncated or damaged: {cause}")

    def root(self, start: int = 0) -> "Table":
        return Table(self, start + self.scalar("I", start))

    def scalar(self, code: str, position: int) -> Any:
        try:
            if position >= 0:
                return _SCALARS[code].unpack_from(self.data, position)[0]
        except (struct.error, OverflowError):
            pass
        raise self.damaged(f"byte {position} is outside its {len(self.data)} bytes")

    def span(self, start: int, size: int) -> memoryview:
        if start < 0 or start + size > len(self.data):
            raise self.damaged(f"bytes {start} to {start + size} are outside its {len(self.data)} bytes")
        return self.data[start : start + size]

    def array(self, code: str, start: int, count: int) -> tuple[Any, ...]:
        span = self.span(start, count * _SCALARS[code].size)
        self.charge(count)
        return struct.unpack(f"<{count}{code}", span)

    def charge(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise self.damaged("it describes far more than its size can hold")

    def field_offsets(self, table: int) -> tuple[int, ...]:
        self.charge(8)
        vtable = table - self.scalar("i", table)
        offsets = self._vtables.get(vtable)
        if offsets is None:
            count = max(self.scalar("H", vtable) - 4, 0) // 2
            offsets = self._vtables[vtable] = self.array("H", vtable + 4, count)
        return offsets


class Table:
    """Fields are addressed by slot. An absent field reads as zero, empty or None; a union takes two slots."""

    __slots__ = ("_offsets", "_position", "reader")

    def __init__(self, reader: BufferReader, position: int) -> None:
        self.reader = reader
        self._position = position
        self._offsets = reader.field_offsets(position)

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        """`code` is the type's letter in the `struct` module."""
        offset = self._offsets[slot] if slot < len(self._offsets) else 0
        return self.reader.scalar(code, self._position + offset) if offset else default

    def table(self, slot: int) -> "Table | None":
        position = self._follow(slot)
        return None if position is None else Table(self.reader, position)

    def vector(self, slot: int, code: str) -> tuple[Any, ...]:
        return self.reader.array(code, *self._extent(slot))

    def blob(self, slot: int) -> memoryview:
        return self.reader.span(*self._extent(slot))

    def string(self, slot: int) -> str:
        blob = self.blob(slot)
        self.reader.charge(len(blob) // 8)
        return str(blob, "utf-8", "replace")

    def tables(self, slot: int) -> list["Table"]:
        start, count = self._extent(slot)
        offsets = self.reader.array("I", start, count)
        return [Table(self.reader, start + 4 * i + offset) for i, offset in enumerate(offsets)]

    def count(self, slot: int) -> int:
        """A vector's length, once it is known that the buffer could hold so many."""
        start, count = self._extent(slot)
        self.reader.span(start, count)
        return count

    def _follow(self, slot: int) -> int | None:
        offset = self._offsets[slot] if slot < len(self._offsets) else 0
        if not offset:
            return None
        position = self._position + offset
        return position + int(self.reader.scalar("I", position))

    def _extent(self, slot: int) -> tuple[int, int]:
        position = self._follow(slot)
        return (0, 0) if position is None else (position + 4, self.reader.scalar("I", position))
