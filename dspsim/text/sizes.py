"""Amounts of memory as people write them. K is 1024."""

import re

_SIZE = re.compile(r"(0x[0-9a-f]{1,15}|\d{1,18}(?:\.\d{1,9})?)\s*(?:([km])i?)?b?", re.IGNORECASE)


def size_in_bytes(text: str) -> int | None:
    """Reads 65536, 0x10000, 64K or 1.5MiB. None for anything else."""
    if not (found := _SIZE.fullmatch(text.strip())):
        return None
    number, unit = found.groups()
    amount = int(number, 16) if "x" in number.lower() else float(number)
    return int(amount * 1024 ** " km".index((unit or " ").lower()))


def short_size(nbytes: float) -> str:
    """Rounded, where there is little room."""
    for unit, size in (("M", 1 << 20), ("K", 1 << 10)):
        if nbytes >= size:
            return f"{nbytes / size:,.1f}".removesuffix(".0") + unit
    return f"{nbytes:.0f}"
