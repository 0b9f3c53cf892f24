"""The numbers, names and data types that benchdnn's options are made of."""

import math
import re
import struct
from collections.abc import Collection, Sequence
from typing import TypeVar

from dspsim.errors import Error, ErrorCode, invalid

Item = TypeVar("Item")

MAX_RANK = 12  # oneDNN's own limit
UNDEFINED = "undef"
NUMPY_NAMES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "s32": "int32", "s8": "int8", "u8": "uint8"}
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_JOINING_PLUS = re.compile(r"\+(?![0-9.])")  # the plus of 1e+06 joins nothing


def unsupported(cause: str) -> Error:
    """For a well-formed problem that oneDNN's references do not compute. The command skips these."""
    return Error(ErrorCode.NotSupported, cause)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 200 else text[:200] + "...")


def one_of(text: str, names: Collection[str], what: str) -> str:
    if text not in names:
        raise invalid(f"unknown {what} {quoted(text)}; expected one of {', '.join(names)}")
    return text


def data_type(text: str) -> str:
    return one_of(text.removeprefix("dnnl_"), (*NUMPY_NAMES, "f64"), "data type")


def optional_data_type(text: str) -> str:
    return UNDEFINED if text == UNDEFINED else data_type(text)


def integer(text: str, lowest: int = 0, highest: int = INT32_MAX) -> int:
    if not _INTEGER.fullmatch(text) or not lowest <= int(text) <= highest:
        raise invalid(f"expected a whole number from {lowest} to {highest}, found {quoted(text)}")
    return int(text)


def decimal(text: str) -> float:
    """A float32 value. As in C, it may end in `f`."""
    if _INFINITY.fullmatch(text):
        return float(text)
    digits = text.removesuffix("f")
    if not _DECIMAL.fullmatch(digits):
        raise invalid(f"expected a number, found {quoted(text)}")
    if abs(float(digits)) >= math.ldexp(2 - 2**-24, 127):
        raise invalid(f"{quoted(text)} is too large for float32")
    rounded: float = struct.unpack("f", struct.pack("f", float(digits)))[0]
    return rounded


def terms(text: str) -> list[str]:
    """The parts of `a+b+c`."""
    return _JOINING_PLUS.split(text) if text else []


def fields(text: str, form: str, least: int, most: int) -> list[str]:
    """The parts of `a:b:c`. `form` shows the syntax in the message."""
    parts = text.split(":")
    if not least <= len(parts) <= most:
        raise invalid(f"expected {form}, found {quoted(text)}")
    return parts


def padded(given: Sequence[Item], defaults: Sequence[Item]) -> list[Item]:
    """As many items as there are defaults, which take the place of the last ones if those are left out."""
    return [*given[: len(defaults)], *defaults[len(given) :]]


def dimensions(text: str) -> tuple[int, ...]:
    """As in `2x3x4`."""
    parts = text.split("x")
    if len(parts) > MAX_RANK:
        raise invalid(f"{quoted(text)} has {len(parts)} dimensions, and oneDNN allows {MAX_RANK}")
    return tuple(integer(part, 0, 10**18 - 1) for part in parts)


def print_dimensions(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
