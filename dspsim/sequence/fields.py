"""Checks on the objects of a parsed op sequence, with messages that name the place and the fix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dspsim.errors import Error, invalid
from dspsim.sequence.arguments import suggestion

NON_FINITE = ("inf", "-inf", "nan", "-nan")  # JSON has no such numbers, so these strings stand for them


@contextmanager
def place(words: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise error.prefixed(f"{words}: ") from None


def shown(value: Any) -> str:
    text = "null" if value is None else repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def entries(value: Any, example: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise invalid(f"expected an object such as {example}, found {shown(value)}")
    return value


def fields(value: Any, example: str, known: Sequence[str] | None = None) -> dict[str, Any]:
    """An object of fixed keys, without its remarks."""
    remarks = ("comment", "_comment", "description", "$schema")
    found = {key: item for key, item in entries(value, example).items() if key not in remarks}
    for key in found:
        if known is not None and key not in known:
            raise invalid(f"unknown key {shown(key)}{suggestion(key, known)}")
    return found


def typed(given: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    value = given.get(key)
    if value is None:
        return default
    if type(value) is not kind:
        words = {int: "a whole number", str: "a string", bool: "true or false", list: "a list in square brackets"}
        raise invalid(f"{key!r} must be {words[kind]}, found {shown(value)}")
    return value
