"""The bytes of a program that has been written as a C array, as in model_pte.h."""

import io
import re
from collections.abc import Iterable, Iterator

import numpy as np

from dspsim.errors import Error, ErrorCode

_COMMENT_OR_DIRECTIVE = re.compile(rb"/\*.*?(?:\*/|\Z)|//[^\r\n]*|#[^\r\n]*", re.DOTALL)
_START = re.compile(rb"=\s*\{(?=\s*[-0-9])")
_NUMBER = re.compile(rb"(-?)(?:0[xX]([0-9a-fA-F]{1,16})|(0[0-7]{0,22})|([1-9][0-9]{0,18}))[uU]?")
_PIECE = 1 << 20  # a large header is split a piece at a time, to bound memory
_ROW = 16  # bytes in a written line


def c_arrays(data: bytes) -> list[bytes]:
    """The arrays that may be programs: those whose first eight elements are all bytes."""
    text = _without_comments(data)
    arrays, position = [], 0
    while start := _START.search(text, position):
        position = text.find(b"}", start.end())
        if position < 0:
            raise Error(ErrorCode.InvalidProgram, "the C header is truncated: its array has no closing brace")
        head = [_byte(item) for item in text[start.end() : min(position, start.end() + 4096)].split(b",")[:8]]
        if len(head) == 8 and None not in head:
            arrays.append(_elements(text, start.end(), position))
    return arrays


def _without_comments(data: bytes) -> bytes:
    """Each becomes a space and its line ends. `re.sub` would hold the text twice more, in pieces and joined."""
    text, view, position = io.BytesIO(), memoryview(data), 0
    for comment in _COMMENT_OR_DIRECTIVE.finditer(data):
        text.write(view[position : comment.start()])
        text.write(b" " + b"\n" * comment[0].count(b"\n"))
        position = comment.end()
    if not position:
        return data
    text.write(view[position:])
    return text.getvalue()


class _Bytes(dict[bytes, int]):
    """The value of each element by its text. A header repeats a few hundred texts, so each is parsed only once."""

    def __missing__(self, item: bytes) -> int:
        value = _byte(item)
        if value is None:
            raise KeyError(item)
        self[item] = value
        return value


def _elements(text: bytes, start: int, end: int) -> bytes:
    pieces, known = [], _Bytes()
    while start < end:
        cut = text.find(b",", start + _PIECE, end)
        stop = end if cut < 0 else cut
        items = text[start:stop].split(b",")
        if stop == end and not items[-1].strip():
            items.pop()
        try:
            pieces.append(bytes(map(known.__getitem__, items)))
        except KeyError as error:
            item = error.args[0]
            at = start + sum(len(before) + 1 for before in items[: items.index(item)]) + len(item) - len(item.lstrip())
            line, found = text.count(b"\n", 0, at) + 1, item.strip()[:40].decode(errors="replace")
            raise Error(ErrorCode.InvalidProgram, f"line {line} of the C header: {found!r} is not a byte") from None
        start = stop + 1
    return b"".join(pieces)


def _byte(item: bytes) -> int | None:
    match = _NUMBER.fullmatch(item.strip())
    if match is None:
        return None
    sign, hexadecimal, octal, decimal = match.groups()
    value = int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else int(decimal)
    return (-value if sign else value) & 0xFF if value <= (128 if sign else 255) else None


def c_header_pieces(program: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """Takes and gives a file in pieces. It has the name and the section that the Cadence runner's firmware expects."""
    yield b'__attribute__((section(".sram.data"), aligned(16))) uint8_t model_pte[] = {\n'
    texts, rest = np.array([b"0x%02x, " % byte for byte in range(256)]), b""

    def rows(data: bytes, width: int) -> bytes:
        characters = texts[np.frombuffer(data, np.uint8)].view(np.uint8).reshape(-1, width * texts.itemsize)
        characters[:, -1] = ord("\n")
        return characters.tobytes()

    for piece in program:
        for start in range(0, len(piece), _PIECE):
            data = rest + piece[start : start + _PIECE]
            whole = len(data) - len(data) % _ROW
            yield rows(data[:whole], _ROW)
            rest = data[whole:]
    yield (rows(rest, len(rest)) if rest else b"") + b"};\n"
