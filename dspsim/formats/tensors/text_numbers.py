"""One written number as an element of a tensor."""

import math
import re

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.program.dtypes import BOOL, DType, is_floating

NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,400})[ul]*"
    r"|(?P<real>[-+]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan))f?"
    r"|(?P<hex>[-+]?0x[0-9a-f]{1,64})[ul]*|(?P<hex_real>[-+]?0x[0-9a-f.]+p[-+]?[0-9]+)f?|(?P<truth>true|false)"
)
_NOT_A_NUMBER = {
    "": "is an empty cell; every element needs a number",
    r".*(\.\.\.|<repeats).*": "is no number: the printout leaves numbers out; print them all, or save an .npy file",
    r"\S++\s++[-+]?\d.*": "is not one number; write decimal points, no thousands separators, and one kind of separator",
    r".*[\0\ufffd].*": "is not a number; if the file is in another encoding, save it as UTF-8",
    r"[0-9a-f]+": "is not a number; hexadecimal needs 0x",
}


def misread(name: str, line: int, cause: str) -> Error:
    return invalid(f"{name}, line {line}: {cause}")


def element(field: str, dtype: DType) -> int | float:
    """A Python number that `dtype` holds. A ValueError's text continues a sentence about the field."""
    match = NUMBER.fullmatch(field)
    if not match or not match.lastgroup:
        causes = (cause for pattern, cause in _NOT_A_NUMBER.items() if re.fullmatch(pattern, field))
        raise ValueError(next(causes, "is not a number"))
    kind, text, floating = match.lastgroup, match[match.lastgroup], is_floating(dtype)
    value: int | float
    if kind == "hex":
        value = _hexadecimal(text, dtype)
    elif kind == "truth":
        value = int(text == "true")
    elif not floating and re.fullmatch(r"[-+]?[0-9]{1,400}\.?0*", text):  # exact, where a double would round
        value = int(text.partition(".")[0])
    else:
        value = float.fromhex(text) if kind == "hex_real" else float(text)
    if floating:
        holds = abs(value) <= 65504 or kind == "hex" or text.lstrip("+-").isalpha()  # 65504 is the largest float16
        holds = holds or math.isfinite(dtype.type(value))
    else:
        span = 2 if dtype == BOOL else 1 << 8 * dtype.itemsize
        low = -span // 2 if dtype.kind == "i" else 0
        holds = low <= value < low + span and value == int(value)
    if not holds:
        raise ValueError(f"is a number that {dtype.name} cannot hold")
    return value if floating else int(value)


def _hexadecimal(text: str, dtype: DType) -> int | float:
    """Without a sign it gives an element's bits, as a debugger prints them."""
    value, size, signed = int(text, 16), dtype.itemsize, text[0] != "0"
    if is_floating(dtype) and (signed or (value and len(text) != 2 + 2 * size)):
        raise ValueError(f"is ambiguous: give all {2 * size} digits of the {dtype.name}'s bits, or a decimal")
    if signed or value >> 8 * size or dtype == BOOL:
        return value
    bits = np.array(value, f"u{size}").view(dtype)
    return float(bits) if is_floating(dtype) else int(bits)
