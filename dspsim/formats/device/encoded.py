"""Bytes that a board printed as text: in hex, in base64, or in the `echo` lines of upstream's Arm runner."""

import base64
import codecs
import re

from dspsim.errors import invalid

_SHORTEST = 16  # fewer raw bytes could all be printable by chance
_PRINTABLE = b"\t\n\r\x1b" + bytes(range(32, 127))
_MOST_NOISE = 0.01  # of a text's bytes
_HEX_PREFIX = re.compile(rb"\b0[xX](?=[0-9a-fA-F]{2}\b)")
_NOT_HEX = re.compile(rb"[^0-9a-fA-F\s,]")
_NEARLY_ALL = 0.9  # in base64, about a third of the characters are hex digits
_FOREIGN = re.compile(rb"[^\w\s+/=,]|_")
_ECHO = re.compile(rb'echo "([^"]*)" \| base64 -d >(\w+)\.bin')
_CONSOLE_MARK = b"#[RUN THIS]"


def is_console(data: bytes) -> bool:
    """Whether it is a log of the Arm runner, which holds both files."""
    return _CONSOLE_MARK in data or b'" | base64 -d >' in data


def is_text(data: bytes) -> bool:
    """Noisy text counts, and so does UTF-16. Taken for raw bytes, either would make right results look wrong."""
    return _is_printable(data.removeprefix(codecs.BOM_UTF8)) or _is_wide(data)


def _is_printable(text: bytes) -> bool:
    return len(text) >= _SHORTEST and len(text.translate(None, _PRINTABLE)) <= _MOST_NOISE * len(text)


def _is_wide(data: bytes) -> bool:
    """Whether printable bytes alternate with zeros, after any byte order mark."""
    even, odd = data[2::2], data[3::2]
    return any(_is_printable(text) and _are_zeros(rest) for text, rest in ((even, odd), (odd, even)))


def _are_zeros(data: bytes) -> bool:
    return data.count(0) >= (1 - _MOST_NOISE) * len(data)


def echoed(console: bytes, stem: str) -> bytes:
    """The file that the Arm runner's log would write as `stem`.bin."""
    found = [text for text, name in _ECHO.findall(console) if name == stem.encode()]
    if len(found) != 1 or console.count(_CONSOLE_MARK) > 1:
        fault = "holds several runs; keep one" if found else f"has no whole line that writes {stem}.bin"
        raise invalid(f"the runner's log {fault}")
    return _from_base64(b"".join(found[0].split()), f"{stem}.bin in the runner's log")


def decoded(text: bytes, name: str) -> bytes:
    """Hex is two digits for each byte, with any 0x, commas and white space between them."""
    if _is_wide(text):
        raise invalid(f"{name} is UTF-16 text; save it as UTF-8")
    text = text.removeprefix(codecs.BOM_UTF8)
    unprefixed = _HEX_PREFIX.sub(b"", text)
    digits, stray = b"".join(unprefixed.replace(b",", b" ").split()), _NOT_HEX.search(unprefixed)
    if not stray:
        if len(digits) % 2:
            raise invalid(f"{name} is hex with an odd number of digits: it was cut short or has lost one")
        return bytes.fromhex(digits.decode())
    if foreign := _FOREIGN.search(text):
        cause = f"line {_line_of(foreign)} is neither hex nor base64"
        raise invalid(f"{name} is text, but {cause}; keep only the bytes themselves")
    if _is_nearly_hex(digits):  # it may be valid base64 too, but of other bytes
        raise invalid(f"{name} looks like hex, but line {_line_of(stray)} does not have just two digits for each byte")
    # Firmware may encode each line by itself, with its own padding.
    parts = re.split(rb"(?<==)(?=[^=])", b"".join(text.split()))
    return b"".join(_from_base64(part, name) for part in parts)


def _line_of(found: re.Match[bytes]) -> int:
    return found.string.count(b"\n", 0, found.start()) + 1


def _is_nearly_hex(characters: bytes) -> bool:
    telling = characters.replace(b"0x", b"").replace(b"A", b"")  # base64 writes zeros as A
    return len(telling) >= _SHORTEST and len(_NOT_HEX.sub(b"", telling)) >= _NEARLY_ALL * len(telling)


def _from_base64(text: bytes, name: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise invalid(f"{name} is text, but neither whole hex nor whole base64: it is cut short or damaged") from None
