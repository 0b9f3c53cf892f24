"""The variables that a call leaves changed for the next, packed as bytes.

Upstream never resets a method's value table, so a counter goes on from where the last call left it. As bytes, such
values select a plan, and are saved with the memory. Exported programs leave none: they set their counters back.
"""

import struct
from collections.abc import Container, Iterable, Sequence
from typing import Any

from dspsim.errors import invalid

# A variable's index, the type of its value, and the value. Trace files hold these records.
_RECORD = struct.Struct("<Ic8s")
_NUMBERS = {bool: b"?", int: b"q", float: b"d"}  # as `struct` names them
_DECLARED = b"Q"  # any other value is one that the method declares, and is stored as its index


def pack_variables(indices: Iterable[int], values: Sequence[Any], declared: Sequence[Any]) -> bytes:
    """Empty if all of them have their declared values."""
    packed = b""
    for index in indices:
        if (record := _record(index, values[index], declared)) != _record(index, declared[index], declared):
            packed += record
    return packed


def _record(index: int, value: Any, declared: Sequence[Any]) -> bytes:
    code = _NUMBERS.get(type(value), _DECLARED)
    if code == _DECLARED:
        value = next(source for source, other in enumerate(declared) if other is value)
    return _RECORD.pack(index, code, struct.pack(b"<" + code, value))


def unpack_variables(packed: bytes, declared: Sequence[Any], inputs: Container[int]) -> dict[int, Any]:
    """By index. The bytes may come from a damaged file."""
    values = {}
    try:
        for index, code, content in _RECORD.iter_unpack(packed):
            if index >= len(declared) or index in inputs or code not in (*_NUMBERS.values(), _DECLARED):
                raise IndexError
            (value,) = struct.unpack_from(b"<" + code, content)
            values[index] = declared[value] if code == _DECLARED else value
    except (struct.error, IndexError):
        raise invalid("the saved state has variables that this method cannot have") from None
    return values
