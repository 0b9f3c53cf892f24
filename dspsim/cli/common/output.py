"""What commands print. Text may come from a user's file, so control characters are escaped on the way."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dspsim.errors import printable, printable_message
from dspsim.text.tables import table_lines

UNUSABLE_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141  # exit statuses


def print_text(text: str = "") -> None:
    encoding = sys.stdout.encoding or "ascii"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_note(text: str) -> None:
    """To standard error, which `--json` leaves free."""
    print(printable_message(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for line in table_lines(header, rows):
        print_text(line)


def print_json(document: dict[str, Any]) -> None:
    import json

    print(json.dumps(_plain(document), indent=2))


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's and no NaN or infinity; the last two become strings."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each item. The bar is drawn on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)
