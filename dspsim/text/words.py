"""Numbers and lists as a report words them."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from textwrap import TextWrapper

MOST_LISTED = 10
_WIDTH = 116


def plural(noun: str, count: float) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(noun, count)}"


def listed(items: Sequence[object]) -> str:
    """As in "a, b and c". A long list ends with the number of the others."""
    words = [str(item) for item in items[:MOST_LISTED]]
    if len(items) > MOST_LISTED:
        words.append(f"{len(items) - MOST_LISTED:,} more")
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def numbered(noun: str, numbers: Iterable[int | None]) -> str:
    """As in "instructions 4, 7 to 12 and 22"."""
    ordered = sorted({number for number in numbers if number is not None})
    spans: list[list[int]] = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        spans += [run] if len(run) > 2 else [[number] for number in run]
    words = [f"{span[0]} to {span[-1]}" if len(span) > 1 else str(span[0]) for span in spans[: MOST_LISTED - 1]]
    if rest := [number for span in spans[MOST_LISTED - 1 :] for number in span]:
        words.append(f"{len(rest):,} more" if len(rest) > 1 else str(rest[0]))
    return f"{plural(noun, len(ordered))} {listed(words)}"


def percent(share: float) -> str:
    """Never rounded to 0% or 100%."""
    if share < 0.0995:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    return ">99%" if 0.99 < share < 1 else f"{100 * share:.0f}%"


def paragraph(text: str, indent: str = "") -> list[str]:
    """Wrapped for a terminal, with a hanging indent."""
    wrapper = TextWrapper(_WIDTH, indent, indent + "  ", break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(text)


def one_line(name: str) -> str:
    """So that a name from a file cannot pass for a further line of the report."""
    return name.replace("\n", "\\n")
