"""Bytes that a board printed as text: in hex, in base64, or in the `echo` lines of upstream's Arm runner."""

import base64
import codecs
import re

from dspsim.errors import invalid

_SHORTEST = 16  # fewer raw bytes could all be printable by chance
_PRINTABLE = b"\t\n\r\x1b" + bytes(range(32, 127))
_MOST_NOISE = 0.01  # of a text's bytes
_HEX = re.compile(rb"[0-9a-fA-F]*")
_HEX_PREFIX = re.compile(rb"\b0[xX](?=[0-9a-fA-F]{2}\b)")
_FOREIGN = re.compile(rb"[^\w\s+/=,]|_")
_ECHO = re.compile(rb'echo "([^"]*)" \| base64 -d >(\w+)\.bin')
_CONSOLE_MARK = b"#[RUN THIS]"


def is_console(data: bytes) -> bool:
    """Whether it is a log of the Arm runner, which holds both files."""
    return _CONSOLE_MARK in data or b'" | base64 -d >' in data


def is_text(data: bytes) -> bool:
    """Text with some line noise counts. Taken for raw bytes, it would make right results look wrong."""
    text = _unmarked(data)
    return len(text) >= _SHORTEST and len(text.translate(None, _PRINTABLE)) <= _MOST_NOISE * len(text)


def _unmarked(data: bytes) -> bytes:
    """Windows' editors and shells save text with a byte order mark."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def echoed(console: bytes, stem: str) -> bytes:
    """The file that the Arm runner's log would write as `stem`.bin."""
    found = [text for text, name in _ECHO.findall(console) if name == stem.encode()]
    if len(found) != 1 or console.count(_CONSOLE_MARK) > 1:
        fault = "holds several runs; keep one" if found else f"has no whole line that writes {stem}.bin"
        raise invalid(f"the runner's log {fault}")
    return _from_base64(b"".join(found[0].split()), f"{stem}.bin in the runner's log")


def decoded(text: bytes, name: str) -> bytes:
    """Hex is two digits for each byte, with any 0x, commas and white space between them."""
    text = _unmarked(text)
    digits = b"".join(_HEX_PREFIX.sub(b"", text).replace(b",", b" ").split())
    if _HEX.fullmatch(digits):
        if len(digits) % 2:
            raise invalid(f"{name} is hex with an odd number of digits: it was cut short or has lost one")
        return bytes.fromhex(digits.decode())
    if foreign := _FOREIGN.search(text):
        line = text.count(b"\n", 0, foreign.start()) + 1
        raise invalid(f"{name} is text, but line {line} is neither hex nor base64; keep only the bytes themselves")
    # Firmware may encode each line by itself, with its own padding.
    parts = re.split(rb"(?<==)(?=[^=])", b"".join(text.split()))
    return b"".join(_from_base64(part, name) for part in parts)


def _from_base64(text: bytes, name: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise invalid(f"{name} is text, but neither whole hex nor whole base64: it is cut short or damaged") from None
